// Package mirror is the destination registry as one run sees it. It remembers
// what it has seen and written, so that nothing is asked or sent twice.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/transport"
)

// Mirror is safe for concurrent use. Its paths are relative to Layout.Repository.
type Mirror struct {
	Layout ref.Layout
	Client *registry.Client

	// Recheck takes no tag as proof of what lies below it, and so repairs what was lost.
	Recheck bool

	listings  parallel.Once[string, Listing]
	manifests parallel.Once[place, struct{}]
	blobs     parallel.Once[place, struct{}]
	homes     parallel.Once[string, string] // by blob, a path that holds it
	transfers chan struct{}

	mu      sync.Mutex
	leads   map[string][]string // by blob's short digest, paths that may hold it
	written map[place]bool
}

type place struct{ path, digest string }

// New makes a Mirror that copies at most concurrency blobs at once.
func New(client *registry.Client, layout ref.Layout, concurrency int) *Mirror {
	return &Mirror{Layout: layout, Client: client, transfers: make(chan struct{}, concurrency),
		leads: map[string][]string{}, written: map[place]bool{}}
}

// Repo is the repository at path.
func (m *Mirror) Repo(path string) ref.Image { return m.Layout.Repository.Join(path) }

// IsAbsent says whether an error of the mirror means "not here". Many
// registries deny a repository that does not exist yet, even to a good login.
func IsAbsent(err error) bool {
	kind := transport.KindOf(err)
	return kind == transport.NotFound || kind == transport.NoAccess
}

// Repair is the next step for something that the mirror should hold, and does not.
const Repair = "run recatalog run --refresh, which repairs what the mirror has lost"

// Listing is a repository's tags at one moment. It is nil where the registry will not list them.
type Listing map[string]bool

// Lacks says whether the tag was surely not there.
func (l Listing) Lacks(tag string) bool { return l != nil && !l[tag] }

// List asks for a repository's tags now. One request answers for all its images and signatures.
func (m *Mirror) List(ctx context.Context, path string) (Listing, error) {
	tags, err := m.Client.Tags(ctx, m.Repo(path))
	failed, _ := errors.AsType[*transport.Error](err)
	switch {
	case failed != nil && failed.Code == registry.CodeNoRepository:
		return Listing{}, nil
	case ctx.Err() != nil || transport.KindOf(err) == transport.RetriesExhausted:
		return nil, errors.Join(err, ctx.Err())
	case err != nil:
		return nil, nil //nolint:nilerr // each tag is then asked for by itself, which shows any real fault
	}
	listing := Listing{}
	for _, tag := range tags {
		listing[tag] = true
	}
	return listing, nil
}

// Listed is the repository's tags when this run first asked.
func (m *Mirror) Listed(ctx context.Context, path string) (Listing, error) {
	return m.listings.Do(ctx, path, func() (Listing, error) { return m.List(ctx, path) })
}

// Resolve is the digest that a tag or a digest names now, or "" if the mirror lacks it.
func (m *Mirror) Resolve(ctx context.Context, path, identifier string) (string, error) {
	digest, err := m.Client.Digest(ctx, m.name(path, identifier))
	if IsAbsent(err) {
		return "", nil
	}
	return digest, err
}

// Manifest fetches what a tag or a digest names.
func (m *Mirror) Manifest(ctx context.Context, path, identifier string) (*oci.Manifest, error) {
	return m.Client.Manifest(ctx, m.name(path, identifier))
}

func (m *Mirror) name(path, identifier string) ref.Image {
	if ref.IsDigest(identifier) {
		return m.Repo(path).At(identifier)
	}
	return m.Repo(path).Tagged(identifier)
}

// Holds says whether a manifest has its lasting tag. That tag is written after
// all that lies below the manifest, and so stands for it.
func (m *Mirror) Holds(ctx context.Context, path, digest string) (bool, error) {
	listing, err := m.Listed(ctx, path)
	if err != nil || listing.Lacks(ref.KeepTag(digest)) {
		return false, err
	}
	if listing != nil && !m.Recheck {
		return true, nil
	}
	named, err := m.Resolve(ctx, path, ref.KeepTag(digest))
	return named == digest, err
}

// Put stores a manifest under its lasting tag, after below has stored what it names.
// Neither happens if the mirror holds it already.
func (m *Mirror) Put(ctx context.Context, path string, manifest *oci.Manifest, below func() error) error {
	at := place{path, manifest.Digest}
	return m.manifests.Run(ctx, at, func() error {
		held, err := m.Holds(ctx, path, manifest.Digest)
		if err != nil || held && !m.Recheck {
			return err
		}
		if err := below(); err != nil || held {
			return err
		}
		if err := m.Client.PutManifest(ctx, m.Repo(path).Tagged(ref.KeepTag(manifest.Digest)), manifest); err != nil {
			return err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.written[at] = true
		return nil
	})
}

// Wrote says whether this run stored the manifest.
func (m *Mirror) Wrote(path, digest string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written[place{path, digest}]
}

// Tag gives a stored manifest another tag. moving says that the tag exists.
func (m *Mirror) Tag(ctx context.Context, path, tag string, manifest *oci.Manifest, moving bool) error {
	err := m.Client.PutManifest(ctx, m.Repo(path).Tagged(tag), manifest)
	if err != nil && moving && ctx.Err() == nil {
		return fault.Advise(fmt.Errorf("cannot move the tag %s: %w", m.Repo(path).Tagged(tag), err),
			"if the registry's tags are immutable, exempt the catalog's tag and lock-*, and *.sig while a key is rotated")
	}
	return err
}
