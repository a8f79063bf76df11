package model

import (
	"cmp"
	"iter"
	"slices"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Key identifies an image within the mirror.
func (i Image) Key() string { return i.Path + "@" + i.Digest }

// Digests lists the image's children, then itself.
func (i Image) Digests() []string { return append(slices.Clone(i.Children), i.Digest) }

// Image is the bundle's own image. A bundle that lives only in the catalog has no Digest.
func (b *Bundle) Image() Image { return Image{Path: b.Path, Digest: b.Digest} }

// Image is the file's artifact.
func (f File) Image() Image { return Image{Path: ref.FilesPath, Digest: f.Artifact} }

// Image is the catalog's own image.
func (c Catalog) Image() Image { return Image{Path: c.Path, Digest: c.Digest, Children: c.Children} }

// Bundles yields every bundle with its package.
func (l *Publication) Bundles() iter.Seq2[*Package, *Bundle] {
	return func(yield func(*Package, *Bundle) bool) {
		for n := range l.Packages {
			for _, bundle := range l.Packages[n].Bundles {
				if !yield(&l.Packages[n], bundle) {
					return
				}
			}
		}
	}
}

// References yields every reference, the bundles' and the extra ones.
func (l *Publication) References() iter.Seq[*Reference] {
	return func(yield func(*Reference) bool) {
		lists := [][]Reference{l.Extra}
		for _, bundle := range l.Bundles() {
			lists = append(lists, bundle.References)
		}
		for _, list := range lists {
			for n := range list {
				if !yield(&list[n]) {
					return
				}
			}
		}
	}
}

// Contents lists all that must be present and signed: images, files, bundles and the catalog.
func (l *Publication) Contents() []Image {
	contents := append(slices.Clone(l.Images), l.Catalog.Image())
	for _, file := range l.Files {
		contents = append(contents, file.Image())
	}
	for _, bundle := range l.Bundles() {
		contents = append(contents, bundle.Image())
	}
	contents = slices.DeleteFunc(contents, func(i Image) bool { return i.Digest == "" })
	slices.SortFunc(contents, func(a, b Image) int { return cmp.Compare(a.Key(), b.Key()) })
	return slices.CompactFunc(contents, func(a, b Image) bool { return a.Key() == b.Key() })
}

// BundlesByImage names, for each Image's Key, the bundles that need it.
func (l *Publication) BundlesByImage() map[string][]string {
	users := map[string][]string{}
	for _, bundle := range l.Bundles() {
		keys := []string{bundle.Image().Key()}
		for _, r := range bundle.References {
			keys = append(keys, Image{Path: r.Path, Digest: r.Digest}.Key())
		}
		for _, download := range bundle.Downloads {
			keys = append(keys, download.Image().Key())
		}
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			users[key] = append(users[key], bundle.Name)
		}
	}
	return users
}

// Counts sums up a publication.
type Counts struct {
	Packages int `json:"packages"`
	Bundles  int `json:"bundles"`
	Images   int `json:"images"`
	Files    int `json:"files"`
	Held     int `json:"held"`
}

// Count sums up the lock.
func (l *Publication) Count() Counts {
	inUse := map[File]bool{} // Files also holds those of earlier publications
	for _, bundle := range l.Bundles() {
		for _, download := range bundle.Downloads {
			inUse[download.File] = true
		}
	}
	counts := Counts{Images: len(l.Images), Files: len(inUse)}
	if l.ExtraHeld {
		counts.Held++
	}
	for _, pkg := range l.Packages {
		counts.Bundles += len(pkg.Bundles)
		if len(pkg.Bundles) > 0 {
			counts.Packages++
		}
		if pkg.Held {
			counts.Held++
		}
	}
	return counts
}

// IsSource says whether an image is the bundle's own upstream image, which catalogs repeat in relatedImages.
func (b *Bundle) IsSource(image ref.Image) bool {
	source, err := ref.Parse(b.Source)
	return err == nil && image.Name() == source.Name() && (image.Identifier() == source.Identifier() || image.Digest != "" && image.Digest == b.SourceDigest)
}
