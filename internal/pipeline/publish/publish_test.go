package publish_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/signature"
)

const (
	operator         = "quay.io/etcd/operator:v1.0.0"
	operatorInMirror = pipelinetest.Repository + "/" + operator
)

var (
	etcd  = sandbox.Operator{Package: "etcd", Version: "1.0.0"}
	redis = sandbox.Operator{Package: "redis", Version: "2.0.0"}
)

func manifestsPut(e *pipelinetest.Env) []string {
	return model.Convert(e.Mirror.Calls(pipelinetest.PutManifest), func(call pipelinetest.Call) string { return call.Name })
}

func outputs(t *testing.T, e *pipelinetest.Env) sandbox.Files {
	return sandbox.ReadFiles(t, os.DirFS(e.Workspace.Path(workspace.Publish)))
}

func TestMovesTheCatalogsTagLastAndThenMarksTheLock(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Publish()
	rebuilt := e.Upstream.PutImage(operator, "rebuilt upstream").Digest
	e.Refresh = true
	discovered, pub := e.ThroughSign()
	e.Mirror.ClearCalls()

	summary, err := e.PublishStage().Run(t.Context(), discovered, pub)
	expect.NoError(t, err)

	lockTag := pipelinetest.Repository + "/catalog:lock-latest-" + ref.Hex(pub.Catalog.Digest)
	publishedTag := pipelinetest.Repository + "/catalog:published-latest-" + ref.Hex(e.Mirror.Digest(lockTag))
	written := manifestsPut(e)
	expect.Contains(t, written[0], "/runs:reserve-", ref.Hex(e.Mirror.Digest(lockTag)))
	expect.EqualFor(t, "tags written", written[1:], []string{operatorInMirror, lockTag, pipelinetest.CatalogTag, publishedTag, strings.Replace(written[0], "reserve-", "done-", 1)})
	expect.EqualFor(t, "the image's tag", e.Mirror.Digest(operatorInMirror), rebuilt)
	current, err := e.Store().Current(t.Context())
	expect.NoError(t, err)
	expect.EqualFor(t, "the published catalog", current.Catalog.Digest, pub.Catalog.Digest)
	expect.Contains(t, summary, "Published a new catalog.")
}

func TestPublishesNothingUnlessAllIsPresentAndSigned(t *testing.T) {
	t.Parallel()
	remove := func(pick func(*model.Publication) string) func(*pipelinetest.Env, *model.Publication) {
		return func(e *pipelinetest.Env, pub *model.Publication) {
			e.Mirror.Remove(pipelinetest.Repository + "/" + pick(pub))
		}
	}
	unsign := func(path, claimed string) func(*pipelinetest.Env, *model.Publication) {
		return func(e *pipelinetest.Env, _ *model.Publication) {
			e.Keys.RemoveSignatures(func(s signature.Subject) bool { return s.Path == path && s.Claims.Type == claimed })
		}
	}
	const missing, unsigned = "is missing from the mirror", "is unsigned"
	for _, c := range []struct {
		name   string
		damage func(*pipelinetest.Env, *model.Publication)
		want   []string
	}{
		{"missing image", remove(func(pub *model.Publication) string { return pub.Images[0].Key() }), []string{missing, "/operator@", "etcd.v1.0.0"}},
		{"missing platform", remove(func(pub *model.Publication) string { return pub.Images[0].Path + "@" + pub.Images[0].Children[0] }), []string{missing, "/operator@"}},
		{"missing bundle", remove(func(pub *model.Publication) string { return pub.Packages[0].Bundles[0].Image().Key() }), []string{missing, "/bundles/etcd@"}},
		{"missing catalog", remove(func(pub *model.Publication) string { return pub.Catalog.Image().Key() }), []string{missing, "/catalog@"}},
		{"unsigned image", unsign("quay.io/etcd/operator", ""), []string{unsigned, "/operator@", "etcd.v1.0.0"}},
		{"unsigned catalog", unsign("catalog", ""), []string{unsigned, "/catalog@"}},
		{"unsigned lock", unsign("catalog", "lock"), []string{unsigned, "the lock"}},
		{"lock's tag refused", func(e *pipelinetest.Env, _ *model.Publication) {
			e.Mirror.Fail(pipelinetest.PutManifest, pipelinetest.Repository+"/catalog:lock-", store.ErrForbidden)
		}, []string{"forbidden"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd)
			e.Upstream.PutIndex(operator, "amd64")
			discovered, pub := e.ThroughSign()
			c.damage(e, pub)

			_, err := e.PublishStage().Run(t.Context(), discovered, pub)

			expect.Contains(t, pipelinetest.OneFailure(t, err).String(), c.want...)
			expect.EqualFor(t, "the catalog's tag", e.Mirror.Digest(pipelinetest.CatalogTag), "")
			expect.EqualFor(t, "outputs", len(outputs(t, e)), 0)
		})
	}
}

func TestNoticesWhatTheMirrorLostOfAnEarlierRun(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*pipelinetest.Env, *model.Bundle){
		"bundle": func(e *pipelinetest.Env, b *model.Bundle) {
			e.Mirror.Remove(pipelinetest.Repository + "/" + b.Image().Key())
		},
		"image's own tag": func(e *pipelinetest.Env, b *model.Bundle) {
			image := b.References[0]
			e.Mirror.Remove(operatorInMirror)
			e.Mirror.PutImage(pipelinetest.Repository+"/"+image.Path+":"+ref.KeepTag(image.Digest), operator) // the same image
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd)
			published := e.Publish()
			e.Add(redis)
			discovered, pub := e.ThroughSign()
			lose(e, published.Packages[0].Bundles[0])

			_, err := e.PublishStage().Run(t.Context(), discovered, pub)

			failure := pipelinetest.OneFailure(t, err)
			expect.EqualFor(t, "bundles", failure.Bundles, []string{"etcd.v1.0.0"})
			expect.Contains(t, failure.Next, "run again from discover, which repairs what the mirror has lost")
			expect.EqualFor(t, "the catalog's tag", e.Mirror.Digest(pipelinetest.CatalogTag), published.Catalog.Digest)
		})
	}
}

func TestLeavesATagThatAnotherRunMoved(t *testing.T) {
	t.Parallel()
	for _, changed := range []bool{true, false} {
		t.Run(fmt.Sprint("changed ", changed), func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd)
			e.Publish()
			if changed {
				e.Add(redis)
			}
			discovered, pub := e.ThroughSign()
			e.Mirror.PutImage(pipelinetest.CatalogTag)
			e.Mirror.ClearCalls()

			_, err := e.PublishStage().Run(t.Context(), discovered, pub)

			expect.Contains(t, pipelinetest.OneFailure(t, err).Cause, "another run has published "+pipelinetest.CatalogTag)
			expect.EqualFor(t, "writes", e.Mirror.Writes(), nil)
		})
	}
}

func TestLateRerunDoesNotRollTheLockBack(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	discovered, pub := e.ThroughSign()
	e.Config.Network.Retries++ // another lock for the same catalog
	later := e.Publish()
	expect.EqualFor(t, "the later catalog", later.Catalog.Digest, pub.Catalog.Digest)

	_, err := e.PublishStage().Run(t.Context(), discovered, pub)

	expect.Contains(t, pipelinetest.OneFailure(t, err).Cause, "this run's work was not published")
	expect.EqualFor(t, "writes", e.Mirror.Writes(), nil)
}

func TestNeedsNoSignatureWhenSigningIsDisabled(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Config.Sign.Disabled = true
	discovered, pub := e.ThroughRewrite()

	_, err := e.PublishStage().Run(t.Context(), discovered, pub)
	expect.NoError(t, err)

	expect.EqualFor(t, "the catalog's tag", e.Mirror.Digest(pipelinetest.CatalogTag), pub.Catalog.Digest)
}

func TestUnchangedRunWritesTheOutputsAndNothingElse(t *testing.T) {
	t.Parallel()
	const pullAs = "inner.example.com/olm"
	e := pipelinetest.New(t, etcd)
	e.Config.Destination.PullAs = pullAs
	e.Publish()
	first := outputs(t, e)
	e.Workspace.Dir = t.TempDir()
	discovered, pub := e.ThroughSign()

	summary, err := e.PublishStage().Run(t.Context(), discovered, pub)
	expect.NoError(t, err)

	expect.Contains(t, summary, "The catalog has not changed.")
	expect.EqualFor(t, "writes", e.Mirror.Writes(), nil)
	second := outputs(t, e)
	second["result.json"] = first["result.json"] // it holds the summary
	expect.EqualFor(t, "outputs", second, first)
	expect.Contains(t, first["report.json"], pub.Catalog.Digest)
	expect.EqualFor(t, "images.txt", strings.Fields(first["images.txt"]), []string{
		pullAs + "/bundles/etcd@" + pub.Packages[0].Bundles[0].Digest,
		pullAs + "/catalog@" + pub.Catalog.Digest,
		pullAs + "/" + operator + "@" + e.Upstream.Digest(operator),
	})
}

func TestDroppedPackageLosesItsSubscription(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd, redis)
	subscriptions := func() []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(outputs(t, e))), func(name string) bool { return !strings.HasPrefix(name, "subscriptions/") })
	}
	e.Publish()
	expect.EqualFor(t, "before", subscriptions(), []string{"subscriptions/etcd.yaml", "subscriptions/redis.yaml"})
	e.Config.Packages = []config.Package{{Name: "etcd"}}

	e.Publish()

	expect.EqualFor(t, "after", subscriptions(), []string{"subscriptions/etcd.yaml"})
}
