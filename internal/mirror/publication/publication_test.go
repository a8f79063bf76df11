package publication_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/publication/publicationtest"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/signature"
)

// verifier answers with a function.
type verifier func(signature.Subject) ([]string, error)

func (v verifier) Verify(_ context.Context, s signature.Subject) ([]string, error) { return v(s) }
func (v verifier) Fingerprints() []string                                          { return nil }

// catalog stands in for the catalog's image, which only ReadConfigs looks into.
var catalog = oci.Index(types.OCIImageIndex, nil)

func locked(catalogDigest string) *model.Publication {
	return &model.Publication{Serial: model.Serial{Number: 1, Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}, ConfigHash: "hash",
		Catalog: model.Catalog{Destination: ref.Image{Host: "mirror.example.com", Path: "olm/catalog", Tag: "latest"}, Path: "catalog", Digest: catalogDigest}}
}

// publish tags the catalog and its lock.
func publish(t *testing.T, s publication.Store, pub *model.Publication) *oci.Manifest {
	t.Helper()
	artifact, err := s.PushLock(t.Context(), pub)
	expect.NoError(t, err)
	expect.NoError(t, s.Mirror.Tag(t.Context(), "catalog", s.LockTag(catalog.Digest), artifact, false))
	expect.NoError(t, s.Mirror.Tag(t.Context(), "catalog", "latest", catalog, false))
	return artifact
}

func TestLockIsFoundFromTheCatalogsTag(t *testing.T) {
	s := publicationtest.NewStore(t, t.TempDir())
	artifact := publish(t, s, locked(catalog.Digest))
	s.Verifier = verifier(func(subject signature.Subject) ([]string, error) {
		expect.Equal(t, subject, signature.Subject{Path: "catalog", Digest: artifact.Digest,
			Claims: signature.Claims{Type: "lock", Destination: "mirror.example.com/olm/catalog:latest", Catalog: catalog.Digest}})
		return []string{"key"}, nil
	})
	got, err := s.Current(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, got, &publication.Locked{Publication: locked(catalog.Digest), LockDigest: artifact.Digest, Tag: "latest", Signers: []string{"key"}})
}

func TestPushingALockPublishesNothing(t *testing.T) {
	s := publicationtest.NewStore(t, t.TempDir())
	_, err := s.PushLock(t.Context(), locked(catalog.Digest))
	expect.NoError(t, err)
	digest, err := s.LockDigest(t.Context(), catalog.Digest)
	expect.NoError(t, err)
	expect.Equal(t, digest, "")
	_, err = s.Current(t.Context())
	if !errors.Is(err, publication.ErrNone) {
		t.Errorf("got %v", err)
	}
}

func TestLockTagIsLegalAndDiffersForEachCatalogTag(t *testing.T) {
	s := publicationtest.NewStore(t, t.TempDir())
	expect.Equal(t, s.LockTag(catalog.Digest), "lock-latest-"+ref.Hex(catalog.Digest))
	seen := map[string]bool{}
	for _, length := range []int{1, 58, 59, 128} {
		s.Config.Destination.Catalog = "catalog:" + strings.Repeat("v", length)
		tag := s.LockTag(catalog.Digest)
		if len(tag) > 128 || seen[tag] || !ref.IsReservedTag(tag) {
			t.Errorf("a tag of %d characters gives %s", length, tag)
		}
		seen[tag] = true
	}
}

func TestOnlyABadLockSuggestsAReset(t *testing.T) {
	failing := func(err error) func(*testing.T, *publication.Store) {
		return func(_ *testing.T, s *publication.Store) {
			s.Verifier = verifier(func(signature.Subject) ([]string, error) { return nil, err })
		}
	}
	for name, c := range map[string]struct {
		change func(*testing.T, *publication.Store)
		cause  string
		class  error
		reset  bool
	}{
		"unsigned":    {failing(signature.ErrUnsigned), "does not verify", signature.ErrUnsigned, true},
		"mirror down": {failing(store.ErrUnavailable), "reading the lock of mirror.example.com/olm/catalog:latest", store.ErrUnavailable, false},
		"another tool's catalog": {func(t *testing.T, s *publication.Store) {
			expect.NoError(t, s.Mirror.Tag(t.Context(), "catalog", "latest", oci.Artifact("other"), true))
		}, "has no lock file", nil, true},
		"another catalog's lock": {func(t *testing.T, s *publication.Store) { publish(t, *s, locked("sha256:other")) }, "belongs to another catalog", oci.ErrInvalid, true},
		"an image as the lock": {func(t *testing.T, s *publication.Store) {
			expect.NoError(t, s.Mirror.Tag(t.Context(), "catalog", s.LockTag(catalog.Digest), catalog, true))
		}, "not a lock file", oci.ErrInvalid, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := publicationtest.NewStore(t, t.TempDir())
			publish(t, s, locked(catalog.Digest))
			c.change(t, &s)
			_, err := s.Current(t.Context())
			if err == nil || !strings.Contains(err.Error(), c.cause) || c.class != nil && !errors.Is(err, c.class) || errors.Is(err, publication.ErrNone) {
				t.Fatalf("got %v", err)
			}
			expect.Equal(t, strings.Contains(fault.Of(err)[0].Next, "--reset-lock"), c.reset)
		})
	}
}

func TestReadConfigsDownloadsNoBaseLayer(t *testing.T) {
	s, base := publicationtest.NewStore(t, t.TempDir()), catalogimage.DataOnly()
	opm := oci.Layer{Descriptor: oci.Describe(types.OCILayer, []byte("opm")), DiffID: ref.Digest([]byte("opm"))}
	var data bytes.Buffer
	configs, err := base.WriteConfigs(&data, fstest.MapFS{"app/catalog.json": {Data: []byte("{}")}})
	expect.NoError(t, err)
	root, images := base.Build(opm, configs)
	expect.NoError(t, s.Mirror.PutImage(t.Context(), "catalog", root, []byte("opm"), data.Bytes(), images[0].Config))
	pub, blobs, dir := locked(root.Digest), blobdir.New(t.TempDir()), t.TempDir()
	pub.Catalog.BaseLayers = []string{opm.Digest}
	expect.NoError(t, s.ReadConfigs(t.Context(), pub, blobs, dir))
	got, err := os.ReadFile(filepath.Join(dir, "app", "catalog.json"))
	expect.NoError(t, err)
	expect.Equal(t, string(got), "{}")
	expect.Equal(t, blobs.Has(opm.Descriptor), false)
}
