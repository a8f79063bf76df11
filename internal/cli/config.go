package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// readConfig reads the file, which is optional beside --from or --to, and applies the flags to it.
func (a *app) readConfig(n needs) (*config.Config, error) {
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
	if f.from != "" {
		c.Source.Catalog = config.SourceFromFlag(f.from)
		c.SetByFlag("source.catalog")
	}
	if f.to != "" {
		c.Destination.Repository = f.to
		c.SetByFlag("destination.repository")
	}
	if f.tag != "" {
		path, _ := c.CatalogName()
		c.Destination.Catalog = path + ":" + f.tag
		c.SetByFlag("destination.catalog")
	}
	if len(f.packages) > 0 && !n.allPackages {
		if hasFile && n.upstream && (n.mirror || n.export) {
			a.warnOfOmittedPackages(c)
		}
		var packages []config.Package
		for _, name := range slices.Compact(slices.Sorted(slices.Values(f.packages))) {
			packages = append(packages, c.Package(name))
		}
		c.Packages = packages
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
	if n.export {
		if c.Sign.Key == "" {
			return nil, fault.Usagef("export signs its list of contents, which import demands; set sign.key to a key from cosign generate-key-pair, or pass --key")
		}
		c.ForExport()
	}
	if n.imports {
		if dropped := c.ForImport(); len(dropped) > 0 {
			a.progress.Log.Info("the other side decides what is taken, so import does not use these settings: " + strings.Join(dropped, ", "))
		}
	}
	return c, c.Validate(config.Checks{Versions: selection.CheckVersions, Recipe: repoint.CheckRecipe,
		UpstreamOnly: !n.mirror && !n.export, MirrorOnly: !n.upstream})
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
