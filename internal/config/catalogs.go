package config

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Catalog is one entry of catalogs.
type Catalog struct {
	Source          string    `yaml:"source,omitempty" doc:"The catalog to rebuild, written as source.catalog. A mirror that import fills needs none."`
	Catalog         string    `yaml:"catalog,omitempty" doc:"Its name and tag below destination.repository. Omitted: the source's last path part and tag."`
	Name            string    `yaml:"name,omitempty" doc:"The CatalogSource's name. Omitted: taken from catalog."`
	Versions        string    `yaml:"versions,omitempty" doc:"heads, all or a version range. Omitted: the config's."`
	Packages        []Package `yaml:"packages,omitempty" doc:"The packages to mirror. Omitted: every package."`
	ExcludePackages []string  `yaml:"excludePackages,omitempty" doc:"Packages never to mirror from this catalog, besides the config's."`
}

// DefaultCatalog is where a source is published if nothing else says: at its last path part, with its tag.
func DefaultCatalog(source string) string {
	source, _, _ = strings.Cut(strings.TrimSpace(source), "@")
	name, tag, _ := strings.Cut(path.Base(strings.ReplaceAll(source, `\`, "/")), ":")
	return strings.ToLower(name) + ":" + cmp.Or(tag, "latest")
}

// Target is the entry's name and tag in the mirror, by which commands and their output call it.
func (e Catalog) Target() string {
	if name := strings.Trim(e.Catalog, " /"); name != "" {
		name, tag, _ := strings.Cut(name, ":")
		return name + ":" + cmp.Or(tag, "latest")
	}
	return DefaultCatalog(e.Source)
}

// Split gives the config of each catalog. It has the same hashes as a file for that catalog alone.
// images.extra goes with the first, since a tag that several catalogs name could never be refreshed.
func (c *Config) Split() []*Config {
	if len(c.Catalogs) == 0 {
		return []*Config{c}
	}
	all := make([]*Config, len(c.Catalogs))
	for n, entry := range c.Catalogs {
		one := *c
		one.Catalogs, one.IsOneOfSeveral = nil, len(c.Catalogs) > 1
		one.Source.Catalog, one.Destination.Catalog, one.Cluster.Name = entry.Source, entry.Target(), cmp.Or(entry.Name, c.Cluster.Name)
		one.Versions, one.Packages = cmp.Or(entry.Versions, c.Versions), slices.Clone(entry.Packages)
		one.ExcludePackages = slices.Concat(c.ExcludePackages, entry.ExcludePackages)
		if n > 0 {
			one.Images.Extra = nil
		}
		at := fmt.Sprintf("catalogs[%d].", n)
		one.origin.moved = map[string]string{"source.catalog": at + "source", "destination.catalog": at + "catalog", "packages": at + "packages"}
		if entry.Name != "" {
			one.origin.moved["cluster.name"] = at + "name"
		}
		if entry.Versions != "" {
			one.origin.moved["versions"] = at + "versions"
		}
		all[n] = &one
	}
	return all
}

// Targets lists each catalog's name and tag.
func (c *Config) Targets() (targets []string) {
	if len(c.Catalogs) == 0 {
		return []string{Catalog{Catalog: cmp.Or(c.Destination.Catalog, Defaults().Destination.Catalog)}.Target()}
	}
	for _, entry := range c.Catalogs {
		targets = append(targets, entry.Target())
	}
	return targets
}

// Find says which of Split's configs --catalog names.
func (c *Config) Find(name string) (int, error) {
	n := slices.IndexFunc(c.Split(), func(one *Config) bool { return one.Cluster.Name == name })
	if targets := c.Targets(); n < 0 || slices.Contains(targets, name) {
		return FindTarget(targets, name)
	}
	return n, nil
}

// FindTarget takes a catalog's name with its tag or as a Slug; or without its tag, or its last path part, if only one has that.
func FindTarget(targets []string, name string) (int, error) {
	var partly []string
	for n, target := range targets {
		bare, _, _ := strings.Cut(target, ":")
		if name == target || name == Slug(target) {
			return n, nil
		}
		if slices.Contains([]string{bare, path.Base(bare), path.Base(target)}, name) {
			partly = append(partly, target)
		}
	}
	switch len(partly) {
	case 0:
		return 0, fault.Usagef("--catalog %q is none of the catalogs; choose %s", name, english.WordSeries(targets, "or"))
	case 1:
		return slices.Index(targets, partly[0]), nil
	}
	return 0, fault.Usagef("--catalog %q fits several catalogs; choose %s", name, english.WordSeries(partly, "or"))
}

// Slug is a catalog's name and tag in lower-case letters, digits and dashes, for a directory or a CatalogSource.
func Slug(target string) string {
	return ref.Dashed(strings.TrimSuffix(target, ":latest"))
}

// checkCatalogs finds what is wrong with the list as a whole.
func (c *Config) checkCatalogs() (problems []error) {
	fail := func(path, format string, args ...any) {
		problems = append(problems, c.origin.errorf(path, format, args...))
	}
	if _, written := c.origin.lines["catalogs"]; written && len(c.Catalogs) == 0 {
		fail("catalogs", "is empty; list some catalogs, or remove the key and set source.catalog")
	}
	if len(c.Catalogs) == 0 {
		return problems
	}
	for _, key := range []struct {
		path, instead string
		isSet         bool
	}{
		{"source.catalog", "source", c.Source.Catalog != ""},
		{"destination.catalog", "catalog", c.Destination.Catalog != Defaults().Destination.Catalog && c.Destination.Catalog != ""},
		{"packages", "packages", len(c.Packages) > 0},
		{"cluster.name", "name", c.Cluster.Name != "" && len(c.Catalogs) > 1},
	} {
		if key.isSet {
			fail(key.path, "does not go with catalogs; move it into one of its entries, as %s", key.instead)
		}
	}
	slugs, names := map[string]string{}, map[string]string{}
	for n, entry := range c.Catalogs {
		at, slug := fmt.Sprintf("catalogs[%d]", n), Slug(entry.Target())
		name := cmp.Or(entry.Name, slug)
		switch {
		case strings.TrimSpace(entry.Source+entry.Catalog) == "":
			fail(at, "has neither a source nor a catalog; add them")
		case slugs[slug] != "":
			fail(at, "would be published as %s, and %s has that name or one that differs only in punctuation; set another with catalog", entry.Target(), slugs[slug])
		case names[name] != "":
			fail(at, "its CatalogSource would be named %s, as that of %s is; set another with name", name, names[name])
		}
		slugs[slug], names[name] = at, at
	}
	return problems
}

// ValidateEach is Validate for Split's configs, or for some of them. A problem that they share is reported once.
func (c *Config) ValidateEach(each []*Config, checks Checks) error {
	problems := c.checkCatalogs()
	if len(problems) > 0 {
		each = nil
	}
	for _, one := range each {
		for _, problem := range one.problems(checks) {
			if !slices.ContainsFunc(problems, func(known error) bool { return known.Error() == problem.Error() }) {
				problems = append(problems, problem)
			}
		}
		if source, err := ref.Parse(one.Source.Catalog); err == nil && one.IsOneOfSeveral && len(problems) == 0 && !checks.UpstreamOnly {
			isOwn := func(target string) bool {
				return source.Tagged(source.ImpliedTag()).String() == one.Layout().Repository.String()+"/"+target
			}
			if slices.ContainsFunc(c.Targets(), isOwn) {
				problems = append(problems, one.origin.errorf("source.catalog", "is one of the destination's own catalogs; specify the upstream one"))
			}
		}
	}
	if len(problems) > 0 {
		return &fault.Usage{Err: errors.Join(problems...)}
	}
	return nil
}

// FileOf puts the name of one of several catalogs into a file's name, before its extension.
func FileOf(catalog, name string) string {
	if catalog == "" {
		return name
	}
	stem, extension, _ := strings.Cut(name, ".")
	return strings.TrimSuffix(stem+"-"+Slug(catalog)+"."+extension, ".")
}
