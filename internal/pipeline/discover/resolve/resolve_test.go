package resolve_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operand  = "ghcr.io/etcd/operand:v1"
	crdsURL  = "https://example.com/etcd/crds.tar.gz"
	operator = "quay.io/etcd/operator:v1.0.0"
)

var (
	etcd  = sandbox.Operator{Package: "etcd", Version: "1.0.0"}
	redis = sandbox.Operator{Package: "redis", Version: "2.0.0"}
	// etcdNext needs operand, which is upstream only if the test puts it there.
	etcdNext = sandbox.Operator{Package: "etcd", Version: "1.1.0", Replaces: "1.0.0", Related: []string{operand}}
)

// options has no Previous and no Stored.
func options(t *testing.T, e *pipelinetest.Env) resolve.Options {
	return resolve.Options{Config: e.Config, Upstream: e.Upstream, Blobs: blobdir.New(t.TempDir()), Scratch: t.TempDir(), Meter: &progress.Meter{}}
}

func run(t *testing.T, e *pipelinetest.Env) (*resolve.Result, error) {
	return resolve.Run(t.Context(), options(t, e), "sha256:source")
}

func mustRun(t *testing.T, e *pipelinetest.Env) *resolve.Result {
	t.Helper()
	result, err := run(t, e)
	expect.NoError(t, err)
	return result
}

func bundleNames(result *resolve.Result) (names []string) {
	for _, pkg := range result.Packages {
		for _, b := range pkg.Bundles {
			names = append(names, b.Name)
		}
	}
	return names
}

func TestResolvesToDigestsWithNoDestination(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	index := e.Upstream.PutIndex(operator, "amd64", "arm64")
	e.Config.Destination = config.Destination{}
	o := options(t, e)
	var announced []*resolve.Image
	o.OnResolved = func(images []*resolve.Image) { announced = images }

	result, err := resolve.Run(t.Context(), o, "sha256:source")
	expect.NoError(t, err)

	expect.EqualFor(t, "source digest", result.Source.Digest, "sha256:source")
	expect.EqualFor(t, "bundles", bundleNames(result), []string{"etcd.v1.0.0"})
	b := result.Packages[0].Bundles[0]
	expect.EqualFor(t, "bundle digest", b.SourceDigest, e.Upstream.Digest("quay.io/etcd/bundle:v1.0.0"))
	got := b.References[0]
	expect.EqualFor(t, "references", b.References, []model.Reference{{Source: pipelinetest.Parse(t, operator), Kind: model.Declared,
		Upstream: pipelinetest.Parse(t, operator+"@"+index.Digest), Tag: "v1.0.0", Digest: index.Digest, Uses: got.Uses}})
	children := slices.Sorted(slices.Values([]string{index.Manifests[0].Digest, index.Manifests[1].Digest}))
	expect.EqualFor(t, "image", result.Images[0].Image, model.Image{Digest: index.Digest, Children: children})
	expect.EqualFor(t, "announced images", announced, result.Images)
	for _, digest := range append(children, index.Digest, b.SourceDigest) {
		_, err := o.Blobs.Manifest(digest)
		expect.NoError(t, err)
	}
	for _, call := range e.Upstream.Calls(pipelinetest.Blob) {
		expect.Contains(t, call.Name, "quay.io/etcd/bundle@") // the images' layers are left to copy
	}
}

func TestDestinationDoesNotShapeTheResult(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd, etcdNext, sandbox.Operator{Package: "redis", Version: "2.0.0", Env: map[string]string{"CRDS_URL": crdsURL}})
	e.Upstream.PutImage(operand)
	e.Upstream.PutFile(crdsURL, sandbox.Files{"crd.yaml": "kind: CustomResourceDefinition"}.Tarball(t))
	e.Config.Images.Extra = []string{operand}
	first := mustRun(t, e)
	e.Config.Destination = config.Destination{Repository: "other.example.com/a", Catalog: "index:v2", PullAs: "inner.example.com/b", MaxDepth: 2}
	e.Config.Files.BaseURL = "http://files.example.com"
	e.Config.Cluster = config.Cluster{Name: "other", Namespace: "other", Domain: "other.local", PullSecret: "secret"}
	e.Config.Sign = config.Sign{Disabled: true}

	second := mustRun(t, e)

	expect.EqualFor(t, "the caller's config", e.Config.Destination.Repository, "other.example.com/a")
	expect.EqualFor(t, "files", len(second.Files), 1)
	first.Catalog, second.Catalog = nil, nil // they differ in their scratch directories
	expect.EqualFor(t, "result", second, first)
	pub := model.Publication{Packages: second.Packages, Extra: second.Extra}
	for _, b := range pub.Bundles() {
		expect.EqualFor(t, "path of "+b.Name, b.Path, "")
	}
	for reference := range pub.References() {
		expect.EqualFor(t, "path of "+reference.Source.String(), reference.Path, "")
	}
	for _, image := range second.Images {
		expect.EqualFor(t, "path of "+image.From.String(), image.Path, "")
	}
}

func TestOnMissingFailNamesEveryBundleThatNeedsTheImage(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd, etcdNext, sandbox.Operator{Package: "redis", Version: "2.0.0", Related: []string{operand}})

	_, err := run(t, e)

	failure := pipelinetest.OneFailure(t, err)
	expect.EqualFor(t, "image", failure.Image, operand)
	expect.EqualFor(t, "bundles", failure.Bundles, []string{"etcd.v1.1.0", "redis.v2.0.0"})
	expect.Contains(t, failure.Next, "images.substitute", "onMissing")
	expect.ErrorIs(t, err, store.ErrNotFound)
	lookUps := slices.DeleteFunc(e.Upstream.Calls(), func(call pipelinetest.Call) bool { return call.Name != operand })
	expect.EqualFor(t, "look-ups of the image", len(lookUps), 1)
}

func TestOnMissingHoldsThePackageOrSkipsTheBundle(t *testing.T) {
	t.Parallel()
	for onMissing, want := range map[config.OnMissing]struct {
		bundles []string
		finding model.FindingKind
	}{
		config.Hold: {[]string{"redis.v2.0.0"}, model.HeldBack},
		config.Skip: {[]string{"etcd.v1.0.0", "redis.v2.0.0"}, model.Skipped},
	} {
		t.Run(string(onMissing), func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd, etcdNext, redis)
			e.Config.OnMissing = onMissing

			result := mustRun(t, e)

			expect.EqualFor(t, "bundles", bundleNames(result), want.bundles)
			expect.EqualFor(t, "images", len(result.Images), len(want.bundles))
			pkg := result.Packages[0]
			expect.EqualFor(t, "held", pkg.Held, onMissing == config.Hold)
			expect.EqualFor(t, "findings", pipelinetest.Kinds(pkg.Findings), []model.FindingKind{model.Missing, want.finding})
			expect.EqualFor(t, "what is missing", []string{pkg.Findings[0].Bundle, pkg.Findings[0].Value}, []string{"etcd.v1.1.0", operand})
		})
	}
}

func TestSkippingEveryBundleIsAFailure(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Config.OnMissing = config.Skip
	e.Upstream.Remove(operator)

	_, err := run(t, e)

	expect.Contains(t, fmt.Sprint(err), "no bundle is left to publish", operator)
}

func TestOnMissingCoversOnlyWhatCannotBeHad(t *testing.T) {
	t.Parallel()
	const bundleImage = "quay.io/etcd/bundle"
	for _, c := range []struct {
		op      pipelinetest.Op
		name    string
		class   error
		missing bool
	}{
		{pipelinetest.Manifest, operator, store.ErrNotFound, true},
		{pipelinetest.Manifest, operator, store.ErrUnreachable, true},
		{pipelinetest.Manifest, operator, oci.ErrInvalid, true},
		{pipelinetest.Manifest, operator, store.ErrUnavailable, false},
		{pipelinetest.Manifest, operator, store.ErrNoAccess, false},
		{pipelinetest.Manifest, operator, store.ErrForbidden, false},
		{pipelinetest.Manifest, operator, store.ErrCorrupt, false},
		{pipelinetest.Manifest, bundleImage, store.ErrNotFound, true},
		{pipelinetest.Manifest, bundleImage, store.ErrUnavailable, false},
		{pipelinetest.Blob, bundleImage, store.ErrNotFound, true},
		{pipelinetest.Blob, bundleImage, store.ErrUnreachable, false}, // a blocked CDN
	} {
		t.Run(fmt.Sprint(c.op, " ", c.name, " ", c.class), func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd, redis)
			e.Config.OnMissing = config.Skip
			e.Upstream.Fail(c.op, c.name, c.class)

			result, err := run(t, e)

			if c.missing {
				expect.NoError(t, err)
				expect.EqualFor(t, "bundles", bundleNames(result), []string{"redis.v2.0.0"})
				return
			}
			expect.EqualFor(t, "bundles of the failure", pipelinetest.OneFailure(t, err).Bundles, []string{"etcd.v1.0.0"})
			expect.ErrorIs(t, err, c.class)
		})
	}
}

func TestUndeclaredImageThatCannotBeHadIsAFinding(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		class   error
		finding model.FindingKind
		retry   bool
	}{
		{store.ErrNotFound, model.NotFound, false},
		{store.ErrNotAllowed, model.PrivateHost, true},
		{store.ErrUnavailable, model.Unconfirmed, true},
		{store.ErrNoAccess, model.Unconfirmed, true},
	} {
		t.Run(c.class.Error(), func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0", Args: []string{"--sidecar=" + operand}})
			e.Upstream.Fail(pipelinetest.Manifest, operand, c.class)

			b := mustRun(t, e).Packages[0].Bundles[0]

			expect.EqualFor(t, "findings", pipelinetest.Kinds(b.Findings), []model.FindingKind{c.finding})
			expect.EqualFor(t, "unmirrored", b.Unmirrored, []model.Unmirrored{{Source: pipelinetest.Parse(t, operand), Retry: c.retry}})
		})
	}
}

func TestImageRules(t *testing.T) {
	t.Parallel()
	const substitute = "ghcr.io/fork/operator:v9"
	t.Run("ignore", func(t *testing.T) {
		t.Parallel()
		e := pipelinetest.New(t, etcd)
		e.Config.Images.Ignore = []string{operator}
		result := mustRun(t, e)
		expect.EqualFor(t, "findings", pipelinetest.Kinds(result.Packages[0].Bundles[0].Findings), []model.FindingKind{model.Ignored})
		expect.EqualFor(t, "images", result.Images, nil)
		expect.EqualFor(t, "manifests read", e.Upstream.Calls(pipelinetest.Manifest), []pipelinetest.Call{{Op: pipelinetest.Manifest, Name: "quay.io/etcd/bundle:v1.0.0"}})
	})
	t.Run("substitute", func(t *testing.T) {
		t.Parallel()
		e := pipelinetest.New(t, etcd)
		digest := e.Upstream.PutImage(substitute).Digest
		e.Config.Images.Substitute = []config.Substitute{{From: operator, To: substitute}}
		b := mustRun(t, e).Packages[0].Bundles[0]
		expect.EqualFor(t, "findings", pipelinetest.Kinds(b.Findings), []model.FindingKind{model.Substituted})
		expect.EqualFor(t, "source", b.References[0].Source.String(), operator)
		expect.EqualFor(t, "upstream", b.References[0].Upstream.String(), substitute+"@"+digest)
	})
	t.Run("platforms", func(t *testing.T) {
		t.Parallel()
		e := pipelinetest.New(t, etcd)
		index := e.Upstream.PutIndex(operator, "amd64", "arm64")
		e.Config.Images.Platforms = []string{"linux/arm64"}
		result := mustRun(t, e)
		expect.EqualFor(t, "findings", pipelinetest.Kinds(result.Packages[0].Bundles[0].Findings), []model.FindingKind{model.Filtered})
		expect.EqualFor(t, "children", result.Images[0].Children, []string{index.Manifests[1].Digest})
		expect.EqualFor(t, "upstream's digest", result.Images[0].Upstream.Digest, index.Digest)
	})
	t.Run("a missing extra image", func(t *testing.T) {
		t.Parallel()
		e := pipelinetest.New(t, etcd)
		e.Config.OnMissing, e.Config.Images.Extra = config.Hold, []string{operand}
		result := mustRun(t, e)
		expect.EqualFor(t, "missing", result.ExtraHeld, true)
		expect.EqualFor(t, "findings", pipelinetest.Kinds(result.Findings), []model.FindingKind{model.Missing})
		expect.EqualFor(t, "bundles", bundleNames(result), []string{"etcd.v1.0.0"})
	})
}

func TestListedFileMustMatchItsChecksum(t *testing.T) {
	t.Parallel()
	const url = "https://example.com/rules.txt"
	e := pipelinetest.New(t, etcd)
	e.Upstream.PutFile(url, []byte("rules"))
	sum := ref.Hex(ref.Digest([]byte("rules")))
	e.Config.Packages = []config.Package{{Name: "etcd", Recipe: config.Recipe{Files: []config.File{{URL: url, SHA256: sum}}}}}
	want := artifact.Describe(url, oci.Describe("", []byte("rules")))
	expect.EqualFor(t, "files", mustRun(t, e).Files, []resolve.File{{File: want, Fetched: true}})

	e.Upstream.PutFile(url, []byte("other rules"))
	_, err := run(t, e)

	expect.Contains(t, pipelinetest.OneFailure(t, err).Cause, "checksum", sum)
	expect.ErrorIs(t, err, oci.ErrInvalid)
}

func TestDigestOfADirectoryCoversNamesAndBytesButNotGit(t *testing.T) {
	t.Parallel()
	digest := func(files sandbox.Files) string {
		c := config.Defaults()
		c.Source.Catalog = files.Write(t, t.TempDir())
		digest, err := resolve.SourceDigest(t.Context(), c, nil)
		expect.NoError(t, err)
		return digest
	}
	base := digest(sandbox.Files{"a.json": "1"})
	expect.EqualFor(t, "same with .git", digest(sandbox.Files{"a.json": "1", ".git/HEAD": "main"}) == base, true)
	expect.EqualFor(t, "same with other bytes", digest(sandbox.Files{"a.json": "2"}) == base, false)
	expect.EqualFor(t, "same with another name", digest(sandbox.Files{"b.json": "1"}) == base, false)
}

func TestCatalogThatCannotBeReadIsNamed(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	e.Config.Source.Catalog = "quay.io/operators/catalog:latest"
	e.Upstream.Fail(pipelinetest.Resolve, "", store.ErrUnavailable)

	_, err := resolve.SourceDigest(t.Context(), e.Config, e.Upstream)

	expect.EqualFor(t, "image", pipelinetest.OneFailure(t, err).Image, e.Config.Source.Catalog)
	expect.ErrorIs(t, err, store.ErrUnavailable)
}
