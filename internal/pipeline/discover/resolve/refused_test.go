package resolve_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestQuarantinedImageStopsOnlyItsPackage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		onMissing config.OnMissing
		op        pipelinetest.Op
		name      string
		class     error
	}{
		{config.Hold, pipelinetest.Manifest, operator, store.ErrWithheld},
		{config.Skip, pipelinetest.Manifest, operator, store.ErrPolicy},
		{config.Hold, pipelinetest.Manifest, "quay.io/etcd/bundle", store.ErrWithheld},
		{config.Skip, pipelinetest.Blob, "quay.io/etcd/bundle", store.ErrWithheld},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd, redis)
			e.Config.OnMissing = c.onMissing
			e.Upstream.Fail(c.op, c.name, c.class)

			result := mustRun(t, e)

			expect.EqualFor(t, "bundles", bundleNames(result), []string{"redis.v2.0.0"})
			failed := slices.DeleteFunc(result.Pending, func(read model.Pending) bool { return read.Unusable != "" })
			expect.EqualFor(t, "pending reads", len(failed), 1)
		})
	}
}

func TestNotFoundIsPendingOnlyIfACacheSaidSo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err     error
		pending int
	}{
		"upstream": {store.ErrNotFound, 0},
		"a cache":  {store.Classify(store.ErrNotFound, store.ErrUnconfirmed), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0", Env: map[string]string{"OPERAND": operand}})
			e.Upstream.Fail(pipelinetest.Manifest, operand, c.err)

			expect.EqualFor(t, "pending reads", len(mustRun(t, e).Pending), c.pending)
		})
	}
}
