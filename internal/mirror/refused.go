package mirror

import (
	"context"
	"errors"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// StillRefuses offers a manifest again, under no tag and with no record of the run. It is false on any doubt.
func (m *Mirror) StillRefuses(ctx context.Context, path string, manifest *oci.Manifest) bool {
	// Garbage collection takes the blobs of a refused manifest, and some registries call it invalid for that alone.
	for _, blob := range manifest.Blobs() {
		if has, _ := m.HasBlob(ctx, path, blob.Digest); !has {
			return false
		}
	}
	return errors.Is(m.target.PutManifest(ctx, m.Repo(path).At(manifest.Digest), manifest), store.ErrRefused)
}
