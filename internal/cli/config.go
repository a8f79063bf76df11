package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// configs is the config, and that of each of its catalogs.
type configs struct {
	whole  *config.Config
	each   []*config.Config
	names  []string // of each, as the config has them
	chosen []int    // by --catalog, or else all
}

// readConfig reads the file, which is optional beside --from or --to, and applies the flags to it.
func (a *app) readConfig(n needs) (*configs, error) {
	f := a.flags
	c := config.Defaults()
	_, err := os.Stat(f.config)
	hasFile := f.configGiven || f.from+f.to == "" || !errors.Is(err, fs.ErrNotExist)
	if hasFile {
		c, err = a.readConfigFile()
		if err != nil {
			return nil, err
		}
	}
	a.applySharedFlags(c)
	if n.export && c.Sign.Key == "" {
		return nil, fault.Usagef("export signs its list of contents, which import demands; set sign.key to a key from cosign generate-key-pair, or pass --key")
	}
	all := &configs{whole: c}
	if n.choose != nil {
		all.chosen, err = n.choose(c)
	} else {
		all.chosen, err = a.chooseCatalogs(c)
	}
	if err == nil {
		all.names = c.Targets() // before --from can change one
		err = a.applyCatalogFlags(all, n, hasFile)
	}
	if err != nil {
		return nil, err
	}
	all.each = c.Split()
	var chosen []*config.Config
	for i, one := range all.each {
		if n.export {
			one.ForExport()
		}
		if slices.Contains(all.chosen, i) {
			chosen = append(chosen, one)
		}
	}
	if n.imports {
		a.dropForImport(chosen)
	}
	if err := a.applyTag(chosen); err != nil {
		return nil, err
	}
	return all, c.ValidateEach(chosen, checks(n))
}

func checks(n needs) config.Checks {
	return config.Checks{Versions: selection.CheckVersions, Recipe: repoint.CheckRecipe, UpstreamOnly: !n.mirror && !n.export, MirrorOnly: !n.upstream}
}

func (a *app) applySharedFlags(c *config.Config) {
	f := a.flags
	if f.to != "" {
		c.Destination.Repository = f.to
		c.SetByFlag("destination.repository")
	}
	if f.unsigned {
		c.Sign = config.Sign{Disabled: true}
	}
	if f.key == "" && !config.IsKMS(c.Sign.Key) {
		f.key = f.mountedKey
	}
	if f.key != "" && (f.unsigned || !c.Sign.Disabled) { // a Task passes --key whatever the config says
		c.Sign.Key = absolute(f.key)
	}
	for _, file := range f.publicKeys {
		if file != "" {
			c.Sign.PublicKeys = append(c.Sign.PublicKeys, absolute(file))
		}
	}
}

func (a *app) chooseCatalogs(c *config.Config) (chosen []int, err error) {
	if a.flags.catalog != "" {
		n, err := c.Find(a.flags.catalog)
		return []int{n}, err
	}
	for n := range c.Targets() {
		chosen = append(chosen, n)
	}
	return chosen, nil
}

// needsOne is the error of something that cannot apply to several catalogs.
func needsOne(what string, names []string) error {
	return fault.Usagef("%s is for one catalog; add --catalog with %s", what, english.WordSeries(names, "or"))
}

// applyCatalogFlags applies --from and --package.
func (a *app) applyCatalogFlags(all *configs, n needs, hasFile bool) error {
	c, names := all.whole, a.flags.packages
	if n.allPackages {
		names = nil
	}
	switch {
	case a.flags.from == "" && len(names) == 0:
		return nil
	case len(all.chosen) > 1:
		return needsOne(map[bool]string{true: "--from", false: "--package"}[a.flags.from != ""], all.names)
	}
	source, packages, before := &c.Source.Catalog, &c.Packages, c.Split()[all.chosen[0]]
	if len(c.Catalogs) > 0 {
		entry := &c.Catalogs[all.chosen[0]]
		entry.Catalog, source, packages = entry.Target(), &entry.Source, &entry.Packages
	}
	if a.flags.from != "" {
		*source = config.SourceFromFlag(a.flags.from)
		before.SetByFlag("source.catalog")
	}
	if len(names) > 0 {
		if hasFile && n.upstream && (n.mirror || n.export) {
			a.warnOfOmittedPackages(before)
		}
		*packages = model.Convert(slices.Compact(slices.Sorted(slices.Values(names))), before.Package)
	}
	return nil
}

func (a *app) applyTag(chosen []*config.Config) error {
	if a.flags.tag == "" {
		return nil
	}
	if err := checkOwnPaths("--tag", chosen); err != nil {
		return err
	}
	for _, c := range chosen {
		path, _ := c.CatalogName()
		c.Destination.Catalog = path + ":" + a.flags.tag
		c.SetByFlag("destination.catalog")
	}
	return nil
}

// checkOwnPaths refuses one tag for catalogs that differ only in their tags.
func checkOwnPaths(what string, chosen []*config.Config) error {
	seen := map[string]string{}
	for _, c := range chosen {
		path, _ := c.CatalogName()
		if seen[path] != "" {
			return needsOne("since they share a path, "+what, []string{seen[path], c.Destination.Catalog})
		}
		seen[path] = c.Destination.Catalog
	}
	return nil
}

func (a *app) dropForImport(chosen []*config.Config) {
	var dropped []string
	for _, c := range chosen {
		dropped = append(dropped, c.ForImport()...)
	}
	if len(dropped) > 0 {
		slices.Sort(dropped)
		a.progress.Log.Info("the other side decides what is taken, so import does not use these settings: " + strings.Join(slices.Compact(dropped), ", "))
	}
}

func (a *app) readConfigFile() (*config.Config, error) {
	today, todayErr := config.Read(a.flags.config)
	if !a.flags.plannedConfig {
		return today, todayErr
	}
	planned, err := workspace.Workspace{Dir: a.flags.workspace}.ReadConfig(a.flags.config)
	switch {
	case err != nil:
		return nil, err
	case planned == nil:
		return today, todayErr
	case todayErr != nil:
		a.progress.Log.Warn("going on with the config as discover read it, without any proxy password: " + todayErr.Error())
	default:
		planned.TakeAccess(today)
	}
	return planned, nil
}

// warnOfOmittedPackages warns because --package reads like "update only this one", while a run publishes a whole catalog.
func (a *app) warnOfOmittedPackages(c *config.Config) {
	var omitted []string
	for _, pkg := range c.Packages {
		if !slices.Contains(a.flags.packages, pkg.Name) {
			omitted = append(omitted, pkg.Name)
		}
	}
	if len(c.Packages) == 0 {
		omitted = []string{"every other package"}
	}
	if len(omitted) > 0 {
		a.progress.Log.Warn("--package replaces the config's packages, so the catalog is published without " +
			strings.Join(omitted, ", ") + ", except as a dependency; leave the flag out to keep them")
	}
}

// absolute keeps a flag's path from being read as relative to the config.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !config.IsKMS(path) {
		return full
	}
	return path
}
