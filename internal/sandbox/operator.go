package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Operator is a short description of a bundle. Only Package and Version are needed.
// The bundle is named <package>.v<version>.
type Operator struct {
	Package, Version string

	Channels  []string // the first is the default; "stable" if empty
	Replaces  string   // a version of the same package
	Skips     []string // likewise
	SkipRange string
	Requires  map[string]string // version ranges by package

	Image   string            // the container's; quay.io/<package>/operator:v<version> if empty
	Related []string          // go in relatedImages, and in the variables RELATED_IMAGE_0, _1...
	Env     map[string]string // the container's
	Args    []string

	Annotations map[string]string // the CSV's, such as alm-examples
	Description string
	Modes       []string // the install modes that it supports; AllNamespaces if empty
	Extra       Files    // more files, such as manifests/crd.yaml
}

// PutOperator puts the operator's bundle, and a zero Image under each tag of
// Image and Related that upstream lacks. Images in Env or Args are the caller's to put.
func (u *Upstream) PutOperator(o Operator) Bundle {
	u.t.Helper()
	for _, name := range append([]string{o.image()}, o.Related...) {
		if image := parse(u.t, name); image.Digest == "" && u.Digest(name) == "" {
			u.PutImage(image.Tagged(image.ImpliedTag()).String(), Image{})
		}
	}
	return u.PutBundle(o.Files(u.t))
}

// PutPackage puts versions that each replace the one before. Each has the images
// quay.io/<package>/operator:v<version> and ghcr.io/<package>/operand:v<version>.
func (u *Upstream) PutPackage(name string, versions ...string) []Bundle {
	u.t.Helper()
	var bundles []Bundle
	previous := ""
	for _, version := range versions {
		operand := "ghcr.io/" + name + "/operand:" + versionTag(version)
		bundles = append(bundles, u.PutOperator(Operator{Package: name, Version: version, Replaces: previous, Related: []string{operand}}))
		previous = version
	}
	return bundles
}

// Files renders the bundle's directory.
func (o Operator) Files(t T) Files {
	t.Helper()
	if o.Channels == nil {
		o.Channels = []string{"stable"}
	}
	files := Files{
		"manifests/" + o.Package + ".clusterserviceversion.yaml": toYAML(t, o.csv()),
		"metadata/annotations.yaml": toYAML(t, object{"annotations": object{
			bundleLabel + "mediatype.v1":       "registry+v1",
			bundleLabel + "manifests.v1":       "manifests/",
			bundleLabel + "metadata.v1":        "metadata/",
			bundleLabel + "package.v1":         o.Package,
			bundleLabel + "channels.v1":        strings.Join(o.Channels, ","),
			bundleLabel + "channel.default.v1": o.Channels[0],
		}}),
	}
	var dependencies []object
	for _, name := range slices.Sorted(maps.Keys(o.Requires)) {
		dependencies = append(dependencies, property("olm.package", object{"packageName": name, "version": o.Requires[name]}))
	}
	if dependencies != nil {
		files["metadata/dependencies.yaml"] = toYAML(t, object{"dependencies": dependencies})
	}
	maps.Copy(files, o.Extra)
	return files
}

func (o Operator) image() string {
	return cmp.Or(o.Image, "quay.io/"+o.Package+"/operator:"+versionTag(o.Version))
}

func (o Operator) bundleName(version string) string {
	if version == "" {
		return ""
	}
	return o.Package + ".v" + version
}

func (o Operator) csv() object {
	var env, related, modes []object
	for n, image := range o.Related {
		env = append(env, object{"name": fmt.Sprint("RELATED_IMAGE_", n), "value": image})
		related = append(related, object{"name": fmt.Sprint("operand-", n), "image": image})
	}
	for _, name := range slices.Sorted(maps.Keys(o.Env)) {
		env = append(env, object{"name": name, "value": o.Env[name]})
	}
	for _, mode := range []string{"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"} {
		modes = append(modes, object{"type": mode, "supported": slices.Contains(o.Modes, mode) || o.Modes == nil && mode == "AllNamespaces"})
	}
	var skips []string
	for _, version := range o.Skips {
		skips = append(skips, o.bundleName(version))
	}
	annotations := object{"olm.skipRange": o.SkipRange}
	for key, value := range o.Annotations {
		annotations[key] = value
	}
	labels := object{"app": o.Package}
	container := withoutEmpty(object{"name": "manager", "image": o.image(), "env": env, "args": o.Args})
	deployment := object{"name": o.Package, "spec": object{
		"selector": object{"matchLabels": labels},
		"template": object{"metadata": object{"labels": labels}, "spec": object{"containers": []object{container}}},
	}}
	return object{
		"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion",
		"metadata": withoutEmpty(object{"name": o.bundleName(o.Version), "annotations": withoutEmpty(annotations)}),
		"spec": withoutEmpty(object{
			"displayName": o.Package, "description": o.Description, "version": o.Version,
			"replaces": o.bundleName(o.Replaces), "skips": skips, "installModes": modes, "relatedImages": related,
			"install": object{"strategy": "deployment", "spec": object{"deployments": []object{deployment}}},
		}),
	}
}

// withoutEmpty drops the fields that are empty.
func withoutEmpty(o object) object {
	maps.DeleteFunc(o, func(_ string, value any) bool { return value == nil || reflect.ValueOf(value).Len() == 0 })
	return o
}
