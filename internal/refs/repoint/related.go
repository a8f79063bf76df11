package repoint

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// addRelatedImages appends to a CSV's relatedImages whatever was copied for it and is not listed.
func (w *rewriter) addRelatedImages(file *splice.File, csv *yaml.Node) error {
	spec := splice.Get(csv, "spec")
	if !splice.IsMapping(spec) {
		return nil
	}
	names, listed := map[string]bool{}, map[ref.Image]bool{}
	for _, entry := range splice.Items(spec, "relatedImages") {
		names[splice.Text(entry, "name")] = true
		if image, err := ref.Parse(splice.Text(entry, "image")); err == nil && w.images[image] != nil {
			listed[w.images[image].Pinned(w.layout.PullAs)] = true
		}
	}
	for n := range w.bundle.References {
		r := &w.bundle.References[n]
		if pinned := r.Pinned(w.layout.PullAs); !listed[pinned] {
			listed[pinned] = true
			if err := file.Append(spec, "relatedImages", splice.Mapping("name", uniqueName(r.Source, names), "image", w.declared(r))); err != nil {
				return err
			}
		}
	}
	return nil
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName makes a DNS label from an image's last part and tag, and marks it taken.
func uniqueName(image ref.Image, taken map[string]bool) string {
	const longest = 56 // leaves room for a number within a label's 63
	base := notInLabel.ReplaceAllString(strings.ToLower(path.Base(image.Path)+"-"+image.Tag), "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}
