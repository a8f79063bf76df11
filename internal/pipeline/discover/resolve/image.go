package resolve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Image is a resolved image. Bundles share it, so it must not be changed.
type Image struct {
	model.Image           // with a Path only if it is Reused
	Upstream    ref.Image // its repository there, and its digest before any filter
	Reused      bool      // the last publication has it, so there is nothing to copy

	From       ref.Image // where to copy it from; its manifests are in Blobs
	FromStored bool      // upstream no longer has it
	Layers     []string  // digests
}

// isMissing says whether an error means that the thing cannot be had, as opposed to a failure on the way to it.
func isMissing(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreachable) || errors.Is(err, oci.ErrInvalid)
}

// mayBeDeleted is isMissing, or what registries answer to valid credentials for a deleted repository.
func mayBeDeleted(err error) bool {
	return isMissing(err) || errors.Is(err, store.ErrNoAccess) || errors.Is(err, store.ErrForbidden)
}

// exact names an image as a runtime asks for it: by its digest, or else by its tag.
func exact(image ref.Image) ref.Image {
	if image.Digest != "" {
		return image.At(image.Digest)
	}
	return image.Tagged(image.ImpliedTag())
}

// lookUp resolves an image upstream.
func (r *resolver) lookUp(ctx context.Context, name ref.Image) (*Image, error) {
	name = exact(name)
	image, err := r.images.Do(ctx, name, func() (*Image, error) {
		if reused := r.reuseImage(name); reused != nil {
			return reused, nil
		}
		root, err := r.Upstream.Manifest(ctx, name)
		if err != nil {
			return nil, err
		}
		if reused := r.reuseImage(name.At(root.Digest)); reused != nil {
			return reused, nil
		}
		return r.readImage(ctx, r.Upstream, name, root)
	})
	return image, r.abortIfLocal(err)
}

// reuseImage returns the image at a digest if the last publication has it as this run wants it, and else nil.
func (r *resolver) reuseImage(name ref.Image) *Image {
	published, ok := r.previous.references[name]
	if !ok || name.Digest == "" || r.Refresh || !r.Stored.IsInPlace(published) || r.isLost(published) {
		return nil
	}
	if image := r.previous.image(published); slices.Equal(image.Platforms, r.Config.Images.Platforms) {
		return image
	}
	return nil
}

// isLost also holds for an image that an earlier run found lost, and could not repair.
func (r *resolver) isLost(published model.Reference) bool {
	_, listed := r.previous.images[published.Image().Key()]
	return !listed || r.Stored.IsLost(published)
}

// findStored returns the stored copy of an image that upstream no longer has, or nil.
func (r *resolver) findStored(ctx context.Context, name ref.Image) *Image {
	if r.Stored == nil {
		return nil
	}
	wanted, ok := r.previous.references[exact(name)]
	if !ok {
		wanted.Upstream = exact(name)
	}
	source, from := r.Stored.Locate(wanted)
	if from.Digest == "" {
		return nil
	}
	var image *Image
	root, err := source.Manifest(ctx, from)
	if err == nil {
		image, err = r.readImage(ctx, source, from, root)
	}
	if errors.Is(err, store.ErrUnavailable) || fault.IsLocal(err) { // the copy may well be there
		r.abort(fmt.Errorf("reading %s: %w", from, err))
	}
	if err != nil {
		return nil
	}
	image.Upstream = name.At(cmp.Or(wanted.Upstream.Digest, from.Digest))
	image.FromStored = true
	return image
}

// readImage filters an image's platforms, and stores its manifests for copy.
func (r *resolver) readImage(ctx context.Context, source store.Source, name ref.Image, root *oci.Manifest) (*Image, error) {
	filtered, err := root.Filter(r.Config.Images.Platforms)
	if err != nil {
		return nil, err
	}
	name.Digest = root.Digest
	image := &Image{Image: model.Image{Digest: filtered.Digest, Platforms: r.Config.Images.Platforms}, Upstream: name, From: name}
	if err := (&tree{Image: image, source: source, blobs: r.Blobs}).add(ctx, filtered, 1); err != nil {
		return nil, err
	}
	slices.Sort(image.Children)
	return image, nil
}

// tree collects the manifests below one image.
type tree struct {
	*Image
	source store.Source
	blobs  *blobdir.Dir
	mu     sync.Mutex
}

func (t *tree) add(ctx context.Context, manifest *oci.Manifest, depth int) error {
	if !t.blobs.Has(manifest.Descriptor()) {
		if err := t.blobs.Put(bytes.NewReader(manifest.Raw)); err != nil {
			return err
		}
	}
	children, err := t.record(manifest, depth)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, child := range children {
		group.Go(func() error {
			below, err := t.fetch(ctx, child)
			if err != nil {
				return fmt.Errorf("its manifest %s: %w", child.Digest, err)
			}
			return t.add(ctx, below, depth+1)
		})
	}
	return group.Wait()
}

// record notes a manifest's layers, and returns those of its children that are new.
func (t *tree) record(manifest *oci.Manifest, depth int) (children []oci.Descriptor, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, layer := range manifest.Layers {
		t.Foreign = t.Foreign || layer.IsForeign()
		t.Layers = append(t.Layers, layer.Digest)
	}
	for _, child := range manifest.Manifests {
		if len(t.Children) >= oci.MaxManifests || depth > oci.MaxNesting {
			return nil, oci.Invalid(oci.ReportUpstream, "its index is over the limit of %d manifests, nested %d deep", oci.MaxManifests, oci.MaxNesting)
		}
		if !slices.Contains(t.Children, child.Digest) {
			t.Children = append(t.Children, child.Digest)
			children = append(children, child)
		}
	}
	return children, nil
}

func (t *tree) fetch(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
	if t.blobs.Has(child) {
		return t.blobs.Manifest(child.Digest)
	}
	return t.source.Manifest(ctx, t.From.At(child.Digest))
}
