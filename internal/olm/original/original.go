// Package original keeps a bundle's upstream image as one blob, and a package's upstream entries as another,
// so that both can be rewritten again with no upstream.
package original

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
)

// tarOverhead is the most that an entry's header and padding take, and what ends an archive.
const tarOverhead = 1024

// Pack returns a tar archive of the image's manifest, config and layers, each named after its digest.
// As an image of its own it would cost more requests, and not every registry takes every image.
func Pack(blobs *blobdir.Dir, digest string) ([]byte, error) {
	manifest, err := blobs.Manifest(digest)
	if err != nil {
		return nil, err
	}
	parts, size := append(manifest.Blobs(), manifest.Descriptor()), int64(tarOverhead)
	for _, blob := range parts {
		size += blob.Size + tarOverhead
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	archive := tar.NewWriter(out)
	for _, blob := range parts {
		if err := add(archive, blobs, blob); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return out.Bytes(), err
}

func add(archive *tar.Writer, blobs *blobdir.Dir, blob oci.Descriptor) error {
	content, err := blobs.Open(blob.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(&tar.Header{Name: "blobs/sha256/" + ref.Hex(blob.Digest), Mode: 0o644, Size: blob.Size}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, content, blob.Size)
	return err
}

// Unpack stores the blobs that Pack packed.
func Unpack(ctx context.Context, packed io.Reader, into *blobdir.Dir) error {
	limits := oci.Limits{Bytes: 2 * bundle.MaxBytes, Entries: oci.MaxLayers + 2}
	err := oci.Walk(ctx, packed, new(limits), func(_ *tar.Header, content io.Reader) error { return into.Put(content) })
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return oci.ArchiveError(err)
	}
	return limits.Explain("the original bundle", err)
}
