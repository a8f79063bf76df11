package discover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/transport"
)

// image is a resolved image.
type image struct {
	workspace.Transfer
	upstream string   // its digest there, before any filter
	carried  bool     // the last publication holds it, so there is nothing to copy
	layers   []string // short digests
}

// isMissing says whether an error is upstream's word that the thing cannot be had, as against a fault on the way.
func isMissing(err error) bool {
	switch transport.KindOf(err) {
	case transport.NotFound, transport.Denied, transport.ProxyDenied, transport.NoHost, transport.NotAllowed:
		return true
	}
	return errors.Is(err, oci.ErrInvalid) || registry.IsOutOfScope(err)
}

// mayBeGone is isMissing, or a refusal of the kind that registries give a good login for a deleted repository.
func mayBeGone(err error) bool {
	failed, _ := errors.AsType[*transport.Error](err)
	return isMissing(err) || failed != nil && (failed.Kind == transport.NoAccess || failed.Status == http.StatusForbidden)
}

// lookUp resolves what upstream calls target.
func (r *run) lookUp(ctx context.Context, target ref.Image) (*image, error) {
	if target.Digest != "" {
		target = target.At(target.Digest)
	} else {
		target = target.Tagged(target.ImpliedTag())
	}
	return r.images.Do(ctx, target, func() (*image, error) {
		if known := r.carried(target); known != nil {
			return known, nil
		}
		if err := r.Transport.Allow(target.Host); err != nil {
			return nil, err
		}
		root, err := r.Upstream.Manifest(ctx, target)
		if err != nil {
			return nil, err
		}
		if known := r.carried(target.At(root.Digest)); known != nil {
			return known, nil
		}
		return r.describe(ctx, r.Upstream, target, root, r.mirror.Layout.ImagePath(target))
	})
}

// carried is the image at a digest, if the last publication holds it as this run wants it.
func (r *run) carried(target ref.Image) *image {
	known, ok := r.past.references[target]
	if !ok || target.Digest == "" || r.Refresh || known.Path != r.mirror.Layout.ImagePath(target) ||
		!slices.Equal(r.past.image(known).Platforms, r.Config.Images.Platforms) {
		return nil
	}
	return &image{Transfer: workspace.Transfer{Image: r.past.image(known)}, upstream: target.Digest, carried: true}
}

// salvage finds in the mirror an image that upstream has lost, or returns nil.
// A tag is taken only from the signed lock: anyone who can push could have set the mirror's own.
func (r *run) salvage(ctx context.Context, target ref.Image) *image {
	path := r.mirror.Layout.ImagePath(target)
	from, upstream := r.mirror.Repo(path).At(target.Digest), target.Digest
	key := target.At(target.Digest)
	if target.Digest == "" {
		key = target.Tagged(target.ImpliedTag())
		from.Digest = r.past.Tags[path+":"+key.Tag]
		upstream = from.Digest
	}
	if known, ok := r.past.references[key]; ok {
		from, upstream = r.mirror.Repo(known.Path).At(known.Digest), known.Upstream.Digest
	}
	if from.Digest == "" {
		return nil
	}
	root, err := r.mirror.Client.Manifest(ctx, from)
	if err != nil {
		return nil
	}
	found, err := r.describe(ctx, r.mirror.Client, from, root, path)
	if err != nil {
		return nil
	}
	found.upstream, found.FromMirror = upstream, true
	return found
}

// describe filters an image's platforms, and stores its manifests for copy.
func (r *run) describe(ctx context.Context, client *registry.Client, repo ref.Image, root *oci.Manifest, path string) (*image, error) {
	filtered, err := root.Filter(r.Config.Images.Platforms)
	if err != nil {
		return nil, err
	}
	t := &tree{run: r, client: client, image: &image{upstream: root.Digest}}
	repo.Digest = root.Digest
	t.From, t.Path, t.Digest, t.Platforms = repo, path, filtered.Digest, r.Config.Images.Platforms
	if err := t.add(ctx, filtered, 1); err != nil {
		return nil, err
	}
	slices.Sort(t.Children)
	return t.image, nil
}

// tree gathers the manifests below one image.
type tree struct {
	*image
	run    *run
	client *registry.Client
	mu     sync.Mutex
}

func (t *tree) add(ctx context.Context, manifest *oci.Manifest, depth int) error {
	if !t.run.blobs.Has(manifest.Descriptor()) {
		if _, err := t.run.blobs.Put(bytes.NewReader(manifest.Raw)); err != nil {
			return err
		}
	}
	children, err := t.note(manifest, depth)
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

// note records a manifest's layers, and returns those of its children that are new.
func (t *tree) note(manifest *oci.Manifest, depth int) (children []oci.Descriptor, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, layer := range manifest.Layers {
		t.Foreign = t.Foreign || layer.IsForeign()
		t.layers = append(t.layers, mirror.Short(layer.Digest))
	}
	for _, child := range manifest.Manifests {
		if len(t.Children) >= oci.MaxManifests || depth > oci.MaxNesting {
			return nil, oci.Invalid(oci.ReportUpstream, "its index is beyond the limit of %d manifests, nested %d deep", oci.MaxManifests, oci.MaxNesting)
		}
		if !slices.Contains(t.Children, child.Digest) {
			t.Children, children = append(t.Children, child.Digest), append(children, child)
		}
	}
	return children, nil
}

func (t *tree) fetch(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
	if t.run.blobs.Has(child) {
		return t.run.blobs.Manifest(child.Digest)
	}
	return t.client.Manifest(ctx, t.From.At(child.Digest))
}

// reference describes a resolved image as one bundle names it.
func (i *image) reference(source, target ref.Image) model.Reference {
	tag := target.ImpliedTag()
	target.Digest = i.upstream
	return model.Reference{Source: source, Upstream: target, Path: i.Path, Tag: tag, Digest: i.Digest}
}
