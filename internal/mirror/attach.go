package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/oci"
)

// Layers lists what the manifest under one of cosign's tags holds: signatures or attestations, whoever made them.
func (m *Mirror) Layers(ctx context.Context, path, tag string) ([]oci.Descriptor, error) {
	manifest, err := m.Manifest(ctx, path, tag)
	if IsAbsent(err) || errors.Is(err, oci.ErrInvalid) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return manifest.Layers, nil
}

// HasLayer compares the annotations too, since they hold the signature and the layer only what is signed.
func HasLayer(layers []oci.Descriptor, wanted oci.Descriptor) bool {
	return slices.ContainsFunc(layers, func(l oci.Descriptor) bool {
		return l.Digest == wanted.Digest && maps.Equal(l.Annotations, wanted.Annotations)
	})
}

// Merge adds a manifest's layers to those, which it reads last, to keep any that was added during the run.
// If there are none, the manifest goes there as it is. Its blobs must be in the mirror.
func (m *Mirror) Merge(ctx context.Context, path, tag string, manifest *oci.Manifest) error {
	if err := m.PutBytes(ctx, path, []byte(oci.ArtifactConfig)); err != nil {
		return err
	}
	defer m.lockTag(tagged{path, tag})()
	others, err := m.Layers(ctx, path, tag)
	layers := slices.DeleteFunc(slices.Clone(manifest.Layers), func(layer oci.Descriptor) bool { return HasLayer(others, layer) })
	if err != nil || len(layers) == 0 {
		return err
	}
	if len(others) > 0 {
		manifest = oci.Artifact("", append(others, layers...)...)
	}
	return m.Tag(ctx, path, tag, manifest, len(others) > 0)
}

// lockTag keeps copy and sign, which overlap in a run, from losing each other's layers.
func (m *Mirror) lockTag(tag tagged) (unlock func()) {
	m.mu.Lock()
	if m.tagLocks[tag] == nil {
		m.tagLocks[tag] = &sync.Mutex{}
	}
	lock := m.tagLocks[tag]
	m.mu.Unlock()
	lock.Lock()
	return lock.Unlock
}

// Referrers lists the manifests whose subject is a digest.
func (m *Mirror) Referrers(ctx context.Context, path, digest string) ([]oci.Descriptor, error) {
	referrers, err := m.target.Referrers(ctx, m.Repo(path).At(digest))
	if IsAbsent(err) {
		return nil, nil
	}
	return referrers, err
}

// ListReferrer stores a manifest again if its subject does not list it. Without a referrers API that list is a second write, which a kill can miss.
func (m *Mirror) ListReferrer(ctx context.Context, path string, manifest *oci.Manifest) error {
	referrers, err := m.Referrers(ctx, path, manifest.Subject.Digest)
	if err != nil || slices.ContainsFunc(referrers, func(d oci.Descriptor) bool { return d.Digest == manifest.Digest }) {
		return err
	}
	if err := m.prepareWrite(); err != nil {
		return err
	}
	return m.target.PutManifest(ctx, m.Repo(path).At(manifest.Digest), manifest)
}
