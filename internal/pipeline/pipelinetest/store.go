package pipelinetest

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Op is a method of store.Target.
type Op string

// The methods that a Store records.
const (
	Resolve     Op = "Resolve"
	Manifest    Op = "Manifest"
	Tags        Op = "Tags"
	StatBlob    Op = "StatBlob"
	Blob        Op = "Blob"
	File        Op = "File"
	PutBlob     Op = "PutBlob"
	PutManifest Op = "PutManifest"
)

// Call is one call to a Store. Name is the image, the repository at a blob's digest, or the URL.
type Call struct {
	Op   Op
	Name string
}

// Store is a store.Target that records its calls, and fails on demand.
// Each repository is an OCI layout of its own, so that they share no blobs, as in a registry.
type Store struct {
	t   *testing.T
	dir string

	mu     sync.Mutex
	repos  map[string]*layout.Layout
	calls  []Call
	faults map[Call]error
}

var _ store.Target = (*Store)(nil)

// NewStore makes an empty Store.
func NewStore(t *testing.T) *Store {
	return &Store{t: t, dir: t.TempDir(), repos: map[string]*layout.Layout{}, faults: map[Call]error{}}
}

// Fail makes op return err for every name that starts with prefix. A nil err ends that.
func (s *Store) Fail(op Op, prefix string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[Call{op, prefix}] = err
}

// Calls lists, in order, the calls since ClearCalls: those of the given methods, or all.
func (s *Store) Calls(ops ...Op) (calls []Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.calls {
		if len(ops) == 0 || slices.Contains(ops, call.Op) {
			calls = append(calls, call)
		}
	}
	return calls
}

// Writes lists the calls that change the store.
func (s *Store) Writes() []Call { return s.Calls(PutBlob, PutManifest) }

// ClearCalls forgets the calls so far.
func (s *Store) ClearCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

func (s *Store) record(op Op, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, Call{op, name})
	for call, err := range s.faults {
		if err != nil && call.Op == op && strings.HasPrefix(name, call.Name) {
			return err
		}
	}
	return nil
}

// repo is the image's repository. The zero image's holds the downloads.
func (s *Store) repo(image ref.Image) *layout.Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repos[image.Name()] == nil {
		opened, err := layout.Open(filepath.Join(s.dir, fmt.Sprint(len(s.repos))))
		if err != nil {
			s.t.Errorf("opening a layout for %s: %v", image.Name(), err)
		}
		s.repos[image.Name()] = opened
	}
	return s.repos[image.Name()]
}

// Resolve implements store.Source.
func (s *Store) Resolve(ctx context.Context, image ref.Image) (string, error) {
	if err := s.record(Resolve, image.String()); err != nil {
		return "", err
	}
	return s.repo(image).Resolve(ctx, image)
}

// Manifest implements store.Source.
func (s *Store) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	if err := s.record(Manifest, image.String()); err != nil {
		return nil, err
	}
	return s.repo(image).Manifest(ctx, image)
}

// Tags implements store.Source.
func (s *Store) Tags(ctx context.Context, repo ref.Image) ([]string, error) {
	if err := s.record(Tags, repo.Name()); err != nil {
		return nil, err
	}
	return s.repo(repo).Tags(ctx, repo)
}

// Referrers implements store.Source.
func (s *Store) Referrers(ctx context.Context, image ref.Image) ([]oci.Descriptor, error) {
	return s.repo(image).Referrers(ctx, image)
}

// StatBlob implements store.Source.
func (s *Store) StatBlob(ctx context.Context, repo ref.Image, digest string) error {
	if err := s.record(StatBlob, repo.At(digest).String()); err != nil {
		return err
	}
	return s.repo(repo).StatBlob(ctx, repo, digest)
}

// Blob implements store.Source.
func (s *Store) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	content := s.repo(repo).Blob(ctx, repo, blob)
	if err := s.record(Blob, repo.At(blob.Digest).String()); err != nil {
		return failedBlob{content, err}
	}
	return content
}

type failedBlob struct {
	io.ReadSeekCloser
	err error
}

func (f failedBlob) Read([]byte) (int, error) { return 0, f.err }

// File implements store.Source.
func (s *Store) File(ctx context.Context, url string) (store.File, error) {
	if err := s.record(File, url); err != nil {
		return store.File{}, err
	}
	return s.repo(ref.Image{}).File(ctx, url)
}

// PutBlob implements store.Target.
func (s *Store) PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	if err := s.record(PutBlob, repo.At(blob.Digest).String()); err != nil {
		return err
	}
	return s.repo(repo).PutBlob(ctx, repo, blob, content, mountFrom)
}

// PutManifest implements store.Target.
func (s *Store) PutManifest(ctx context.Context, image ref.Image, manifest *oci.Manifest) error {
	if err := s.record(PutManifest, image.String()); err != nil {
		return err
	}
	return s.repo(image).PutManifest(ctx, image, manifest)
}

// Delete implements store.Target.
func (s *Store) Delete(ctx context.Context, image ref.Image) error {
	return s.repo(image).Delete(ctx, image)
}
