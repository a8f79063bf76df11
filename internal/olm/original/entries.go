package original

import (
	"archive/tar"
	"bytes"
	"context"
	"io"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// PackEntries makes a layer with a package's entries as catalog.json.
func PackEntries(entries io.Reader, size int64) ([]byte, error) {
	var layer bytes.Buffer
	writer := oci.NewLayerWriter(&layer)
	if err := writer.File("catalog.json", size, entries); err != nil {
		return nil, err
	}
	_, err := writer.Close()
	return layer.Bytes(), err
}

// Manifest is a package's artifact of originals: its packed entries, and then its packed bundles.
func Manifest(entries []byte, bundles ...oci.Descriptor) *oci.Manifest {
	layers := []oci.Descriptor{oci.Describe(types.OCILayer, entries)}
	for _, blob := range bundles {
		layers = append(layers, oci.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: blob.Digest, Size: blob.Size})
	}
	return oci.PortableArtifact("originals", nil, layers...)
}

// ReadEntries returns the entries in an artifact of originals.
func ReadEntries(ctx context.Context, from store.Source, artifact ref.Image) (entries []byte, err error) {
	manifest, err := from.Manifest(ctx, artifact)
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) == 0 {
		return nil, oci.Invalid(oci.ReportUpstream, "%s holds no catalog entries", artifact)
	}
	err = store.ReadBlob(ctx, from, artifact, manifest.Layers[0], func(r io.Reader) error {
		return oci.Walk(ctx, r, &oci.Limits{Bytes: 2 << 30, Entries: 8}, func(_ *tar.Header, content io.Reader) (err error) {
			entries, err = io.ReadAll(content)
			return err
		})
	})
	return entries, err
}
