// Package storetest is the conformance suite that every store.Target must pass.
package storetest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Store is an empty store under test, with ways to reach behind it.
type Store struct {
	store.Target
	Root ref.Prefix // its repositories are below it

	// ListsAnyRepository says that it gives no tags, and no error, for a repository that does not exist.
	ListsAnyRepository bool

	// Reopen returns the store as another process would see it.
	Reopen func() store.Source
	// Overwrite replaces a stored blob's or manifest's bytes, as a failing disk would.
	Overwrite func(digest string, data []byte)
	// AddFile makes a download available at an https URL.
	AddFile func(url string, data []byte)
}

// Run runs each test on a store of its own.
func Run(t *testing.T, open func(*testing.T) Store) {
	for name, test := range map[string]func(suite){
		"an empty store says not found":        suite.empty,
		"manifests keep their bytes":           suite.manifests,
		"a manifest needs its blobs":           suite.incompleteManifest,
		"tags are listed and move":             suite.tags,
		"concurrent writes all last":           suite.concurrentWrites,
		"a corrupt manifest is refused":        suite.corruptManifest,
		"referrers are listed":                 suite.referrers,
		"delete stays in its repository":       suite.delete,
		"blobs are lazy and seek back":         suite.blobs,
		"a corrupt blob is never read in full": suite.corruptBlob,
		"wrong bytes are not stored":           suite.wrongBytes,
		"a failing source's error is returned": suite.failingSource,
		"a corrupt source is read again":       suite.corruptSource,
		"a mount hint spares the content":      suite.mount,
		"a wrong mount hint does no harm":      suite.wrongMountHint,
		"a cancelled context stops a read":     suite.cancel,
		"files are read by URL":                suite.files,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			test(suite{Store: s, t: t, a: s.Root.Join("quay.io/team/a"), b: s.Root.Join("b")})
		})
	}
}

type suite struct {
	Store
	t    *testing.T
	a, b ref.Image // two repositories
}

func (s suite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s suite) is(what string, err, class error) {
	s.t.Helper()
	if !errors.Is(err, class) {
		s.t.Errorf("%s: got %v, want %v", what, err, class)
	}
}

func (s suite) putBlob(repo ref.Image, data []byte) oci.Descriptor {
	s.t.Helper()
	blob := oci.Describe(types.OCILayer, data)
	s.must(s.PutBlob(s.t.Context(), repo, blob, bytes.NewReader(data), ""))
	return blob
}

// image stores the blobs of a one-layer image, and returns its manifest.
func (s suite) image(repo ref.Image, layer string) *oci.Manifest {
	s.t.Helper()
	s.putBlob(repo, []byte(oci.ArtifactConfig))
	return oci.Artifact("", s.putBlob(repo, []byte(layer)))
}

func (s suite) putImage(name ref.Image, layer string) *oci.Manifest {
	s.t.Helper()
	manifest := s.image(name, layer)
	s.must(s.PutManifest(s.t.Context(), name, manifest))
	return manifest
}

// has checks that a name gives the manifest, byte for byte.
func (s suite) has(from store.Source, name ref.Image, want *oci.Manifest) {
	s.t.Helper()
	digest, err := from.Resolve(s.t.Context(), name)
	s.must(err)
	got, err := from.Manifest(s.t.Context(), name)
	s.must(err)
	if digest != want.Digest || !bytes.Equal(got.Raw, want.Raw) {
		s.t.Errorf("%s is %s, %s; want %s, %s", name, digest, got.Raw, want.Digest, want.Raw)
	}
}

func (s suite) lacks(from store.Source, name ref.Image) {
	s.t.Helper()
	_, err := from.Resolve(s.t.Context(), name)
	s.is("resolving "+name.String(), err, store.ErrNotFound)
	_, err = from.Manifest(s.t.Context(), name)
	s.is("reading "+name.String(), err, store.ErrNotFound)
}
