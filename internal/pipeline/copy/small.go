package copy

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Limits on the blobs that stay in memory. An image's config is a few kilobytes.
const (
	maxSmallBlob  = 32 << 10
	maxSmallBlobs = 12 << 20
)

// smallBlobs is the mirror, but for the small blobs that were just copied to it, which cost no request.
type smallBlobs struct {
	store.Source

	mu    sync.Mutex
	room  int64
	blobs map[string][]byte
}

// RememberSmallBlobs keeps the small blobs that pass in memory until forget, for those who read the returned mirror.
func (s *Stage) RememberSmallBlobs() (mirror store.Source, forget func()) {
	s.small.reset(maxSmallBlobs)
	return s.small, func() { s.small.reset(0) }
}

func (s *smallBlobs) reset(room int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room, s.blobs = room, map[string][]byte{}
}

func (s *smallBlobs) add(digest string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size := int64(len(data)); size < s.room {
		s.room -= size
		s.blobs[digest] = bytes.Clone(data) // without its spare capacity
	}
}

func (s *smallBlobs) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	s.mu.Lock()
	data, ok := s.blobs[blob.Digest]
	s.mu.Unlock()
	if ok {
		return inMemory{bytes.NewReader(data)}
	}
	return s.Source.Blob(ctx, repo, blob)
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }
