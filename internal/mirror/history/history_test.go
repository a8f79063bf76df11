package history_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/verify"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/signature"
)

func add(e *pipelinetest.Env, n int) {
	e.Add(sandbox.Operator{Package: fmt.Sprint("app", n), Version: "1.0.0"})
}

func list(t *testing.T, e *pipelinetest.Env) []history.Publication {
	t.Helper()
	h, err := history.Read(t.Context(), e.Store())
	expect.NoError(t, err)
	listing, err := h.List(t.Context())
	expect.NoError(t, err)
	return listing.Publications
}

func TestListsWhatWasPublishedAndNothingElse(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	var want []string
	for n, fails := range []string{"", "published-", "latest", "", "latest"} {
		add(e, n)
		tag := pipelinetest.Repository + "/catalog:" + fails
		plan, pub := e.ThroughSign()
		if fails != "" {
			e.Mirror.Fail(pipelinetest.PutManifest, tag, store.ErrForbidden)
		}
		if _, err := e.PublishStage().Run(t.Context(), plan, pub); err == nil {
			want = append(want, fmt.Sprint(len(want)+1, pub.Catalog.Digest))
		}
		e.Mirror.Fail(pipelinetest.PutManifest, tag, nil)
	}
	expect.EqualFor(t, "runs that published", len(want), 3)
	expect.Equal(t, model.Convert(list(t, e), func(p history.Publication) string { return fmt.Sprint(p.Number, p.Digest) }), want)
}

func options(t *testing.T, e *pipelinetest.Env, publication string) history.Options {
	return history.Options{Verify: verify.Options{Store: e.Store(), Meter: &progress.Meter{}, Scratch: t.TempDir()}, Publication: publication, Started: e.Now()}
}

func TestLockThatDoesNotVerifyIsListedAsSuchAndNeverMovedTo(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	for n := range 2 {
		add(e, n)
		e.Publish()
	}
	first := list(t, e)[0]
	e.Keys.RemoveSignatures(func(s signature.Subject) bool { return s.Digest == first.Lock })
	expect.Contains(t, list(t, e)[0].Problem, "does not verify")
	_, err := history.Rollback(t.Context(), options(t, e, ""))
	expect.ErrorIs(t, err, signature.ErrUnsigned)
	_, err = history.Promote(t.Context(), options(t, e, first.Digest), "prod")
	expect.ErrorIs(t, err, signature.ErrUnsigned)
	expect.Equal(t, e.Mirror.Writes(), nil)
}

// racing publishes when it is first asked for a signature of an image, which is after the tag was read.
type racing struct {
	signature.Verifier
	once func()
}

func (r racing) Verify(ctx context.Context, s signature.Subject) ([]string, error) {
	if s.Claims.Type == "" {
		r.once()
	}
	return r.Verifier.Verify(ctx, s)
}

func TestRollbackGivesWayToARunThatPublishesMeanwhile(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	for n := range 2 {
		add(e, n)
		e.Publish()
	}
	add(e, 2)
	plan, pub := e.ThroughSign()
	o := options(t, e, "")
	var publishErr error
	o.Verify.Store.Verifier = racing{e.Keys, sync.OnceFunc(func() { _, publishErr = e.PublishStage().Run(t.Context(), plan, pub) })}
	_, err := history.Rollback(t.Context(), o)
	expect.NoError(t, publishErr)
	expect.ErrorIs(t, err, mirror.ErrMovedMeanwhile)
	expect.Equal(t, e.Mirror.Digest(pipelinetest.CatalogTag), pub.Catalog.Digest)
}
