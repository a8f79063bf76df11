package imageset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

func (c *converter) operator(m *mapping) {
	entry := config.Catalog{Source: strings.TrimPrefix(m.text("catalog"), "docker://")}
	if _, err := ref.Parse(entry.Source); entry.Source == "" {
		c.fail(m.node, "has no catalog; add one, or check the indentation")
	} else if path, isLayout := strings.CutPrefix(entry.Source, "oci:"); isLayout {
		entry.Source = "oci://" + strings.TrimPrefix(path, "//")
	} else if err != nil {
		c.fail(m.get("catalog"), "%v; if it holds a template's placeholder, fill that in first", err)
	}
	entry.Catalog = c.target(m, entry.Source)
	if m.flag("full") || m.text("headsOnly") != "" && !m.flag("headsOnly") { // the older key
		entry.Versions = "all"
	}
	m.leaveOut("skipDependencies", "recatalog follows dependencies, so that a Subscription resolves; list a package under excludePackages to keep it out")
	m.leaveOut("targetCatalogSourceTemplate", "change what recatalog manifests --out writes in a kustomize overlay")
	m.leaveOut("originalRef", "not needed: the catalog is read from its layout")
	m.leaveOut("platforms", platformsInstead)
	m.each("packages", "name", func(item *mapping) {
		if pkg := c.pkg(item, entry.Versions != ""); pkg.Name != "" {
			entry.Packages = c.addPackage(entry.Packages, pkg, item.node)
		}
	})
	if len(entry.Packages) == 0 {
		c.note(Warning, m.node, "it lists no packages, so every package of %s is mirrored, as by oc-mirror; recatalog plan shows the size", entry.Source)
	}
	c.addCatalog(entry, m.node)
}

// target follows oc-mirror, in which targetCatalog wins over the older targetName.
func (c *converter) target(m *mapping, source string) string {
	name, tag, _ := strings.Cut(config.DefaultCatalog(source), ":")
	given := strings.Trim(cmp.Or(m.text("targetCatalog"), m.text("targetName"), name), "/")
	name, ownTag, _ := strings.Cut(given, ":")
	if first, rest, isNested := strings.Cut(name, "/"); isNested && strings.Contains(first, ".") {
		name = strings.ReplaceAll(first, ".", "-") + "/" + rest
		c.note(Warning, m.node, "the catalog is published as %s, since a path that starts with %s is kept for that host's images", name, first)
	}
	return name + ":" + cmp.Or(m.text("targetTag"), ownTag, tag)
}

// addCatalog merges two entries for one source and target, and moves the second of two sources that would share a target.
func (c *converter) addCatalog(entry config.Catalog, at node) {
	taken := func(target string) int {
		return slices.IndexFunc(c.Catalogs, func(other config.Catalog) bool { return config.Slug(other.Catalog) == config.Slug(target) })
	}
	n := taken(entry.Catalog)
	if n >= 0 && c.Catalogs[n].Source == entry.Source && c.Catalogs[n].Catalog == entry.Catalog {
		c.note(Warning, at, "%s is listed twice with one target, so the two are merged", entry.Source)
		c.Catalogs[n] = c.mergeCatalogs(c.Catalogs[n], entry, at)
		return
	}
	name, tag, _ := strings.Cut(entry.Catalog, ":")
	for suffix := 2; taken(entry.Catalog) >= 0; suffix++ {
		entry.Catalog = fmt.Sprintf("%s-%d:%s", name, suffix, tag)
	}
	if n >= 0 {
		c.note(Warning, at, "%s is published as %s, since %s has its name", entry.Source, entry.Catalog, c.Catalogs[n].Source)
	}
	c.Catalogs = append(c.Catalogs, entry)
}

func (c *converter) mergeCatalogs(first, second config.Catalog, at node) config.Catalog {
	if len(first.Packages) == 0 || len(second.Packages) == 0 {
		if slices.ContainsFunc(slices.Concat(first.Packages, second.Packages), hasVersions) {
			c.note(LeftOut, at, "the other's choice of versions, since one of the two takes every package; give one a targetCatalog to keep both")
		}
		return config.Catalog{Source: first.Source, Catalog: first.Catalog, Versions: cmp.Or(first.Versions, second.Versions)}
	}
	merged := config.Catalog{Source: first.Source, Catalog: first.Catalog}
	for _, entry := range []config.Catalog{first, second} {
		for _, pkg := range entry.Packages {
			if len(pkg.Bundles) == 0 {
				pkg.Versions = cmp.Or(pkg.Versions, entry.Versions)
			}
			merged.Packages = c.addPackage(merged.Packages, pkg, at)
		}
	}
	return merged
}

func hasVersions(pkg config.Package) bool {
	return pkg.Versions != "" || len(pkg.Bundles) > 0 || slices.ContainsFunc(pkg.Channels, func(channel config.Channel) bool { return channel.Versions != "" })
}

// addPackage joins the channels of a package that is listed twice.
func (c *converter) addPackage(packages []config.Package, pkg config.Package, at node) []config.Package {
	n := slices.IndexFunc(packages, func(other config.Package) bool { return other.Name == pkg.Name })
	if n < 0 {
		return append(packages, pkg)
	}
	if first := packages[n]; len(first.Channels) == 0 || len(pkg.Channels) == 0 || len(first.Bundles)+len(pkg.Bundles) > 0 {
		c.note(Warning, at, "%s is listed twice; this one wins", pkg.Name)
		packages[n] = pkg
		return packages
	}
	c.note(Warning, at, "%s is listed twice; the channels of both are kept", pkg.Name)
	merged := config.Package{Name: pkg.Name, DefaultChannel: cmp.Or(pkg.DefaultChannel, packages[n].DefaultChannel)}
	for _, one := range []config.Package{packages[n], pkg} {
		for _, channel := range one.Channels {
			merged.Channels = addChannel(merged.Channels, config.Channel{Name: channel.Name, Versions: cmp.Or(channel.Versions, one.Versions)})
		}
	}
	packages[n] = merged
	return packages
}

// addChannel keeps a channel twice if it has two ranges, which then both count.
func addChannel(channels []config.Channel, channel config.Channel) []config.Channel {
	if slices.Contains(channels, channel) {
		return channels
	}
	return append(channels, channel)
}

func (c *converter) pkg(m *mapping, isFull bool) config.Package {
	pkg := config.Package{Name: m.text("name"), DefaultChannel: m.text("defaultChannel"), Versions: c.versions(m)}
	if pkg.Name == "" {
		c.fail(m.node, "has no name; add one, or check the indentation")
	}
	m.each("channels", "name", func(item *mapping) {
		channel := config.Channel{Name: item.text("name"), Versions: c.versions(item)}
		if channel.Name == "" {
			c.fail(item.node, "has no name; add one, or check the indentation")
		}
		if channel.Versions != "" && pkg.Versions != "" && channel.Versions != pkg.Versions {
			c.note(Warning, item.node, "the package has a range too; in this channel %q wins, as in oc-mirror", channel.Versions)
		}
		pkg.Channels = addChannel(pkg.Channels, channel)
	})
	isDefault := func(channel config.Channel) bool { return channel.Name == pkg.DefaultChannel }
	if pkg.DefaultChannel != "" && len(pkg.Channels) > 0 && !slices.ContainsFunc(pkg.Channels, isDefault) {
		c.note(Warning, m.get("defaultChannel"), "%s is not among the package's channels, so it is added to them", pkg.DefaultChannel)
		pkg.Channels = append(pkg.Channels, config.Channel{Name: pkg.DefaultChannel})
	}
	var bundles []string
	m.each("bundles", "name", func(item *mapping) {
		if name := item.text("name"); name != "" {
			bundles = append(bundles, name)
		}
	})
	if len(bundles) > 0 && hasVersions(pkg) {
		c.note(LeftOut, m.get("bundles"), "oc-mirror refuses them beside a range, and the range is kept; to take these, replace versions with bundles")
	} else {
		pkg.Bundles = bundles
	}
	switch {
	case isFull && hasVersions(pkg):
		c.note(Warning, m.node, "its choice of versions wins over the catalog's full")
	case c.isV1 && !isFull && len(pkg.Channels) == 0 && !slices.ContainsFunc(c.notes, func(n Note) bool { return n.Text == everyChannel }):
		c.note(Warning, m.node, everyChannel)
	}
	return pkg
}

const everyChannel = "a package with no channels, such as this, is taken from all of them, where oc-mirror v1 may take only its default one; list channels to take less"

var versionInName = regexp.MustCompile(`\.v?([0-9]+\.[0-9]+\.[0-9]+\S*)$`)

// versions is the range of a package or a channel, whose ends both count.
func (c *converter) versions(m *mapping) string {
	lowest, highest := cmp.Or(m.text("minVersion"), m.text("startingVersion")), m.text("maxVersion")
	if match := versionInName.FindStringSubmatch(m.text("minBundle")); match != nil && lowest == "" {
		lowest = match[1]
		c.note(Warning, m.get("minBundle"), "it is read as the version %s, by its name; check that with recatalog list", lowest)
	} else {
		m.leaveOut("minBundle", `set versions to a range such as ">=1.2.0"; recatalog list shows the versions`)
	}
	var terms []string
	for _, end := range []struct{ key, operator, version string }{{"minVersion", ">=", lowest}, {"maxVersion", "<=", highest}} {
		if end.version == "" {
			continue
		}
		if strings.ContainsAny(end.version, " ,|") || selection.CheckVersions(end.operator+end.version) != nil {
			c.fail(m.get(end.key), "%q is not a version, such as 1.2.3; correct it, or if it is a template's placeholder, fill that in first", end.version)
		}
		terms = append(terms, end.operator+end.version)
	}
	if lowest == highest {
		return lowest
	}
	return strings.Join(terms, " ")
}
