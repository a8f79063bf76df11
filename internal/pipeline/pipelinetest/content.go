package pipelinetest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// The methods in this file are the test's own access to a Store. They are not recorded, and no fault applies to them.

// Parse parses a reference that is known to be valid.
func Parse(t *testing.T, name string) ref.Image {
	t.Helper()
	image, err := ref.Parse(name)
	expect.NoError(t, err)
	return image
}

// Put stores a manifest with its blobs.
func (s *Store) Put(name string, manifest *oci.Manifest, blobs ...[]byte) *oci.Manifest {
	s.t.Helper()
	image := Parse(s.t, name)
	for _, blob := range blobs {
		expect.NoError(s.t, s.repo(image).PutBlob(s.t.Context(), image, oci.Describe("", blob), bytes.NewReader(blob), ""))
	}
	expect.NoError(s.t, s.repo(image).PutManifest(s.t.Context(), image, manifest))
	return manifest
}

// PutImage stores an image whose layers have the given bytes. With none, its one layer holds its name.
func (s *Store) PutImage(name string, layers ...string) *oci.Manifest {
	s.t.Helper()
	if len(layers) == 0 {
		layers = []string{name}
	}
	var described []oci.Layer
	var blobs [][]byte
	for _, text := range layers {
		layer := oci.Describe(types.OCIUncompressedLayer, []byte(text))
		described = append(described, oci.Layer{Descriptor: layer, DiffID: layer.Digest})
		blobs = append(blobs, []byte(text))
	}
	manifest, configBlob := oci.FamilyOf(types.OCIManifestSchema1).Image(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{}, described)
	return s.Put(name, manifest, append(blobs, configBlob)...)
}

// PutIndex stores an index with a Linux image for each architecture.
func (s *Store) PutIndex(name string, architectures ...string) *oci.Manifest {
	s.t.Helper()
	var children []oci.Descriptor
	for _, architecture := range architectures {
		child := s.PutImage(name + "-" + architecture).Descriptor()
		child.Platform = &v1.Platform{OS: "linux", Architecture: architecture}
		children = append(children, child)
	}
	return s.Put(name, oci.Index(types.OCIImageIndex, children))
}

// PutFile stores a download.
func (s *Store) PutFile(url string, content []byte) {
	s.t.Helper()
	expect.NoError(s.t, s.repo(ref.Image{}).PutFile(s.t.Context(), url, content, ""))
}

// Digest is what name resolves to, or "".
func (s *Store) Digest(name string) string {
	s.t.Helper()
	image := Parse(s.t, name)
	digest, err := s.repo(image).Resolve(s.t.Context(), image)
	if !errors.Is(err, store.ErrNotFound) {
		expect.NoError(s.t, err)
	}
	return digest
}

// Remove deletes the manifest that name resolves to, with all its tags.
func (s *Store) Remove(name string) {
	s.t.Helper()
	expect.NoError(s.t, s.Delete(s.t.Context(), Parse(s.t, name).At(s.Digest(name))))
}

// Unpack returns the files of an image.
func (s *Store) Unpack(name string) sandbox.Files {
	s.t.Helper()
	ctx, image := s.t.Context(), Parse(s.t, name)
	manifest, err := s.repo(image).Manifest(ctx, image)
	expect.NoError(s.t, err)
	content, err := bundle.Read(ctx, manifest, func(blob oci.Descriptor) (io.ReadCloser, error) { return s.repo(image).Blob(ctx, image, blob), nil })
	expect.NoError(s.t, err)
	files := sandbox.Files{}
	for path, data := range content.Files {
		files[path] = string(data)
	}
	return files
}
