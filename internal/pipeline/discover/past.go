package discover

import (
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// past is the last publication's lock, indexed. It is empty before the first.
type past struct {
	*model.Publication
	packages map[string]*model.Package
	bundles  map[bundleKey]*model.Bundle
	images   map[string]model.Image // by Key
	// references maps what was fetched, by its digest and by its tag, to the newest reference that fetched it.
	references map[ref.Image]model.Reference
}

type bundleKey struct{ pkg, name string }

func remember(last *publication.Publication) *past {
	p := &past{Publication: &model.Publication{}, packages: map[string]*model.Package{}, bundles: map[bundleKey]*model.Bundle{},
		images: map[string]model.Image{}, references: map[ref.Image]model.Reference{}}
	if last == nil {
		return p
	}
	p.Publication = last.Lock
	for n, pkg := range p.Packages {
		p.packages[pkg.Name] = &p.Packages[n]
	}
	for pkg, bundle := range p.Bundles() {
		p.bundles[bundleKey{pkg.Name, bundle.Name}] = bundle
	}
	for _, image := range p.Images {
		p.images[image.Key()] = image
	}
	for reference := range p.References() {
		from := reference.Upstream
		p.references[from.At(from.Digest)] = *reference
		if reference.Tag != "" {
			p.references[from.Tagged(reference.Tag)] = *reference
		}
	}
	return p
}

func (p *past) image(r model.Reference) model.Image {
	return p.images[model.Image{Path: r.Path, Digest: r.Digest}.Key()]
}

func (p *past) history() map[string][]model.Release {
	history := map[string][]model.Release{}
	for _, pkg := range p.Packages {
		history[pkg.Name] = pkg.History
	}
	return history
}
