package sandbox

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"
)

const configsLabel = "operators.operatorframework.io.index.configs.v1"

// Catalog describes a file-based catalog. Its channels and edges are those that
// the bundles declare, and a package's last bundle chooses its default channel.
type Catalog struct {
	Bundles []Bundle
	Objects bool  // embed olm.bundle.object, as older catalogs do, in place of olm.csv.metadata
	Extra   Files // added to the configs, or put in place of <package>/catalog.json

	Platforms []string // the image's; linux/amd64 alone if empty
	OPM       string   // the path of an opm binary for the image; a stub if empty
}

// PutCatalog builds the image that opm's own Dockerfile would: opm, then the
// configs, then a cache that is valid for these configs only. It returns the digest.
func (u *Upstream) PutCatalog(name string, c Catalog) string {
	u.t.Helper()
	base := Files{"bin/opm": "#!/bin/sh\necho 'a stand-in for opm'\n", "bin/grpc_health_probe": "#!/bin/sh\n", "tmp/": ""}
	if c.OPM != "" {
		binary, err := os.ReadFile(c.OPM)
		check(u.t, err)
		base["bin/opm"] = string(binary)
	}
	configs := Files{}
	for file, data := range c.Files(u.t) {
		configs["configs/"+file] = data
	}
	cache := Files{"tmp/cache/pogreb.v1/digest": "0123456789abcdef", "tmp/cache/pogreb.v1/db/main.pix": "a stale cache"}
	if c.Platforms == nil {
		c.Platforms = []string{"linux/amd64"}
	}
	return u.PutImage(name, Image{
		Platforms: c.Platforms,
		Layers:    []Layer{{Files: base}, {Files: configs}, {Files: cache}},
		Config: v1.Config{
			User: "1001", Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs", "--cache-dir=/tmp/cache"},
			Labels: map[string]string{configsLabel: "/configs"},
		},
	})
}

// Files renders the configs. For a directory source, use c.Files(t).Write(t, t.TempDir()).
func (c Catalog) Files(t T) Files {
	t.Helper()
	packages := map[string][]Bundle{}
	for _, b := range c.Bundles {
		packages[b.Package] = append(packages[b.Package], b)
	}
	files := Files{}
	for name, bundles := range packages {
		var text strings.Builder
		for _, blob := range c.blobs(t, name, bundles) {
			text.Write(marshal(t, blob))
			text.WriteByte('\n')
		}
		files[name+"/catalog.json"] = text.String()
	}
	maps.Copy(files, c.Extra)
	return files
}

func (c Catalog) blobs(t T, pkg string, bundles []Bundle) []object {
	t.Helper()
	var defaultChannel string
	var rendered []object
	channels := map[string][]object{}
	for _, b := range bundles {
		annotations, parsed := annotationsOf(t, b.Files), csvOf(t, b.Files)
		names := strings.Split(strings.ReplaceAll(annotations[bundleLabel+"channels.v1"], " ", ""), ",")
		defaultChannel = cmp.Or(annotations[bundleLabel+"channel.default.v1"], names[0])
		for _, channel := range names {
			channels[channel] = append(channels[channel], withoutEmpty(object{
				"name": b.Name, "replaces": parsed.Spec.Replaces, "skips": parsed.Spec.Skips, "skipRange": parsed.Metadata.Annotations["olm.skipRange"],
			}))
		}
		rendered = append(rendered, object{
			"schema": "olm.bundle", "package": pkg, "name": b.Name, "image": b.Image,
			"properties": c.properties(t, b, parsed), "relatedImages": append(parsed.images(), relatedImage{Image: b.Image}),
		})
	}
	blobs := []object{{"schema": "olm.package", "name": pkg, "defaultChannel": defaultChannel}}
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		blobs = append(blobs, object{"schema": "olm.channel", "package": pkg, "name": channel, "entries": channels[channel]})
	}
	return append(blobs, rendered...)
}

func (c Catalog) properties(t T, b Bundle, parsed csv) []object {
	t.Helper()
	properties := []object{property("olm.package", object{"packageName": b.Package, "version": b.Version})}
	for _, owned := range parsed.Spec.CRDs.Owned {
		properties = append(properties, property("olm.gvk", owned.gvk()))
	}
	for _, required := range parsed.Spec.CRDs.Required {
		properties = append(properties, property("olm.gvk.required", required.gvk()))
	}
	properties = append(properties, dependenciesOf(t, b.Files)...)
	if !c.Objects {
		return append(properties, property("olm.csv.metadata", withoutEmpty(object{
			"annotations": parsed.Metadata.Annotations, "displayName": parsed.Spec.DisplayName, "description": parsed.Spec.Description,
			"installModes": parsed.Spec.InstallModes, "crdDescriptions": withoutEmpty(object{"owned": parsed.Spec.CRDs.Owned}),
		})))
	}
	for _, name := range b.Files.names() {
		if strings.HasPrefix(name, "manifests/") {
			data, err := yaml.YAMLToJSON([]byte(b.Files[name]))
			check(t, err)
			properties = append(properties, property("olm.bundle.object", object{"data": data}))
		}
	}
	return properties
}

// dependenciesOf turns metadata/dependencies.yaml into properties, which use other field names.
func dependenciesOf(t T, files Files) []object {
	t.Helper()
	var metadata struct {
		Dependencies []struct {
			Type  string
			Value object
		}
	}
	check(t, yaml.Unmarshal([]byte(files["metadata/dependencies.yaml"]), &metadata))
	var properties []object
	for _, d := range metadata.Dependencies {
		switch d.Type {
		case "olm.package":
			d.Type, d.Value = "olm.package.required", object{"packageName": d.Value["packageName"], "versionRange": d.Value["version"]}
		case "olm.gvk":
			d.Type = "olm.gvk.required"
		}
		properties = append(properties, property(d.Type, d.Value))
	}
	return properties
}

func property(kind string, value object) object { return object{"type": kind, "value": value} }

func (c crd) gvk() object {
	_, group, _ := strings.Cut(c.Name, ".")
	return object{"group": group, "kind": c.Kind, "version": c.Version}
}
