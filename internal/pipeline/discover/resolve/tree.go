package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/parallel"
)

// A fetcher's answers that do not fail the image.
var (
	errLostAttestation = errors.New("upstream no longer serves this attestation")
	errUnread          = errors.New("a preview leaves this manifest unread")
)

// fetcher reads a manifest that an index lists.
type fetcher func(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error)

// tree reads the manifests below one image, and stores them for copy.
type tree struct {
	fetch fetcher
	blobs *blobdir.Dir
	read  parallel.Once[string, *oci.Manifest] // by upstream's digest

	mu     sync.Mutex
	listed map[string]bool
	stored map[string]*oci.Manifest // by the digest to mirror
}

// readTree returns the image that root is, or that it becomes without its lost attestations.
func readTree(ctx context.Context, root *oci.Manifest, fetch fetcher, blobs *blobdir.Dir) (*Image, error) {
	t := &tree{fetch: fetch, blobs: blobs, listed: map[string]bool{}, stored: map[string]*oci.Manifest{}}
	t.read.KeepErrors = true
	kept, err := t.add(ctx, root, 1)
	if err != nil {
		return nil, err
	}
	image := &Image{LostAttestation: kept.Digest != root.Digest}
	image.Digest = kept.Digest
	t.describe(image, kept)
	slices.Sort(image.Children)
	return image, nil
}

// add stores a manifest and all below it, and returns it as it is to be mirrored.
func (t *tree) add(ctx context.Context, manifest *oci.Manifest, depth int) (*oci.Manifest, error) {
	if err := t.checkLimits(manifest, depth); err != nil {
		return nil, err
	}
	changed, err := t.addChildren(ctx, manifest, depth)
	if err != nil {
		return nil, err
	}
	manifest, err = manifest.Replace(changed)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.stored[manifest.Digest] = manifest
	t.mu.Unlock()
	return manifest, keep(t.blobs, manifest)
}

// addChildren returns the children that changed, in the form that oci.Manifest.Replace takes.
func (t *tree) addChildren(ctx context.Context, index *oci.Manifest, depth int) (map[string]*oci.Manifest, error) {
	changed := map[string]*oci.Manifest{}
	var group errgroup.Group
	group.SetLimit(8)
	for _, child := range index.Manifests {
		group.Go(func() error {
			kept, err := t.read.Do(ctx, child.Digest, func() (*oci.Manifest, error) {
				below, err := t.fetch(ctx, child)
				if err != nil {
					return nil, fmt.Errorf("its manifest %s: %w", child.Digest, err)
				}
				return t.add(ctx, below, depth+1)
			})
			if errors.Is(err, errUnread) {
				return nil
			}
			isLost := errors.Is(err, errLostAttestation) && child.IsAttestation() && len(index.Runnable()) > 0
			if isLost || err == nil && kept.Digest != child.Digest {
				t.mu.Lock()
				defer t.mu.Unlock()
				changed[child.Digest] = kept
				return nil
			}
			return err
		})
	}
	return changed, group.Wait()
}

func (t *tree) checkLimits(manifest *oci.Manifest, depth int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, child := range manifest.Manifests {
		t.listed[child.Digest] = true
		if len(t.listed) > oci.MaxManifests || depth > oci.MaxNesting {
			return oci.Invalid(oci.ReportUpstream, "its index is over the limit of %d manifests, nested %d deep", oci.MaxManifests, oci.MaxNesting)
		}
	}
	return nil
}

// describe adds a manifest's layers and children to image.
func (t *tree) describe(image *Image, manifest *oci.Manifest) {
	for _, layer := range manifest.Layers {
		image.Foreign = image.Foreign || layer.IsForeign()
		image.Layers = append(image.Layers, layer.Digest)
	}
	for _, child := range manifest.Manifests {
		if slices.Contains(image.Children, child.Digest) {
			continue
		}
		image.Children = append(image.Children, child.Digest)
		if below, isRead := t.stored[child.Digest]; isRead {
			t.describe(image, below)
		}
	}
}

// keep stores a manifest, unless an intact copy is there.
func keep(blobs *blobdir.Dir, manifest *oci.Manifest) error {
	if _, err := blobs.Manifest(manifest.Digest); err == nil {
		return nil
	}
	return blobs.Put(bytes.NewReader(manifest.Raw))
}
