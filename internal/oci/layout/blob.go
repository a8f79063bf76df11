package layout

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

func blobPath(digest string) string { return path.Join(blobsDir, path.Base(ref.Hex(digest))) }

func (l *Layout) openBlob(digest string) (*os.File, error) {
	file, err := l.open(blobPath(digest))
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

// Blob implements store.Source.
func (l *Layout) Blob(ctx context.Context, _ ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	return store.Checked(&lazyFile{ctx: ctx, layout: l, digest: blob.Digest}, blob, l.dir, copyAgain)
}

// lazyFile opens a blob at its first Read.
type lazyFile struct {
	ctx    context.Context
	layout *Layout
	digest string

	file   *os.File
	offset int64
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
	n, err = f.file.ReadAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

// Seek is only ever called with io.SeekStart.
func (f *lazyFile) Seek(offset int64, _ int) (int64, error) {
	f.offset = offset
	return offset, nil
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
	if l.blobs.Has(blob) {
		return nil
	}
	checked := store.Checked(nopCloser{content}, blob, "the source", "check the source of the blob")
	return store.RetryCorrupt(ctx, func() error {
		if _, err := checked.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return l.blobs.Put(checked)
	})
}

const encodingAnnotation = "recatalog.io/content-encoding"

// fileImage names the artifact that holds a download. It hashes the URL, which may hold a secret.
func fileImage(url string) ref.Image {
	return ref.Image{Host: "files.invalid", Path: "downloads", Tag: ref.Hex(ref.Digest([]byte(url)))}
}

// PutFile stores a download, for File to return.
func (l *Layout) PutFile(ctx context.Context, url string, content io.Reader, encoding string) error {
	blob, err := l.blobs.Write(func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if err := errors.Join(err, l.blobs.Put(bytes.NewReader([]byte(oci.ArtifactConfig)))); err != nil {
		return err
	}
	blob.MediaType, blob.Annotations = "application/octet-stream", map[string]string{encodingAnnotation: encoding}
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
