// Package pending remembers which read from upstream failed, so that an idle run can try just that read again.
package pending

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

type markedError struct {
	error
	pending []model.Pending
}

func (e *markedError) Unwrap() error { return e.error }

// Mark attaches to err, unless that is nil, the requests that failed.
func Mark(err error, pending ...model.Pending) error {
	if err == nil {
		return nil
	}
	return &markedError{err, pending} // a pointer, since net/http compares a body's errors
}

// Of returns the requests that err was marked with.
func Of(err error) []model.Pending {
	if marked, ok := errors.AsType[*markedError](err); ok {
		return marked.pending
	}
	return nil
}

// IsRefused says whether a registry itself answered that it lacks this one thing, or will not serve it.
// A blocked CDN or a locked account does not count, since it would make every package look broken.
func IsRefused(err error) bool {
	classes := []error{store.ErrNotFound, store.ErrWithheld, store.ErrPolicy}
	return len(Of(err)) > 0 && slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) })
}

// Track returns a source whose errors say, to Of, which read failed.
func Track(source store.Source) store.Source { return tracked{source} }

type tracked struct{ store.Source }

func (t tracked) Resolve(ctx context.Context, image ref.Image) (string, error) {
	digest, err := t.Source.Resolve(ctx, image)
	return digest, Mark(err, model.Pending{Image: image})
}

func (t tracked) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	manifest, err := t.Source.Manifest(ctx, image)
	return manifest, Mark(err, model.Pending{Image: image})
}

func (t tracked) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	return trackedBlob{t.Source.Blob(ctx, repo, blob), model.Pending{Image: repo.At(""), Blob: model.Blob{Digest: blob.Digest, Size: blob.Size}}}
}

func (t tracked) File(ctx context.Context, url string) (store.File, error) {
	file, err := t.Source.File(ctx, url)
	if err == nil {
		file.ReadCloser = trackedFile{file.ReadCloser, model.Pending{URL: url}}
	}
	return file, Mark(err, model.Pending{URL: url})
}

type trackedBlob struct {
	io.ReadSeekCloser
	read model.Pending
}

func (t trackedBlob) Read(p []byte) (int, error) {
	return trackedFile{t.ReadSeekCloser, t.read}.Read(p)
}

type trackedFile struct {
	io.ReadCloser
	read model.Pending
}

func (t trackedFile) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if err == io.EOF { // an error that wraps it is a dropped connection
		return n, err
	}
	return n, Mark(err, t.read)
}

// Sorted orders reads, and lists each once.
func Sorted(reads []model.Pending) []model.Pending {
	return slices.Compact(slices.SortedFunc(slices.Values(reads), func(a, b model.Pending) int {
		return cmp.Or(cmp.Compare(a.Image.String(), b.Image.String()), cmp.Compare(a.Blob.Digest, b.Blob.Digest), cmp.Compare(a.URL, b.URL))
	}))
}

// Available tries each read, and names those that now succeed. Of a blob or a file it reads one byte.
func Available(ctx context.Context, upstream store.Source, reads []model.Pending) (names []string) {
	var mu sync.Mutex
	parallel.Each(ctx, 16, reads, func(read model.Pending) {
		if name, err := try(ctx, upstream, read); err == nil {
			mu.Lock()
			defer mu.Unlock()
			names = append(names, name)
		}
	})
	slices.Sort(names)
	return names
}

func try(ctx context.Context, upstream store.Source, read model.Pending) (name string, err error) {
	var content io.ReadCloser
	switch {
	case read.URL != "":
		name = artifact.Redact(read.URL)
		content, err = upstream.File(ctx, read.URL)
		if err != nil {
			return name, err
		}
	case read.Blob.Digest != "":
		name = "a layer of " + read.Image.Name()
		content = upstream.Blob(ctx, read.Image, oci.Descriptor{Digest: read.Blob.Digest, Size: read.Blob.Size})
	default:
		_, err = upstream.Manifest(ctx, read.Image)
		return read.Image.String(), err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(content, 1)) // it may be empty
	return name, err
}
