package receipt

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/original"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/progress"
)

// survey asks the mirror for each thing that its lock lists, so that an export brings back what is lost.
type survey struct {
	mirror  *mirror.Mirror
	hasBlob parallel.Once[string, bool]

	mu      sync.Mutex
	blobs   map[string]bool // false if some repository has lost it
	lost    map[string]bool // by an image's Key, or a blob's path@digest
	entries map[string]string
}

// Of makes a mirror's receipt, and counts the images and files that it has lost.
func Of(ctx context.Context, s publication.Store, meter *progress.Meter) (r *Receipt, lost int, err error) {
	digest, err := s.CatalogDigest(ctx)
	if err != nil {
		return nil, 0, err
	}
	last, _, err := s.Last(ctx, digest)
	if err != nil || last == nil {
		return Empty(), 0, err
	}
	rollback, err := s.Rollback(ctx, last)
	if err != nil {
		return nil, 0, err
	}
	last.Publication = rollback.Cumulative(last.Publication)
	v := &survey{mirror: s.Mirror, blobs: map[string]bool{}, lost: map[string]bool{}, entries: map[string]string{}}
	jobs := v.jobs(ctx, last.Publication)
	var failures fault.Collector
	meter.AddTotal(len(jobs))
	parallel.Each(ctx, s.Config.Network.Concurrency, jobs, func(job func() error) {
		defer meter.Done()
		failures.AddError(job())
	})
	if err := failures.Err(ctx); err != nil {
		return nil, 0, err
	}
	return v.receipt(last.Publication), len(v.lost), nil
}

func (v *survey) jobs(ctx context.Context, pub *model.Publication) (jobs []func() error) {
	for _, image := range pub.Images {
		if !image.IsCached() {
			jobs = append(jobs, func() error { return v.image(ctx, image) })
		}
	}
	for _, file := range pub.Files {
		jobs = append(jobs, func() error { return v.layer(ctx, file.Image().Key(), ref.FilesPath, artifact.Blob(file).Digest) })
	}
	for _, digest := range pub.Catalog.BaseLayers {
		jobs = append(jobs, func() error { return v.layer(ctx, pub.Catalog.Image().Key(), pub.Catalog.Path, digest) })
	}
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) > 0 && pkg.Originals != "" {
			jobs = append(jobs, func() error { return v.originals(ctx, pkg) })
		}
	}
	return jobs
}

// blob marks key as lost unless a repository has a blob.
func (v *survey) blob(ctx context.Context, key, path, digest string) (bool, error) {
	has, err := v.hasBlob.Do(ctx, path+"@"+digest, func() (bool, error) { return v.mirror.HasBlob(ctx, path, digest) })
	if err == nil && !has {
		v.markLost(key)
	}
	return has, err
}

func (v *survey) markLost(key string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lost[key] = true
}

func (v *survey) layer(ctx context.Context, key, path, digest string) error {
	has, err := v.blob(ctx, key, path, digest)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.blobs[digest] = v.blobs[digest] || has
	return err
}

func (v *survey) image(ctx context.Context, image model.Image) error {
	for _, digest := range image.Digests() {
		manifest, err := v.mirror.Manifest(ctx, image.Path, digest)
		if mirror.IsAbsent(err) {
			v.markLost(image.Key())
			continue
		} else if errors.Is(err, store.ErrPolicy) { // it is there, but its layers cannot be listed
			continue
		}
		for n := 0; err == nil && n < len(manifest.Blobs()); n++ {
			if blob := manifest.Blobs()[n]; blob.Digest == manifest.Config.Digest {
				_, err = v.blob(ctx, image.Key(), image.Path, blob.Digest)
			} else {
				err = v.layer(ctx, image.Key(), image.Path, blob.Digest)
			}
		}
		if err != nil {
			return fault.List{fault.New(v.mirror.Repo(image.Path).At(digest).String(), nil, err)}
		}
	}
	return nil
}

func (v *survey) originals(ctx context.Context, pkg model.Package) error {
	image := pkg.OriginalsImage()
	for _, b := range pkg.Bundles {
		if b.Original.Digest == "" {
			continue
		}
		if _, err := v.blob(ctx, b.Image().Key(), b.Path, b.Original.Digest); err != nil {
			return err
		}
	}
	entries, err := original.ReadEntries(ctx, v.mirror.Source(), v.mirror.Repo(image.Path).At(image.Digest))
	if mirror.IsAbsent(err) {
		v.markLost(image.Key())
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.entries[pkg.Name] = ref.Digest(entries)
	return err
}

func (v *survey) receipt(pub *model.Publication) *Receipt {
	r := Empty()
	if len(pub.Imports) > 0 { // else the source may be a name of this side
		last := pub.Imports[len(pub.Imports)-1]
		r.Exports, r.Source = []Export{{last.ID, last.Number, last.Time, true}}, pub.Source.Catalog
	}
	maps.DeleteFunc(v.blobs, func(_ string, has bool) bool { return !has })
	r.Blobs = sortedSet(slices.Collect(maps.Keys(v.blobs)))
	copied := map[string]bool{}
	for _, image := range pub.Images {
		copied[image.Key()] = !image.IsCached() && !v.lost[image.Key()]
	}
	isComplete := func(b *model.Bundle) bool {
		return !v.lost[b.Image().Key()] && (b.Original.Digest != "" || b.Source == "") &&
			!slices.ContainsFunc(b.References, func(r model.Reference) bool { return !copied[r.Image().Key()] }) &&
			!slices.ContainsFunc(b.Downloads, func(d model.Download) bool { return !v.blobs[artifact.Blob(d.File).Digest] })
	}
	for _, pkg := range pub.Packages {
		if len(pkg.History) > 0 {
			r.Packages = append(r.Packages, encodePackage(pkg, v.entries[pkg.Name], isComplete))
		}
	}
	return r
}
