package pending_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
)

const (
	operator = "quay.io/etcd/operator:v1"
	crdsURL  = "https://example.com/crds.tgz"
)

func TestFailedReadIsPendingUntilItSucceeds(t *testing.T) {
	t.Parallel()
	upstream, image := pipelinetest.NewStore(t), pipelinetest.Parse(t, operator)
	layer := upstream.PutImage(operator).Layers[0]
	upstream.PutFile(crdsURL, []byte("crds"))
	ctx, tracked := t.Context(), pending.Track(upstream)
	readAll := func(content io.ReadCloser) error {
		defer content.Close()
		_, err := io.ReadAll(content)
		return err
	}
	for _, c := range []struct {
		op   pipelinetest.Op
		read func() error
		want model.Pending
		name string
	}{
		{pipelinetest.Resolve, func() error {
			_, err := tracked.Resolve(ctx, image)
			return err
		}, model.Pending{Image: image}, operator},
		{pipelinetest.Manifest, func() error {
			_, err := tracked.Manifest(ctx, image)
			return err
		}, model.Pending{Image: image}, operator},
		{pipelinetest.Blob, func() error { return readAll(tracked.Blob(ctx, image, layer)) },
			model.Pending{Image: image.At(""), Blob: model.Blob{Digest: layer.Digest, Size: layer.Size}}, "a layer of quay.io/etcd/operator"},
		{pipelinetest.File, func() error {
			file, err := tracked.File(ctx, crdsURL)
			if err != nil {
				return err
			}
			return readAll(file)
		}, model.Pending{URL: crdsURL}, crdsURL},
	} {
		want := []model.Pending{c.want}
		for _, cause := range []error{store.ErrForbidden, fmt.Errorf("the connection was dropped: %w", io.EOF)} {
			upstream.Fail(c.op, "", cause)
			err := fmt.Errorf("wrapped: %w", c.read())
			expect.ErrorIs(t, err, cause)
			expect.EqualFor(t, fmt.Sprint(c.op, " after ", cause), pending.Of(err), want)
			if c.op != pipelinetest.Resolve { // it is tried again as a read of the manifest
				expect.EqualFor(t, fmt.Sprint(c.op, " available after ", cause), pending.Available(ctx, upstream, want), nil)
			}
		}
		upstream.Fail(c.op, "", nil)
		expect.NoError(t, c.read())
		expect.EqualFor(t, fmt.Sprint(c.op, " available"), pending.Available(ctx, upstream, want), []string{c.name})
	}
}

func TestOtherErrorsNameNoRead(t *testing.T) {
	t.Parallel()
	expect.EqualFor(t, "no error", pending.Of(nil), nil)
	expect.EqualFor(t, "an untracked error", pending.Of(store.ErrNotFound), nil)
}

func TestAvailableAsksOnceForEachAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	const signed, empty = crdsURL + "?token=secret", "https://example.com/empty"
	upstream := pipelinetest.NewStore(t)
	upstream.PutImage(operator)
	upstream.PutFile(signed, []byte("crds"))
	upstream.PutFile(empty, nil)
	image := pipelinetest.Parse(t, operator)
	reads := []model.Pending{{Image: image}, {URL: signed}, {URL: empty}, {URL: "https://example.com/gone"}, {Image: image.Tagged("gone")}}

	got := pending.Available(t.Context(), upstream, reads)

	expect.EqualFor(t, "available", got, []string{crdsURL, empty, operator})
	expect.EqualFor(t, "requests", len(upstream.Calls()), len(reads))
}

func TestSortedListsEachReadOnce(t *testing.T) {
	t.Parallel()
	image := pipelinetest.Parse(t, operator)
	file, manifest, blob := model.Pending{URL: crdsURL}, model.Pending{Image: image}, model.Pending{Image: image, Blob: model.Blob{Digest: "sha256:layer"}}

	got := pending.Sorted([]model.Pending{blob, manifest, file, blob, file})

	expect.EqualFor(t, "reads", got, []model.Pending{file, manifest, blob})
}
