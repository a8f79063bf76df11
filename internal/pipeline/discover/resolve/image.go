package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
)

// Image is a resolved image. Bundles share it, so it must not be changed.
type Image struct {
	model.Image           // with a Path only if it is Reused
	Upstream    ref.Image // its repository there, and its digest before any filter
	Reused      bool      // the last publication has it, so there is nothing to copy

	From       ref.Image // where to copy it from; its manifests are in Blobs
	FromStored bool      // upstream no longer has it
	Layers     []string  // digests

	LostAttestation bool // this run made it a new index, without an attestation that upstream no longer serves
}

// NeedsCopy says whether the image is to be in the mirror, and the last publication does not have it there.
func (i *Image) NeedsCopy() bool { return !i.Reused && !i.IsCached() }

// isMissing says whether an error means that the thing cannot be had, as opposed to a failure on the way to it.
func isMissing(err error) bool {
	return pending.IsPermanent(err) || errors.Is(err, store.ErrUnreachable) || errors.Is(err, oci.ErrInvalid)
}

// mayBeDeleted is isMissing, or what registries answer to valid credentials for a deleted repository.
func mayBeDeleted(err error) bool {
	return isMissing(err) || errors.Is(err, store.ErrNoAccess) || errors.Is(err, store.ErrForbidden)
}

// lookUp resolves an image upstream.
func (r *resolver) lookUp(ctx context.Context, name ref.Image) (*Image, error) {
	name = name.Exact()
	image, err := r.images.Do(ctx, name, func() (*Image, error) {
		if reused := r.reuseImage(name); reused != nil {
			return reused, nil
		}
		pinned, err := r.hub.pin(ctx, name)
		if err != nil {
			return nil, err
		}
		if reused := r.reuseImage(pinned); reused != nil {
			return reused, nil
		}
		release, err := r.hub.takeTurn(ctx, name)
		if err != nil {
			return nil, err
		}
		defer release()
		root, err := r.hub.read(ctx, pinned, pinned != name, r.findManifest)
		if err != nil {
			return nil, err
		}
		if reused := r.reuseImage(name.At(root.Digest)); reused != nil {
			return reused, nil
		}
		return r.readUpstream(ctx, name, root)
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
	return !listed || r.Stored.IsLost(published.Image())
}

// findStored returns the stored copy of an image that upstream no longer has, or nil.
func (r *resolver) findStored(ctx context.Context, name ref.Image) *Image {
	if r.Stored == nil {
		return nil
	}
	wanted, ok := r.previous.references[name.Exact()]
	if !ok {
		wanted.Upstream = name.Exact()
	}
	source, from := r.Stored.Locate(wanted)
	if from.Digest == "" {
		return nil
	}
	var image *Image
	root, err := source.Manifest(ctx, from)
	if err == nil {
		image, err = r.readImage(ctx, from, root, func(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
			return source.Manifest(ctx, from.At(child.Digest))
		})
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
func (r *resolver) readImage(ctx context.Context, name ref.Image, root *oci.Manifest, fetch fetcher) (*Image, error) {
	filtered, err := root.Filter(r.Config.Images.Platforms)
	if err != nil {
		return nil, err
	}
	image, err := readTree(ctx, filtered, fetch, r.Blobs)
	if err != nil {
		return nil, err
	}
	name.Digest = root.Digest
	image.Platforms, image.Upstream, image.From = r.Config.Images.Platforms, name, name
	return image, nil
}

// fromUpstream reads the children of an upstream index.
func (r *resolver) fromUpstream(index ref.Image) fetcher {
	return func(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
		name := index.At(child.Digest)
		leaveUnread := r.Preview && name.HasPullLimit() && child.MediaType.IsImage()
		if child.IsAttestation() && !leaveUnread {
			return r.readAttestation(ctx, index, child.Digest)
		}
		if manifest := r.findManifest(ctx, name); manifest != nil {
			return manifest, nil
		}
		if leaveUnread {
			return nil, errUnread
		}
		return r.hub.pull(ctx, name)
	}
}

// findManifest is a finder over the workspace and the mirror. Neither need be trusted, since both check the digest.
func (r *resolver) findManifest(ctx context.Context, name ref.Image) *oci.Manifest {
	manifest := r.hub.inWorkspace(ctx, name)
	if manifest != nil || r.Stored == nil || !r.Stored.MayHaveManifest(ctx, name) {
		return manifest
	}
	source, stored := r.Stored.Locate(model.Reference{Upstream: name})
	manifest, _ = source.Manifest(ctx, stored) // on any doubt upstream is asked
	return manifest
}
