package layout_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ggcr "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/oci/store/storetest"
)

var app = ref.Image{Host: "quay.io", Path: "team/app", Tag: "v1"}

func open(t *testing.T, dir string) *layout.Layout {
	t.Helper()
	l, err := layout.Open(dir)
	expect.NoError(t, err)
	return l
}

func blobFile(dir, digest string) string {
	return filepath.Join(dir, "blobs", "sha256", ref.Hex(digest))
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Store {
		dir := filepath.Join(t.TempDir(), "new")
		l := open(t, dir)
		return storetest.Store{
			Target: l, Root: ref.Prefix{Host: "mirror.example.com:5000", Path: "olm"},
			Reopen: func() store.Source {
				expect.NoError(t, l.Flush())
				return open(t, dir)
			},
			Overwrite: func(digest string, data []byte) { expect.NoError(t, os.WriteFile(blobFile(dir, digest), data, 0o644)) },
			AddFile: func(url string, data []byte) {
				expect.NoError(t, l.PutFile(t.Context(), url, data, ""))
			},
		}
	})
}

func TestLayoutsAreSharedWithGoContainerregistry(t *testing.T) {
	index, err := random.Index(100, 2, 2)
	expect.NoError(t, err)
	theirs, err := ggcr.Write(t.TempDir(), index) // it lists the two images, with no names
	expect.NoError(t, err)
	children, err := index.IndexManifest()
	expect.NoError(t, err)

	from, dir := open(t, string(theirs)), t.TempDir()
	to := open(t, dir)
	manifest, err := from.Manifest(t.Context(), app.At(children.Manifests[0].Digest.String()))
	expect.NoError(t, err)
	for _, blob := range manifest.Blobs() {
		content := from.Blob(t.Context(), app, blob)
		expect.NoError(t, errors.Join(to.PutBlob(t.Context(), app, blob, content, ""), content.Close()))
	}
	expect.NoError(t, to.PutManifest(t.Context(), app, manifest))
	expect.NoError(t, errors.Join(to.Flush(), from.Flush()))

	for path, want := range map[string]int{dir: 1, string(theirs): 2} {
		written, err := ggcr.ImageIndexFromPath(path)
		expect.NoError(t, err)
		expect.NoError(t, validate.Index(written))
		listed, err := written.IndexManifest()
		expect.NoError(t, err)
		if len(listed.Manifests) != want {
			t.Errorf("%d entries, want %d", len(listed.Manifests), want)
		}
		if name := listed.Manifests[0].Annotations["org.opencontainers.image.ref.name"]; path == dir && name != "quay.io/team/app:v1" {
			t.Errorf("the image is named %q", name)
		}
	}
}

func TestOpenWritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	_, err := open(t, dir).Manifest(t.Context(), app)
	if _, statErr := os.Stat(dir); !errors.Is(err, store.ErrNotFound) || statErr == nil {
		t.Errorf("got %v, and Stat gave %v", err, statErr)
	}
}

func TestNothingOutsideTheDirectoryIsRead(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	manifest := oci.Artifact("")
	expect.NoError(t, os.WriteFile(outside, manifest.Raw, 0o644))
	dir := t.TempDir()
	expect.NoError(t, os.MkdirAll(filepath.Dir(blobFile(dir, manifest.Digest)), 0o755))
	expect.NoError(t, os.Symlink(outside, blobFile(dir, manifest.Digest)))
	index := `{"manifests": [{"digest": "sha256:../../../outside", "annotations": {"org.opencontainers.image.ref.name": "quay.io/team/app:v1"}}]}`
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "index.json"), []byte(index), 0o644))

	l := open(t, dir)
	if _, err := l.Manifest(t.Context(), app.At(manifest.Digest)); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("a manifest behind a link: %v", err)
	}
	if _, err := store.BlobBytes(t.Context(), l, app, manifest.Descriptor(), 1<<20); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("a blob behind a link: %v", err)
	}
	if _, err := l.Manifest(t.Context(), app); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a path in place of a digest: %v", err)
	}
}

func TestMalformedIndexIsNamed(t *testing.T) {
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "index.json"), []byte(`{"manifests": [`), 0o644))
	if _, err := layout.Open(dir); !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), "index.json is malformed") {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedBlobIsCorrupt(t *testing.T) {
	dir, data := t.TempDir(), []byte("a layer")
	l, blob := open(t, dir), oci.Describe("", data)
	expect.NoError(t, l.PutBlob(t.Context(), app, blob, bytes.NewReader(data), ""))
	expect.NoError(t, os.Truncate(blobFile(dir, blob.Digest), 3))
	if _, err := store.BlobBytes(t.Context(), l, app, blob, 100); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
