package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Path makes a path of the config usable from the current directory.
func (c *Config) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// NamedHosts lists the hosts that the config mentions outside network.allowHosts, which bundles may then reference too.
func (c *Config) NamedHosts() []string {
	names := slices.Concat([]string{c.Source.Catalog}, c.Images.Extra)
	for _, rule := range c.Images.Substitute {
		names = append(names, rule.To)
	}
	for _, pkg := range c.Packages {
		names = append(names, pkg.Images...)
		for _, file := range pkg.Files {
			names = append(names, file.URL)
		}
	}
	names = slices.Concat(names, slices.Collect(maps.Keys(c.Network.PullThrough)), c.CacheHosts())
	for n, name := range names {
		if _, rest, ok := strings.Cut(name, "://"); ok {
			name = rest
		}
		names[n], _, _ = strings.Cut(name, "/")
	}
	return names
}

// SetByFlag says that a flag has replaced a setting, so that an error does not blame the file's line.
func (c *Config) SetByFlag(path string) { delete(c.origin.lines, c.origin.locate(path)) }
