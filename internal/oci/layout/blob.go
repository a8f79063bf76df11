package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// maxInBlobs keeps BlobsDir within FAT32's limit, which is 10,922 names of a digest's length.
const maxInBlobs = 10_000

func blobPath(digest string) string { return path.Join(BlobsDir, path.Base(ref.Hex(digest))) }

func partsPath(digest string) string {
	name := path.Base(blobPath(digest))
	return path.Join(PartsDir, fmt.Sprintf("%.2s", name), name)
}

// Locate is the name of a blob in the directory.
func (l *Layout) Locate(digest string) string {
	if _, err := l.dir.Parts(partsPath(digest)); err == nil {
		return partsPath(digest)
	}
	return blobPath(digest)
}

// place is the name for a new blob.
func (l *Layout) place(blob oci.Descriptor) string {
	if limit := l.dir.PartSize; limit > 0 && (blob.Size > limit || l.inBlobs.Add(1) > maxInBlobs) {
		return partsPath(blob.Digest)
	}
	return blobPath(blob.Digest)
}

func (l *Layout) openBlob(digest string) (io.ReadSeekCloser, error) {
	file, err := l.dir.Open(l.Locate(digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Advise(l.notFound("the blob "+digest), copyAgain)
	}
	return file, err
}

// StatBlob implements store.Source.
func (l *Layout) StatBlob(_ context.Context, _ ref.Image, digest string) error {
	file, err := l.openBlob(digest)
	if err != nil {
		return err
	}
	return file.Close()
}

// IsIntact says whether a blob is there, within the limit on the size of files, and matches its digest.
// A crash can leave a file of the right size with other bytes.
func (l *Layout) IsIntact(ctx context.Context, digest string) bool {
	name := l.Locate(digest)
	parts, err := l.dir.Parts(name)
	blob := oci.Descriptor{Digest: digest}
	for _, part := range parts {
		blob.Size += part.Size
	}
	if err != nil || !slices.Equal(parts, l.dir.PartsFor(name, blob.Size)) || blob.Size == 0 && digest != ref.Digest(nil) {
		return false
	}
	if _, known := l.intact.Load(digest); known {
		return true
	}
	content := l.Blob(ctx, ref.Image{}, blob)
	defer content.Close()
	if _, err := io.Copy(io.Discard, content); err != nil {
		return false
	}
	l.intact.Store(digest, true)
	return true
}

// Blob implements store.Source.
func (l *Layout) Blob(ctx context.Context, _ ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	return store.Checked(&lazyFile{ctx: ctx, layout: l, digest: blob.Digest}, blob, l.dir.Path, copyAgain)
}

// lazyFile opens a blob at its first Read.
type lazyFile struct {
	ctx    context.Context
	layout *Layout
	digest string

	file io.ReadSeekCloser
}

func (f *lazyFile) Read(p []byte) (n int, err error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	if f.file == nil {
		f.file, err = f.layout.openBlob(f.digest)
		if err != nil {
			return 0, err
		}
	}
	return f.file.Read(p)
}

// Seek only ever goes back to what has been read.
func (f *lazyFile) Seek(offset int64, whence int) (int64, error) {
	if f.file == nil {
		return 0, nil
	}
	return f.file.Seek(offset, whence)
}

func (f *lazyFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

// PutBlob implements store.Target. Repositories share all blobs, so it needs no mount hint.
func (l *Layout) PutBlob(ctx context.Context, _ ref.Image, blob oci.Descriptor, content io.ReadSeeker, _ string) error {
	if l.IsIntact(ctx, blob.Digest) {
		return nil
	}
	if err := l.dir.Remove(partsPath(blob.Digest)); err != nil { // Locate would prefer it
		return err
	}
	name, checked := l.place(blob), store.Checked(nopCloser{content}, blob, "the source", "check the source of the blob")
	err := store.RetryCorrupt(ctx, func() error {
		if _, err := checked.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return l.dir.Write(name, func(w io.Writer) error {
			_, err := io.Copy(w, checked)
			return err
		})
	})
	if err == nil {
		l.intact.Store(blob.Digest, true)
	}
	return err
}

// PutBytes stores a blob from memory.
func (l *Layout) PutBytes(ctx context.Context, data []byte) error {
	return l.PutBlob(ctx, ref.Image{}, oci.Describe("", data), bytes.NewReader(data), "")
}

const encodingAnnotation = "recatalog.io/content-encoding"

// fileImage names the artifact that holds a download. It hashes the URL, which may hold a secret.
func fileImage(url string) ref.Image {
	return ref.Image{Host: "files.invalid", Path: "downloads", Tag: ref.Hex(ref.Digest([]byte(url)))}
}

// PutFile stores a download, for File to return.
func (l *Layout) PutFile(ctx context.Context, url string, content []byte, encoding string) error {
	if err := errors.Join(l.PutBytes(ctx, content), l.PutBytes(ctx, []byte(oci.ArtifactConfig))); err != nil {
		return err
	}
	blob := oci.Describe("application/octet-stream", content)
	blob.Annotations = map[string]string{encodingAnnotation: encoding}
	return l.PutManifest(ctx, fileImage(url), oci.Artifact("", blob))
}

// File implements store.Source.
func (l *Layout) File(ctx context.Context, url string) (store.File, error) {
	manifest, err := l.Manifest(ctx, fileImage(url))
	if errors.Is(err, store.ErrNotFound) || err == nil && len(manifest.Layers) != 1 {
		err = l.notFound("the file")
	}
	if err != nil {
		return store.File{}, err
	}
	return store.File{ReadCloser: l.Blob(ctx, ref.Image{}, manifest.Layers[0]), Encoding: manifest.Layers[0].Annotations[encodingAnnotation]}, nil
}
