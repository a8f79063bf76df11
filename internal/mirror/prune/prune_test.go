package prune_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror/prune"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const inMirror = pipelinetest.Repository + "/quay.io/tools/debug"

// withExtras publishes once for each tag, with that as its one extra image.
func withExtras(t *testing.T, tags ...string) *pipelinetest.Env {
	t.Parallel()
	e := pipelinetest.New(t, sandbox.Operator{Package: "app", Version: "1.0.0"})
	for n, tag := range tags {
		e.Upstream.PutImage("quay.io/tools/debug:"+tag, tag)
		e.Config.Images.Extra, e.Config.Network.Retries = []string{"quay.io/tools/debug:" + tag}, n+1
		e.Publish()
	}
	return e
}

func list(t *testing.T, e *pipelinetest.Env, keep int) *prune.Result {
	t.Helper()
	result, err := prune.Run(t.Context(), prune.Options{Store: e.Store(), Keep: keep, OtherCatalogs: []string{}, Started: e.Now(), StaleAfter: time.Hour, Reading: &progress.Meter{}})
	expect.NoError(t, err)
	return result
}

func images(r *prune.Result) (tags []string) {
	for _, m := range r.Manifests {
		if m.Kind == prune.Image {
			tags = append(tags, strings.Join(m.Tags, ","))
		}
	}
	return slices.Sorted(slices.Values(tags))
}

func TestPublicationsWithTheSameContentDoNotCrowdOutTheLastDifferentOne(t *testing.T) {
	e := withExtras(t, "a", "b", "b", "c", "c", "c")
	for keep, want := range map[int][]int{1: {6}, 2: {3, 5, 6}, 3: {1, 3, 4, 5, 6}} {
		expect.Equal(t, list(t, e, keep).Kept, want)
	}
	r := list(t, e, 2)
	expect.Equal(t, images(r), []string{"a"})
	expect.EqualFor(t, "the order", slices.Compact(model.Convert(r.Manifests, func(m prune.Manifest) prune.Kind { return m.Kind })), []prune.Kind{prune.Lock, prune.Image})
}

func TestChildOfSomeoneElsesIndexIsKept(t *testing.T) {
	e := withExtras(t, "a", "b", "c")
	child, err := e.Mirror.Manifest(t.Context(), pipelinetest.Parse(t, inMirror+":a"))
	expect.NoError(t, err)
	e.Mirror.Put(inMirror+":mine", oci.Index(types.OCIImageIndex, []oci.Descriptor{child.Descriptor()}))
	expect.Equal(t, images(list(t, e, 1)), []string{"b"})
}

func TestTagThatThePolicyWithholdsKeepsItsRepositoryUnlessALockNamesIt(t *testing.T) {
	e := withExtras(t, "a", "b")
	e.Mirror.Fail(pipelinetest.Resolve, inMirror+":a", store.ErrPolicy)
	expect.EqualFor(t, "images", len(images(list(t, e, 1))), 1)
	e.Mirror.PutImage(inMirror + ":mine")
	e.Mirror.Fail(pipelinetest.Resolve, inMirror+":mine", store.ErrPolicy)
	expect.Equal(t, images(list(t, e, 1)), nil)
}

func TestRecordCannotLeadOutsideTheMirror(t *testing.T) {
	e := withExtras(t, "a")
	forged := runs.Run{Catalog: "catalog:latest", Images: []string{"../other@sha256:" + strings.Repeat("0", 64)}, Builds: []string{"a/../../other", "x?y"}}
	expect.NoError(t, runs.Record(t.Context(), e.Store().Mirror, forged))
	list(t, e, 1)
	for _, call := range e.Mirror.Calls() {
		if strings.Contains(call.Name, "..") || strings.Contains(call.Name, "?") {
			t.Errorf("%v was requested", call)
		}
	}
}
