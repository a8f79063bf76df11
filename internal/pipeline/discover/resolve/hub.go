package resolve

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// imagesAtOnce is small, so that the pulls of one window complete some images and not a part of each.
const imagesAtOnce = 4

// hub spares Docker Hub's pull limit, which counts each GET of a manifest and no HEAD. Other hosts pass through it.
type hub struct {
	store.Source
	blobs   *blobdir.Dir
	slots   chan struct{}
	pulls   parallel.Once[ref.Image, *oci.Manifest]
	refusal atomic.Pointer[error] // set once the limit is reached
}

// finder returns a copy of the manifest at an image's digest that costs no pull, or nil.
type finder func(context.Context, ref.Image) *oci.Manifest

func newHub(upstream store.Source, blobs *blobdir.Dir) *hub {
	return &hub{Source: upstream, blobs: blobs, slots: make(chan struct{}, imagesAtOnce)}
}

// Manifest implements store.Source, for bundles and the catalog, of which the mirror has no copy.
func (h *hub) Manifest(ctx context.Context, name ref.Image) (*oci.Manifest, error) {
	pinned, err := h.pin(ctx, name)
	if err != nil {
		return nil, err
	}
	return h.read(ctx, pinned, pinned != name, h.inWorkspace)
}

// pin resolves a tag of Docker Hub to its digest, and leaves any other name as it is.
func (h *hub) pin(ctx context.Context, name ref.Image) (ref.Image, error) {
	if !name.HasPullLimit() || name.Digest != "" {
		return name, nil
	}
	digest, err := h.Resolve(ctx, name)
	return name.At(digest), err
}

// read returns a pinned manifest only if upstream still has it, since its blobs come from there. exists says that this is known.
func (h *hub) read(ctx context.Context, name ref.Image, exists bool, find finder) (*oci.Manifest, error) {
	if !name.HasPullLimit() { // a HEAD would cost as much as the GET
		return h.pull(ctx, name)
	}
	manifest := find(ctx, name)
	if manifest == nil {
		return h.pull(ctx, name)
	}
	if !exists {
		if _, err := h.Resolve(ctx, name); err != nil {
			return nil, err
		}
	}
	return manifest, nil
}

// pull gets a manifest from upstream.
func (h *hub) pull(ctx context.Context, name ref.Image) (*oci.Manifest, error) {
	if !name.HasPullLimit() {
		return h.Source.Manifest(ctx, name)
	}
	return h.pulls.Do(ctx, name.At(name.Digest), func() (*oci.Manifest, error) {
		// The limit lasts for hours, and each refusal pauses the downloads that still work.
		if refusal := h.refusal.Load(); refusal != nil {
			return nil, *refusal
		}
		manifest, err := h.Source.Manifest(ctx, name)
		if errors.Is(err, store.ErrRateLimited) {
			h.refusal.Store(&err)
		}
		if err != nil {
			return nil, err
		}
		return manifest, keep(h.blobs, manifest)
	})
}

// takeTurn waits until an image's manifests may be read.
func (h *hub) takeTurn(ctx context.Context, name ref.Image) (release func(), err error) {
	if !name.HasPullLimit() {
		return func() {}, nil
	}
	select {
	case h.slots <- struct{}{}:
		return func() { <-h.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (h *hub) inWorkspace(_ context.Context, name ref.Image) *oci.Manifest {
	manifest, _ := h.blobs.Manifest(name.Digest) // what is absent or corrupt is fetched
	return manifest
}

// isRateLimited says whether only a rate limit keeps the bundle from being complete.
func (b *resolved) isRateLimited() bool {
	return len(b.problems) > 0 && !slices.ContainsFunc(b.problems, func(p problem) bool { return !errors.Is(p.err, store.ErrRateLimited) })
}
