package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// readUpstream reads an image to copy it, or to name it in a cache.
func (r *resolver) readUpstream(ctx context.Context, name ref.Image, root *oci.Manifest) (*Image, error) {
	fetch, cache := r.fromUpstream(name.At(root.Digest)), r.Config.ImageCache(name.Host)
	if cache == (ref.Prefix{}) {
		return r.readImage(ctx, name, root, fetch)
	}
	// A cache has only upstream's own index. So images.platforms says which of its images must be there, and no node pulls an attestation.
	image, err := r.readImage(ctx, name, root, func(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
		if child.IsAttestation() {
			return nil, errUnread
		}
		return fetch(ctx, child)
	})
	if err != nil {
		return nil, err
	}
	image.Cache, image.Digest, image.Children, image.Layers = cache, root.Digest, nil, nil
	return image, nil
}

// keepCached returns an image as it was published, if that was in the cache that this run would name; else nil.
func (r *resolver) keepCached(name ref.Image) *Image {
	published, ok := r.previous.references[name.Exact()]
	if !ok || !published.IsCached() || !r.Stored.IsInPlace(published) {
		return nil
	}
	return r.previous.image(published)
}

// isThroughCache says whether an image is fetched from a cache, which may list only the tags that it has been asked for.
func (r *resolver) isThroughCache(name ref.Image) bool {
	return r.Config.PullThrough().Entry(r.Config.Images.Fetched(name).Host) != ""
}

// refuseOtherImages fails each look-up by tag that a shared cache answered with
// another image than the bundle pins that tag to elsewhere. Two hosts can have one path there.
func (r *resolver) refuseOtherImages(needs []repoint.Need, lookups []lookup) {
	pinned := map[ref.Image][]string{}
	for _, need := range needs {
		if name := need.Image; name.Tag != "" && name.Digest != "" {
			pinned[name.Tagged(name.Tag)] = append(pinned[name.Tagged(name.Tag)], name.Digest)
		}
	}
	for n, need := range needs {
		name, image := need.Image.Exact(), lookups[n].image
		digests := pinned[name]
		if len(digests) == 0 || image == nil || image.FromStored || r.Config.Images.Fetched(name) != name {
			continue
		}
		isNamed := func(digest string) bool { return digest == image.Upstream.Digest || r.lists(image, digest) }
		if caches := r.Config.PullThrough(); caches.IsShared(name.Host) && !slices.ContainsFunc(digests, isNamed) {
			lookups[n] = lookup{err: oci.Invalid(
				fmt.Sprintf("give %s an entry of its own in network.pullThrough, or name the right image under images.substitute", name.Host),
				"the cache %s serves %s for this tag, and the bundle says that it is %s: it may be another host's image with the same path",
				caches.For(name.Host), image.Upstream.Digest, digests[0])}
		}
	}
}

// lists says whether digest is one platform of an image's index, which a bundle may pin in place of the index.
func (r *resolver) lists(image *Image, digest string) bool {
	index, err := r.Blobs.Manifest(image.Digest)
	return slices.Contains(image.Children, digest) ||
		err == nil && slices.ContainsFunc(index.Manifests, func(child oci.Descriptor) bool { return child.Digest == digest })
}

// addNotFound adds a finding whose why says "not found upstream". A cache's 404 does not show that, and has another fix.
func (b *resolved) addNotFound(kind model.FindingKind, what string, uses []model.Use, err error, why, next string) {
	if errors.Is(err, store.ErrUnconfirmed) {
		why, next = strings.Replace(why, "not found upstream", "not found in the cache", 1), fault.New("", nil, err).Next
	}
	b.addFinding(kind, what, uses, why, next)
}
