// Package mirror is the destination as one run sees it. It remembers what it
// has seen and written, so that nothing is requested or uploaded twice.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Mirror is safe for concurrent use. Its paths are relative to Layout.Repository.
type Mirror struct {
	Layout ref.Layout

	// Recheck takes no tag as proof of what is below it, and so repairs what was lost.
	Recheck bool
	// PruneLease is how long a command waits for a prune to give way. Only tests change it.
	PruneLease time.Duration

	target      store.Target
	beforeWrite atomic.Pointer[func() error]
	tagLists    parallel.Once[string, TagList]
	manifests   parallel.Once[location, struct{}]
	blobs       parallel.Once[location, struct{}]
	origins     parallel.Once[string, string] // by blob, a path that has it
	uploads     chan struct{}

	hints *hints

	mu       sync.Mutex
	readBack map[tagged]bool
	tagLocks map[tagged]*sync.Mutex
}

type (
	location struct{ path, digest string }
	tagged   struct{ path, tag string }
)

// DeleteWithin is how long after its last look at the runs a prune may still delete. Every release must keep to it.
const DeleteWithin = 25 * time.Second

// New makes a Mirror that uploads at most concurrency blobs at once.
func New(target store.Target, layout ref.Layout, concurrency int) *Mirror {
	return &Mirror{Layout: layout, PruneLease: DeleteWithin + 5*time.Second, target: target, uploads: make(chan struct{}, concurrency),
		hints: &hints{paths: map[string][]string{}}, readBack: map[tagged]bool{}, tagLocks: map[tagged]*sync.Mutex{}}
}

// Fresh is the same mirror, with nothing remembered and no BeforeNextWrite.
func (m *Mirror) Fresh() *Mirror {
	fresh := New(m.target, m.Layout, cap(m.uploads))
	fresh.PruneLease = m.PruneLease
	return fresh
}

// ForNextCatalog is Fresh, but shares the mount hints, so that a blob which two catalogs need is downloaded once.
func (m *Mirror) ForNextCatalog() *Mirror {
	next := m.Fresh()
	next.hints = m.hints
	return next
}

// Source reads the mirror as it is now, by the names that Repo gives.
func (m *Mirror) Source() store.Source { return m.target }

// BeforeNextWrite has prepare run once, before anything more is written. Its own writes go through the Mirror that it is given.
func (m *Mirror) BeforeNextWrite(prepare func(*Mirror) error) {
	m.beforeWrite.Store(new(sync.OnceValue(func() error { return prepare(m.Fresh()) })))
}

func (m *Mirror) prepareWrite() error {
	if prepare := m.beforeWrite.Load(); prepare != nil {
		return (*prepare)()
	}
	return nil
}

// Repo is the repository at path.
func (m *Mirror) Repo(path string) ref.Image { return m.Layout.Repository.Join(path) }

// IsAbsent says whether an error of the mirror means "not here". Many
// registries deny a repository that does not exist yet, even to valid credentials.
func IsAbsent(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrNoAccess)
}

// Repair is the fix for something that the mirror should have, and does not.
const Repair = "run recatalog run --refresh, which repairs what the mirror has lost"

// Resolve is the digest that a tag or a digest names now, or "" if the mirror lacks it.
func (m *Mirror) Resolve(ctx context.Context, path, identifier string) (string, error) {
	digest, err := m.target.Resolve(ctx, m.name(path, identifier))
	if IsAbsent(err) {
		return "", nil
	}
	return digest, err
}

// Manifest fetches what a tag or a digest names.
func (m *Mirror) Manifest(ctx context.Context, path, identifier string) (*oci.Manifest, error) {
	return m.target.Manifest(ctx, m.name(path, identifier))
}

func (m *Mirror) name(path, identifier string) ref.Image {
	if ref.IsDigest(identifier) {
		return m.Repo(path).At(identifier)
	}
	return m.Repo(path).Tagged(identifier)
}

// HasManifest says whether a manifest has its keep tag. That tag is written
// after all that the manifest lists, and so proves that it was complete.
func (m *Mirror) HasManifest(ctx context.Context, path, digest string) (bool, error) {
	tags, err := m.CachedTags(ctx, path)
	if err != nil || tags.Lacks(ref.KeepTag(digest)) {
		return false, err
	}
	if tags != nil && !m.Recheck {
		return true, nil
	}
	named, err := m.Resolve(ctx, path, ref.KeepTag(digest))
	if errors.Is(err, store.ErrPolicy) { // it is there, and its tag says which it is
		return true, nil
	}
	return named == digest, err
}

// PutManifest stores a manifest under its keep tag, after putParts has stored what it lists.
// Neither happens if the mirror has it already.
func (m *Mirror) PutManifest(ctx context.Context, path string, manifest *oci.Manifest, putParts func() error) error {
	return m.manifests.Run(ctx, location{path, manifest.Digest}, func() error {
		has, err := m.HasManifest(ctx, path, manifest.Digest)
		if err != nil || has && !m.Recheck {
			return err
		}
		if err := putParts(); err != nil || has {
			return err
		}
		return m.Tag(ctx, path, ref.KeepTag(manifest.Digest), manifest, false)
	})
}

// Delete removes a manifest with its tags, and confirms that it is gone: the answer to a DELETE does not show that.
func (m *Mirror) Delete(ctx context.Context, path, digest string) error {
	err := m.target.Delete(ctx, m.Repo(path).At(digest))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	_, err = m.target.Resolve(ctx, m.Repo(path).At(digest))
	switch {
	case IsAbsent(err):
		return nil
	case err == nil || errors.Is(err, store.ErrPolicy):
		return store.Classify(errors.New("the registry still has it after a DELETE"), errors.ErrUnsupported)
	}
	return err
}

// WasReadBack says whether this run wrote the tag, and then got the same bytes from it.
func (m *Mirror) WasReadBack(path, tag string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.readBack[tagged{path, tag}]
}

// Tag stores a manifest under a tag; exists says that the tag has to move. A full registry may
// accept what it cannot keep, so Tag reads it back. If that fails, it is for publish to look again.
func (m *Mirror) Tag(ctx context.Context, path, tag string, manifest *oci.Manifest, exists bool) error {
	if err := m.prepareWrite(); err != nil {
		return err
	}
	err := m.target.PutManifest(ctx, m.Repo(path).Tagged(tag), manifest)
	if err != nil && exists && ctx.Err() == nil {
		return fault.Advise(fmt.Errorf("cannot move the tag %s: %w", m.Repo(path).Tagged(tag), err),
			"if the registry's tags are immutable, exempt the catalog's tags, lock-*, promoted-* and rollback-*, and sha256-* while a key is rotated or under images.attachments")
	} else if err != nil {
		return err
	}
	stored, err := m.Manifest(ctx, path, tag)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readBack[tagged{path, tag}] = err == nil && stored.Digest == manifest.Digest
	return nil
}
