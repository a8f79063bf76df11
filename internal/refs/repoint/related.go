package repoint

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// addRelatedImages appends to a CSV's relatedImages whatever was copied for it and is not listed.
func (w *rewriter) addRelatedImages(file *splice.File, csv *yaml.Node) error {
	spec := splice.Get(csv, "spec")
	if !splice.IsMapping(spec) {
		return nil
	}
	names, listed := map[string]int{}, map[ref.Image]bool{}
	seen := map[*yaml.Node]bool{} // entries may share an image by an alias
	for _, entry := range splice.Items(spec, "relatedImages") {
		names[scan.Shorten(splice.Text(entry, "name"))] = 1
		field := splice.Get(entry, "image")
		if seen[field] {
			continue
		}
		seen[field] = true
		if image, err := ref.Parse(splice.Text(field)); err == nil && w.images[image] != nil {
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
// For each name, taken holds the last number that was tried after it, or 1.
func uniqueName(image ref.Image, taken map[string]int) string {
	const longest = 56 // leaves room for a number within a label's 63
	base := notInLabel.ReplaceAllString(strings.ToLower(path.Base(image.Path)+"-"+image.Tag), "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	name := base
	for taken[name] > 0 {
		taken[base]++
		name = base + "-" + strconv.Itoa(taken[base])
	}
	taken[name] = 1
	return name
}
