package original_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/original"
)

// putImage stores an image in dir, whose layers have the given bytes.
func putImage(t *testing.T, dir string, layers ...string) *oci.Manifest {
	t.Helper()
	var described []oci.Layer
	for _, text := range layers {
		described = append(described, oci.Layer{Descriptor: oci.Describe(types.OCIUncompressedLayer, []byte(text))})
	}
	manifest, config := oci.FamilyOf(types.OCIManifestSchema1).Image(v1.Platform{}, v1.Config{}, described)
	for _, text := range slices.Compact(append([]string{string(manifest.Raw), string(config)}, layers...)) {
		expect.NoError(t, blobdir.New(dir).Put(strings.NewReader(text)))
	}
	return manifest
}

func pack(t *testing.T, layers ...string) (*oci.Manifest, []byte) {
	t.Helper()
	dir := t.TempDir()
	manifest := putImage(t, dir, layers...)
	packed, err := original.Pack(blobdir.New(dir), manifest.Digest)
	expect.NoError(t, err)
	return manifest, packed
}

// headers is an archive of entries with no content.
func headers(t *testing.T, entries ...tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range entries {
		expect.NoError(t, archive.WriteHeader(&header))
	}
	return out.Bytes()
}

func TestImageSurvivesPacking(t *testing.T) {
	for name, layers := range map[string][]string{
		"two layers":      {"manifests", "metadata"},
		"the most layers": slices.Repeat([]string{"layer"}, oci.MaxLayers),
	} {
		t.Run(name, func(t *testing.T) {
			manifest, packed := pack(t, layers...)
			dir := t.TempDir()

			expect.NoError(t, original.Unpack(t.Context(), bytes.NewReader(packed), blobdir.New(dir)))

			again, err := original.Pack(blobdir.New(dir), manifest.Digest) // it checks each blob's digest
			expect.NoError(t, err)
			if !bytes.Equal(again, packed) {
				t.Error("the same image is packed to other bytes")
			}
			for _, blob := range append(manifest.Blobs(), manifest.Descriptor()) {
				if !blobdir.New(dir).Has(blob) {
					t.Errorf("%s is missing", blob.Digest)
				}
			}
		})
	}
}

func TestDamagedBlobIsNotPacked(t *testing.T) {
	dir := t.TempDir()
	manifest := putImage(t, dir, "layer")
	expect.NoError(t, os.WriteFile(filepath.Join(dir, ref.Hex(manifest.Layers[0].Digest)), []byte("other"), 0o644))

	_, err := original.Pack(blobdir.New(dir), manifest.Digest)

	if err == nil || !strings.Contains(err.Error(), "do not match its digest") {
		t.Errorf("got %v", err)
	}
}

func TestBadArchiveIsInvalid(t *testing.T) {
	_, packed := pack(t, "layer")
	for name, c := range map[string]struct {
		packed []byte
		cause  string
	}{
		"not an archive":   {bytes.Repeat([]byte("text"), 200), "corrupt"},
		"cut in a blob":    {packed[:520], "corrupt"},
		"a path outside":   {headers(t, tar.Header{Name: "../outside"}), "escapes its root"},
		"too large":        {headers(t, tar.Header{Name: "large", Size: 2*bundle.MaxBytes + 1}), "the original bundle unpacks to more than"},
		"too many entries": {headers(t, slices.Repeat([]tar.Header{{Name: "empty"}}, oci.MaxLayers+3)...), "the original bundle holds more than"},
	} {
		err := original.Unpack(t.Context(), bytes.NewReader(c.packed), blobdir.New(t.TempDir()))
		if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEntryIsStoredByItsContentNotItsName(t *testing.T) {
	dir := t.TempDir()
	packed := headers(t, tar.Header{Name: "blobs/sha256/" + ref.Hex(ref.Digest([]byte("layer")))}, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"})

	expect.NoError(t, original.Unpack(t.Context(), bytes.NewReader(packed), blobdir.New(dir)))

	files, err := os.ReadDir(dir)
	expect.NoError(t, err)
	if len(files) != 1 || files[0].Name() != ref.Hex(ref.Digest(nil)) || !files[0].Type().IsRegular() {
		t.Errorf("got %v", files)
	}
}

func TestUnpackStopsWithItsContext(t *testing.T) {
	_, packed := pack(t, "layer")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	err := original.Unpack(ctx, bytes.NewReader(packed), blobdir.New(t.TempDir()))

	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
