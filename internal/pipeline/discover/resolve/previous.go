package resolve

import (
	"cmp"
	"context"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// Stored says what can be reused of earlier runs' work, and hides where that is.
type Stored interface {
	// IsUpToDate says whether a published bundle is what its catalog entry and the config would give now.
	IsUpToDate(entry *catalog.Bundle, published *model.Bundle) bool
	// HasBundle says whether a published bundle is still there, and usable as it is.
	HasBundle(ctx context.Context, published *model.Bundle) bool
	// IsInPlace says whether a published image is where this run would put it.
	IsInPlace(published model.Reference) bool
	// IsLost says whether a published image, or one of its platforms, is no longer there.
	IsLost(published model.Image) bool
	// ReadOriginal puts the blobs of a published bundle's upstream image into a directory.
	ReadOriginal(ctx context.Context, published *model.Bundle, into *blobdir.Dir) error
	// ReadEntries returns the upstream entries that a package was published from.
	ReadEntries(ctx context.Context, published *model.Package) ([]byte, error)
	// Locate names the stored copy of an image, with no digest if none is known. Of wanted, only Upstream need be set.
	Locate(wanted model.Reference) (store.Source, ref.Image)
	// MayHaveManifest says whether it is worth asking for the stored copy of an upstream manifest, published or not.
	MayHaveManifest(ctx context.Context, upstream ref.Image) bool
	// FindBlob names a stored repository that has one of an image's blobs, or returns no store. It may wait for the image to be copied, and fails if that does.
	FindBlob(ctx context.Context, image *Image, digest string) (store.Source, ref.Image, error)
	// HasFile says whether a published file is still there.
	HasFile(ctx context.Context, published model.File) (bool, error)
	// HasBlob says whether a layer of an image or of the catalog, or a file, is still there. It is false on any doubt.
	HasBlob(ctx context.Context, digest string) bool
	// ReadConfigs unpacks the published catalog's configs into dir.
	ReadConfigs(ctx context.Context, blobs *blobdir.Dir, dir string) error
}

// previous is the last publication, indexed. It is empty before the first.
type previous struct {
	*model.Publication
	packages map[string]*model.Package
	bundles  map[model.BundleID]*model.Bundle
	images   map[string]model.Image // by Key
	// references maps what was fetched, by its digest and by its tag, to the newest reference that fetched it.
	references map[ref.Image]model.Reference
	// bySource does the same for what bundles name, and byStored for a repository upstream at the digest that is stored of it.
	bySource, byStored map[ref.Image]model.Reference
	// lostAttestations holds the digests of the indexes that were published without an attestation.
	lostAttestations map[string]bool

	verified    map[ref.Image]model.Verification
	attachments map[string][]model.Attachment // by path
}

func index(pub *model.Publication) *previous {
	p := &previous{Publication: cmp.Or(pub, &model.Publication{}), packages: map[string]*model.Package{},
		bundles: map[model.BundleID]*model.Bundle{}, images: map[string]model.Image{}, references: map[ref.Image]model.Reference{},
		bySource: map[ref.Image]model.Reference{}, byStored: map[ref.Image]model.Reference{}}
	for n, pkg := range p.Packages {
		p.packages[pkg.Name] = &p.Packages[n]
	}
	for pkg, bundle := range p.Bundles() {
		p.bundles[model.BundleID{Package: pkg.Name, Bundle: bundle.Name}] = bundle
	}
	for _, image := range p.Images {
		p.images[image.Key()] = image
	}
	for reference := range p.References() {
		from := reference.Upstream
		p.references[from.At(from.Digest)] = *reference
		p.bySource[reference.Source.Exact()], p.byStored[from.At(reference.Digest)] = *reference, *reference
		if reference.Tag != "" {
			p.references[from.Tagged(reference.Tag)] = *reference
		}
	}
	p.verified, p.attachments = map[ref.Image]model.Verification{}, map[string][]model.Attachment{}
	for _, v := range p.Verified {
		p.verified[v.Image] = v
	}
	for _, a := range p.Attachments {
		p.attachments[a.Path] = append(p.attachments[a.Path], a)
	}
	p.lostAttestations = lostAttestations(p.Publication)
	return p
}

// image is the published image of one of its references.
func (p *previous) image(r model.Reference) *Image {
	return &Image{Image: p.images[r.Image().Key()], Upstream: r.Upstream, Reused: true}
}

// find returns a reference that stored an upstream repository's image under a digest.
func (p *previous) find(upstream ref.Image, digest string) (model.Reference, bool) {
	r, ok := p.byStored[upstream.At(digest)]
	return r, ok
}

// packageNamed is empty if there is none.
func (p *previous) packageNamed(name string) *model.Package {
	return cmp.Or(p.packages[name], &model.Package{})
}

func (p *previous) history() map[string][]model.Release {
	history := map[string][]model.Release{}
	for _, pkg := range p.Packages {
		history[pkg.Name] = pkg.History
	}
	return history
}
