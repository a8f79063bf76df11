package mirror

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// maxHints bounds the repositories that are checked for a blob before it is downloaded.
const maxHints = 8

type hints struct {
	mu    sync.Mutex
	paths map[string][]string // by a blob's short digest, those that may have it
}

// ShortDigest is enough of a digest for a mount hint, which is checked before it is used.
func ShortDigest(digest string) string { return ref.Hex(digest)[:12] }

// AddMountHint notes that path may have a blob.
func (m *Mirror) AddMountHint(digest, path string) { m.addHint(ShortDigest(digest), path) }

// AddMountHints takes a publication's hints. Those of the paths in use come first, since the others may have been pruned.
func (m *Mirror) AddMountHints(pub *model.Publication) {
	inUse := slices.Compact(model.Convert(pub.Images, func(image model.Image) string { return image.Path }))
	for _, path := range append(inUse, slices.Sorted(maps.Keys(pub.MountHints))...) {
		for _, short := range pub.MountHints[path] {
			m.addHint(short, path)
		}
	}
}

func (m *Mirror) addHint(short, path string) {
	m.hints.mu.Lock()
	defer m.hints.mu.Unlock()
	if known := m.hints.paths[short]; len(known) < maxHints && !slices.Contains(known, path) {
		m.hints.paths[short] = append(known, path)
	}
}

// FindBlob follows the mount hints, other than skip, to a repository that has the blob; "" if none does.
func (m *Mirror) FindBlob(ctx context.Context, digest, skip string) (string, error) {
	m.hints.mu.Lock()
	paths := slices.Clone(m.hints.paths[ShortDigest(digest)])
	m.hints.mu.Unlock()
	for _, path := range paths {
		if path == skip {
			continue
		}
		if has, err := m.HasBlob(ctx, path, digest); has || ctx.Err() != nil {
			return path, err
		}
	}
	return "", nil
}
