package discover

import (
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/publication"
	"github.com/recatalog/recatalog/internal/ref"
)

// past is the last publication's lock, indexed. It is empty before the first.
type past struct {
	*lock.Lock
	packages map[string]*lock.Package
	bundles  map[bundleKey]*lock.Bundle
	images   map[string]lock.Image // by Key
	// references maps what was fetched, by its digest and by its tag, to the newest reference that fetched it.
	references map[ref.Image]lock.Reference
}

type bundleKey struct{ pkg, name string }

func remember(last *publication.Publication) *past {
	p := &past{Lock: &lock.Lock{}, packages: map[string]*lock.Package{}, bundles: map[bundleKey]*lock.Bundle{},
		images: map[string]lock.Image{}, references: map[ref.Image]lock.Reference{}}
	if last == nil {
		return p
	}
	p.Lock = last.Lock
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

func (p *past) image(r lock.Reference) lock.Image {
	return p.images[lock.Image{Path: r.Path, Digest: r.Digest}.Key()]
}

func (p *past) history() map[string][]lock.Release {
	history := map[string][]lock.Release{}
	for _, pkg := range p.Packages {
		history[pkg.Name] = pkg.History
	}
	return history
}
