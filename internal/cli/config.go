package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// readConfig reads the file, which is optional beside --from or --to, and applies the flags to it.
func (a *app) readConfig(n needs) (*config.Config, error) {
	f := a.flags
	c := config.Defaults()
	if _, err := os.Stat(f.config); f.configGiven || f.from+f.to == "" || !errors.Is(err, fs.ErrNotExist) {
		c, err = config.Read(f.config)
		if err != nil {
			return nil, err
		}
	}
	if f.from != "" {
		c.Source.Catalog = f.from
		c.SetByFlag("source.catalog")
		if info, err := os.Stat(f.from); err == nil && info.IsDir() {
			c.Source.Catalog = absolute(f.from)
		}
	}
	if f.to != "" {
		c.Destination.Repository = f.to
		c.SetByFlag("destination.repository")
	}
	if len(f.packages) > 0 && !n.allPackages {
		var packages []config.Package
		for _, name := range slices.Compact(slices.Sorted(slices.Values(f.packages))) {
			packages = append(packages, c.Package(name))
		}
		c.Packages = packages
	}
	if f.unsigned {
		c.Sign = config.Sign{Disabled: true}
	}
	if f.key != "" && (f.unsigned || !c.Sign.Disabled) { // a Task passes --key whatever the config says
		c.Sign.Key = absolute(f.key)
	}
	for _, file := range f.publicKeys {
		if file != "" {
			c.Sign.PublicKeys = append(c.Sign.PublicKeys, absolute(file))
		}
	}
	return c, c.Validate(config.Checks{Versions: selection.CheckVersions, Recipe: repoint.CheckRecipe,
		UpstreamOnly: !n.mirror, MirrorOnly: !n.upstream})
}

// absolute keeps a flag's path from being read as relative to the config.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
