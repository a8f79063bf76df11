// Package pending remembers which request failed, so that an idle run can try just that one again.
package pending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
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

// MarkRefused marks err with the manifest that the mirror refused, if that is what it says.
func MarkRefused(err error, path string, manifest *oci.Manifest) error {
	if !errors.Is(err, store.ErrRefused) {
		return err
	}
	return Mark(err, model.Pending{Path: path, Manifest: string(manifest.Raw)})
}

// IsPermanent says whether a registry itself lacks this one thing, will not serve or take it, or has a corrupt blob.
// A blocked CDN or a locked account does not count, since it would make every package look broken.
func IsPermanent(err error) bool {
	classes := []error{store.ErrNotFound, store.ErrWithheld, store.ErrPolicy, store.ErrRefused}
	return slices.ContainsFunc(Of(err), func(failed model.Pending) bool {
		return failed.Blob.Digest != "" && errors.Is(err, store.ErrCorrupt) ||
			slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) })
	})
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

func (t tracked) Tags(ctx context.Context, repo ref.Image) ([]string, error) {
	tags, err := t.Source.Tags(ctx, repo)
	return tags, Mark(err, model.Pending{Image: repo.At(""), Tags: true})
}

// Referrers asks to be tried again as a look at the signatures, whose state cannot be "unread".
func (t tracked) Referrers(ctx context.Context, image ref.Image) ([]oci.Descriptor, error) {
	referrers, err := t.Source.Referrers(ctx, image)
	return referrers, Mark(err, model.Pending{Image: image, Signatures: "unread"})
}

func (t tracked) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	content := t.Source.Blob(ctx, repo, blob)
	return struct {
		io.ReadCloser
		io.Seeker
	}{&trackedReader{content, model.Pending{Image: repo.At(""), Blob: model.Blob{Digest: blob.Digest, Size: blob.Size}}}, content}
}

func (t tracked) File(ctx context.Context, url string) (store.File, error) {
	file, err := t.Source.File(ctx, url)
	if err == nil {
		file.ReadCloser = &trackedReader{file.ReadCloser, model.Pending{URL: url}}
	}
	return file, Mark(err, model.Pending{URL: url})
}

type trackedReader struct {
	io.ReadCloser
	read model.Pending
}

func (t *trackedReader) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if err == io.EOF { // an error that wraps it is a dropped connection
		return n, err
	}
	t.read.Whole = t.read.Whole || n > 0 || errors.Is(err, store.ErrCorrupt)
	return n, Mark(err, t.read)
}

// Sorted orders requests, and lists each once.
func Sorted(requests []model.Pending) []model.Pending {
	return slices.Compact(slices.SortedFunc(slices.Values(requests), func(a, b model.Pending) int {
		return cmp.Or(cmp.Compare(a.Image.String(), b.Image.String()), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	}))
}
