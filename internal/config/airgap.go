package config

import (
	"reflect"
	"slices"
)

// Placeholder stands for the mirror in an export, which is made for any.
const Placeholder = "mirror.invalid"

// ForExport replaces the settings that the importing side decides, so that none of its names reaches an export. An export always copies.
func (c *Config) ForExport() {
	domain := c.Cluster.Domain // the proxy rules need it
	c.Destination, c.Cluster = Defaults().Destination, Defaults().Cluster
	c.Destination.Repository, c.Files.BaseURL, c.Cluster.Domain = Placeholder, "http://"+Placeholder, domain
	c.Images.Copy, c.Files.Copy = true, true
	for n := range c.Packages {
		c.Packages[n].Namespace, c.Packages[n].Subscription = "", ""
	}
}

// ExportHash covers the settings that decide which images and files a package's bundles need.
// trust stands for the rules with their files, and is "" with none.
func (c *Config) ExportHash(pkg, trust string) string {
	recipe, i := c.Package(pkg).Recipe, c.Images
	recipe.Pin = ""
	return hash(reflect.ValueOf(Config{Packages: []Package{{Recipe: recipe}}, Block: Block{Images: c.Block.Images}, Trust: []TrustRule{{Key: trust}},
		Images: Images{Ignore: i.Ignore, Platforms: i.Platforms, Substitute: i.Substitute, Inspect: !i.Inspect, Attachments: i.Attachments}}))
}

// ForImport drops the settings that the exporting side decides, and lists those that were set. An import always copies.
func (c *Config) ForImport() (dropped []string) {
	for key, isSet := range map[string]bool{
		"source": c.Source.Catalog != "", "versions": c.Versions != Defaults().Versions, "excludePackages": len(c.ExcludePackages) > 0,
		"images.ignore": len(c.Images.Ignore) > 0, "images.platforms": len(c.Images.Platforms) > 0, "images.substitute": len(c.Images.Substitute) > 0,
		"trust": len(c.Trust) > 0, "images.inspect": !c.Images.Inspect, "images.copy": !c.Images.Copy, "files.copy": !c.Files.Copy,
		"a package's versions and channels": slices.ContainsFunc(c.Packages, func(p Package) bool { return p.Versions+p.DefaultChannel != "" || len(p.Channels)+len(p.Bundles) > 0 }),
	} {
		if isSet {
			dropped = append(dropped, key)
		}
	}
	c.Source, c.Versions, c.ExcludePackages, c.Trust = Source{}, "all", nil, nil
	c.Images = Images{Pin: c.Images.Pin, Extra: c.Images.Extra, Inspect: true, Copy: true}
	c.Files, c.Network.PullThrough = Files{BaseURL: c.Files.BaseURL, Copy: true}, nil
	for n := range c.Packages {
		c.Packages[n].Versions, c.Packages[n].Channels, c.Packages[n].DefaultChannel, c.Packages[n].Bundles = "", nil, "", nil
	}
	slices.Sort(dropped)
	return dropped
}
