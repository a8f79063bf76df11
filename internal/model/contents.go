package model

import (
	"cmp"
	"iter"
	"slices"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Key identifies an image within a publication.
func (i Image) Key() string {
	if i.IsCached() {
		return "//" + i.Cache.Join(i.Path).At(i.Digest).String() // no path in the mirror starts so
	}
	return i.Path + "@" + i.Digest
}

// Digests lists the image's children, then itself.
func (i Image) Digests() []string { return append(slices.Clone(i.Children), i.Digest) }

// Image is the bundle's own image. A bundle with no image has no Digest.
func (b *Bundle) Image() Image { return Image{Path: b.Path, Digest: b.Digest} }

// Image is the referenced image, without its children.
func (r Reference) Image() Image { return Image{Cache: r.Cache, Path: r.Path, Digest: r.Digest} }

// Image is the file's artifact. A cached file has none, and so only a Key of its own.
func (f File) Image() Image {
	return Image{Path: cmp.Or(f.CacheURL, ref.FilesPath), Digest: f.Artifact}
}

// OriginalsImage is the artifact of a package that has bundles.
func (p Package) OriginalsImage() Image { return Image{Path: p.Bundles[0].Path, Digest: p.Originals} }

// Head is the bundle that a new Subscription installs, of a package that has bundles.
func (p Package) Head() *Bundle {
	for _, channel := range p.Channels {
		for _, bundle := range p.Bundles {
			if channel.Name == p.DefaultChannel && bundle.Name == channel.Head {
				return bundle
			}
		}
	}
	return p.Bundles[len(p.Bundles)-1]
}

// Image is the catalog's own image.
func (c Catalog) Image() Image { return Image{Path: c.Path, Digest: c.Digest, Children: c.Children} }

// Package is the one of that name, or else the zero value.
func (p *Publication) Package(name string) Package {
	if n := slices.IndexFunc(p.Packages, func(pkg Package) bool { return pkg.Name == name }); n >= 0 {
		return p.Packages[n]
	}
	return Package{}
}

// Bundles yields every bundle with its package.
func (p *Publication) Bundles() iter.Seq2[*Package, *Bundle] {
	return func(yield func(*Package, *Bundle) bool) {
		for n := range p.Packages {
			for _, bundle := range p.Packages[n].Bundles {
				if !yield(&p.Packages[n], bundle) {
					return
				}
			}
		}
	}
}

// References yields every reference, the bundles' and the extra ones.
func (p *Publication) References() iter.Seq[*Reference] {
	return func(yield func(*Reference) bool) {
		lists := [][]Reference{p.Extra}
		for _, bundle := range p.Bundles() {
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

// Contents lists all that must be in the mirror and signed: images, files, bundles, their originals and the catalog.
func (p *Publication) Contents() []Image {
	contents := append(slices.Clone(p.Images), p.Catalog.Image())
	for _, file := range p.Files {
		contents = append(contents, file.Image())
	}
	for pkg, bundle := range p.Bundles() {
		contents = append(contents, bundle.Image(), pkg.OriginalsImage())
	}
	contents = slices.DeleteFunc(contents, func(i Image) bool { return i.Digest == "" || i.IsCached() })
	slices.SortFunc(contents, func(a, b Image) int { return cmp.Compare(a.Key(), b.Key()) })
	return slices.CompactFunc(contents, func(a, b Image) bool { return a.Key() == b.Key() })
}

// Pulled lists every image that a cluster may pull, with its digest, by its name below mirror or in its cache.
func (p *Publication) Pulled(mirror ref.Prefix) []ref.Image {
	names := []ref.Image{mirror.Join(p.Catalog.Path).At(p.Catalog.Digest)}
	for _, bundle := range p.Bundles() {
		if bundle.Digest != "" {
			names = append(names, mirror.Join(bundle.Path).At(bundle.Digest))
		}
	}
	for reference := range p.References() {
		names = append(names, reference.Pinned(mirror))
	}
	slices.SortFunc(names, func(a, b ref.Image) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(names)
}

// BundlesByImage names, for each Image's Key, the bundles that need it.
func (p *Publication) BundlesByImage() map[string][]string {
	users := map[string][]string{}
	for _, bundle := range p.Bundles() {
		keys := []string{bundle.Image().Key()}
		for _, r := range bundle.References {
			keys = append(keys, r.Image().Key())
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

// OnlyEmbedded holds the Key of each image that nothing names but an operator's image. A run can do without those.
func (p *Publication) OnlyEmbedded() map[string]bool {
	only := map[string]bool{}
	for r := range p.References() {
		key := r.Image().Key()
		so, isKnown := only[key]
		only[key] = r.Kind == Embedded && (so || !isKnown)
	}
	return only
}

// TagsByImage lists, for each Image's Key, the tags that references name it by.
func (p *Publication) TagsByImage() map[string][]string {
	tags := map[string][]string{}
	for r := range p.References() {
		if key := r.Image().Key(); p.Tags[r.Path+":"+r.Tag] == r.Digest && !slices.Contains(tags[key], r.Tag) {
			tags[key] = append(tags[key], r.Tag)
		}
	}
	return tags
}

// NamedTag is an image tag that a publication's references name their image by.
type NamedTag struct {
	Digest   string
	Unpinned bool // some use has no digest, and so gets whatever the tag names
}

// NamedTags lists them by "path:tag".
func (p *Publication) NamedTags() map[string]NamedTag {
	named := map[string]NamedTag{}
	for r := range p.References() {
		if key := r.Path + ":" + r.Tag; p.Tags[key] == r.Digest && !r.IsCached() {
			named[key] = NamedTag{r.Digest, r.Unpinned || named[key].Unpinned}
		}
	}
	return named
}

// Paths lists the repositories that the publication needs, those of what is still to be built included.
func (p *Publication) Paths() []string {
	paths := []string{p.Catalog.Path, ref.RunsPath}
	for _, image := range p.Contents() {
		paths = append(paths, image.Path)
	}
	for _, bundle := range p.Bundles() {
		paths = append(paths, bundle.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Counts sums up a publication.
type Counts struct {
	Packages int
	Bundles  int
	Images   int
	Files    int
	Held     int
}

// Count sums up the publication.
func (p *Publication) Count() Counts {
	inUse := map[File]bool{} // Files also holds those of earlier publications
	for _, bundle := range p.Bundles() {
		for _, download := range bundle.Downloads {
			inUse[download.File] = true
		}
	}
	counts := Counts{Images: len(p.Images), Files: len(inUse)}
	if p.ExtraHeld {
		counts.Held++
	}
	for _, pkg := range p.Packages {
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
