package rewrite_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operand  = "ghcr.io/etcd/operand:v1"
	operator = "quay.io/etcd/operator:v1.0.0"
)

var (
	etcd  = sandbox.Operator{Package: "etcd", Version: "1.0.0", Related: []string{operand}}
	redis = sandbox.Operator{Package: "redis", Version: "2.0.0"}
)

func newEnv(t *testing.T) *pipelinetest.Env {
	e := pipelinetest.New(t, etcd)
	e.Upstream.PutImage(operand)
	return e
}

func inMirror(image model.Image) string { return pipelinetest.Repository + "/" + image.Key() }

func TestBundleAndCatalogNameTheMirrorAsTheClusterDoes(t *testing.T) {
	t.Parallel()
	const pullAs = "inner.example.com/olm/"
	e := newEnv(t)
	e.Config.Destination.PullAs = "inner.example.com/olm"
	discovered := e.Discover()
	stage := e.RewriteStage()
	var pushed []model.Image
	stage.OnPushed = func(image model.Image) { pushed = append(pushed, image) }

	pub, err := stage.Run(t.Context(), discovered)
	expect.NoError(t, err)

	b := pub.Packages[0].Bundles[0]
	expect.EqualFor(t, "announced bundles", pushed, []model.Image{{Path: "bundles/etcd", Digest: b.Digest}})
	expect.EqualFor(t, "changes", pub.Changes, model.Changes{Added: []model.BundleID{{Package: "etcd", Bundle: "etcd.v1.0.0"}}})
	files := e.Mirror.Unpack(inMirror(b.Image()))
	configs := e.Mirror.Unpack(inMirror(pub.Catalog.Image()))["configs/"+catalogimage.PackageFile("etcd")]
	expect.Contains(t, configs, `"`+pullAs+"bundles/etcd@"+b.Digest+`"`)
	for _, text := range []string{files.CSV(), configs} {
		expect.Contains(t, text, pullAs+operator+"@"+e.Upstream.Digest(operator), pullAs+operand+"@"+e.Upstream.Digest(operand))
		for _, host := range []string{"quay.io", "ghcr.io"} {
			expect.EqualFor(t, "uses of "+host+" outside the mirror", strings.Count(text, host)-strings.Count(text, pullAs+host), 0)
		}
	}
	expect.EqualFor(t, "manifests pushed", e.Mirror.Calls(pipelinetest.PutManifest), []pipelinetest.Call{ // under no tag that a cluster follows
		{Op: pipelinetest.PutManifest, Name: pipelinetest.Repository + "/bundles/etcd:" + ref.KeepTag(b.Digest)},
		{Op: pipelinetest.PutManifest, Name: pipelinetest.Repository + "/bundles/etcd:" + ref.KeepTag(pub.Packages[0].Originals)},
		{Op: pipelinetest.PutManifest, Name: pipelinetest.Repository + "/catalog:" + ref.KeepTag(pub.Catalog.Digest)}})
}

func TestLeavesThePlanAsItIs(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.Config.Images.Extra = []string{operand}
	e.Config.Cluster.PullSecret = "mirror-credentials"
	e.Config.Packages = []config.Package{{Name: "etcd", Recipe: config.Recipe{Env: map[string]string{"LOG_LEVEL": "debug"}}}}
	discovered := e.Discover()
	before, err := json.MarshalIndent(discovered, "", " ")
	expect.NoError(t, err)

	_, err = e.RewriteStage().Run(t.Context(), discovered)
	expect.NoError(t, err)

	after, err := json.MarshalIndent(discovered, "", " ")
	expect.NoError(t, err)
	expect.EqualFor(t, "plan", string(after), string(before))
}

func TestSameInputGivesTheSameDigestsInAnotherMirror(t *testing.T) {
	t.Parallel()
	first, second := newEnv(t), newEnv(t)
	first.Add(redis)
	second.Add(redis)
	second.Config.Network.Concurrency = 1

	_, want := first.ThroughRewrite()
	_, got := second.ThroughRewrite()

	expect.EqualFor(t, "publication", got, want)
}

func TestUnchangedPlanTouchesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	published := e.Publish()
	discovered := e.Discover()
	e.Mirror.ClearCalls()

	pub, err := e.RewriteStage().Run(t.Context(), discovered)
	expect.NoError(t, err)

	expect.EqualFor(t, "catalog", pub.Catalog.Digest, published.Catalog.Digest)
	expect.EqualFor(t, "calls", e.Mirror.Calls(), nil)
}

func TestBuildsOnlyTheNewBundle(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	published := e.Publish()
	e.Add(redis)
	discovered := e.Discover()
	stage := e.RewriteStage()
	var pushed []string
	stage.OnPushed = func(image model.Image) { pushed = append(pushed, image.Path) }

	pub, err := stage.Run(t.Context(), discovered)
	expect.NoError(t, err)

	expect.EqualFor(t, "bundles built", pushed, []string{"bundles/redis"})
	expect.EqualFor(t, "changes", pub.Changes, model.Changes{Previous: published.Catalog.Digest, Added: []model.BundleID{{Package: "redis", Bundle: "redis.v2.0.0"}}})
}

func TestSameCatalogKeepsItsChangesAndSoItsLock(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	published := e.Publish()
	e.Refresh = true

	_, pub := e.ThroughRewrite()

	expect.EqualFor(t, "publication", pub, published)
}

func TestFailedBundleIsNamedAndNoCatalogIsPushed(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.Add(redis)
	discovered := e.Discover()
	e.Mirror.Fail(pipelinetest.PutBlob, pipelinetest.Repository+"/bundles/etcd@", store.ErrCreateRepository)

	_, err := e.RewriteStage().Run(t.Context(), discovered)

	failure := pipelinetest.OneFailure(t, err)
	expect.EqualFor(t, "image", failure.Image, "quay.io/etcd/bundle:v1.0.0")
	expect.EqualFor(t, "bundles", failure.Bundles, []string{"etcd.v1.0.0"})
	expect.ErrorIs(t, err, store.ErrCreateRepository)
	pushed := model.Convert(e.Mirror.Calls(pipelinetest.PutManifest), func(call pipelinetest.Call) string { return pipelinetest.Parse(t, call.Name).Name() })
	expect.EqualFor(t, "repositories pushed to", slices.Compact(pushed), []string{pipelinetest.Repository + "/bundles/redis"})
}

func TestLostCatalogFileAsksForDiscover(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	discovered := e.Discover()
	expect.NoError(t, os.Remove(e.Workspace.PackagePath("etcd")))

	_, err := e.RewriteStage().Run(t.Context(), discovered)

	expect.ErrorIs(t, err, os.ErrNotExist)
	expect.Contains(t, err.Error(), "(in etcd)", "discover again")
}
