package discover_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/pipeline/discover"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/signature"
)

const (
	operator     = "quay.io/etcd/operator:v1.0.0"
	operatorPath = "quay.io/etcd/operator"
	operand      = "ghcr.io/etcd/operand:v1"
	operandPath  = "ghcr.io/etcd/operand"
)

var (
	etcd     = sandbox.Operator{Package: "etcd", Version: "1.0.0"}
	etcdNext = sandbox.Operator{Package: "etcd", Version: "1.1.0", Replaces: "1.0.0"}
)

func bundleOf(discovered *workspace.Plan, n int) *model.Bundle {
	return discovered.Publication.Packages[0].Bundles[n]
}

func copied(discovered *workspace.Plan) []string {
	return model.Convert(discovered.Copies, func(c workspace.ImageCopy) string { return c.From.Name() + ":" + c.From.Tag })
}

func TestPlacesTheSameImagesUnderEachDestination(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		destination       config.Destination
		pullAs, imagePath string
		catalogPath       string
	}{
		{config.Destination{Repository: "a.example.com/olm", Catalog: "catalog:latest"}, "a.example.com/olm", operatorPath, "catalog"},
		{config.Destination{Repository: "b.example.com/olm", Catalog: "index:v2", PullAs: "inner.example.com/olm", MaxDepth: 3},
			"inner.example.com/olm", "quay.io/etcd-operator-" + ref.Hex(ref.Digest([]byte(operatorPath)))[:10], "index"},
	} {
		t.Run(c.destination.Repository, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd)
			e.Config.Destination = c.destination
			digest := e.Upstream.Digest(operator)
			stage := e.DiscoverStage()
			var announced []workspace.ImageCopy
			stage.OnResolved = func(image workspace.ImageCopy) { announced = append(announced, image) }

			discovered, err := stage.Run(t.Context())
			expect.NoError(t, err)

			pub := discovered.Publication
			expect.EqualFor(t, "copies", discovered.Copies, []workspace.ImageCopy{{Image: model.Image{Path: c.imagePath, Digest: digest}, From: pipelinetest.Parse(t, operator+"@"+digest)}})
			expect.EqualFor(t, "announced copies", slices.CompactFunc(announced, func(a, b workspace.ImageCopy) bool { return a.From == b.From }), discovered.Copies)
			expect.EqualFor(t, "tags", discovered.Tags, []workspace.Tag{{Path: c.imagePath, Tag: "v1.0.0", Digest: digest}})
			expect.EqualFor(t, "reference's path", bundleOf(discovered, 0).References[0].Path, c.imagePath)
			expect.EqualFor(t, "bundle's path", bundleOf(discovered, 0).Path, "bundles/etcd")
			expect.EqualFor(t, "catalog's path", pub.Catalog.Path, c.catalogPath)
			expect.EqualFor(t, "pullAs", pub.PullAs, c.pullAs)
			expect.EqualFor(t, "writes to the mirror", e.Mirror.Writes(), nil)
			stored, err := e.Workspace.ReadPlan(e.Config)
			expect.NoError(t, err)
			expect.EqualFor(t, "stored copies", stored.Copies, discovered.Copies)
		})
	}
}

// The hashes are those that the first release computes. Locks store them, so another value rebuilds every user's bundles.
func TestInputHashIsTheReleasedOne(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"defaults.yaml":    "sha256:4d9ea0b7d12c8453ff1f2f3c2cffb0e57e3b4fa5dc36801a46e84448638ea6e7",
		"every-input.yaml": "sha256:3a2ec1314a61c697b64823fa502534411b871af113db57f5fd9679ec950bd1f9",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0", Related: []string{operand}})
			e.Upstream.PutImage(operand)
			e.Upstream.PutImage("ghcr.io/fork/operator:v1.0.0")
			e.Upstream.PutFile("https://example.com/rules.txt", []byte("rules"))
			var err error
			e.Config, err = config.Read(filepath.Join("testdata", name))
			expect.NoError(t, err)

			expect.EqualFor(t, "input hash", bundleOf(e.Discover(), 0).InputHash, want)
		})
	}
}

func TestUnchangedRunAsksUpstreamOnlyForTheCatalogsDigest(t *testing.T) {
	t.Parallel()
	const source = "quay.io/operators/catalog:latest"
	e := pipelinetest.New(t, etcd)
	image := bundle.Bundle{Files: map[string][]byte{}, Family: oci.FamilyOf(types.OCIManifestSchema1),
		Labels: map[string]string{"operators.operatorframework.io.index.configs.v1": "/catalog"}}
	for name, text := range sandbox.ReadFiles(t, os.DirFS(e.Config.Dir)) {
		image.Files[name] = []byte(text)
	}
	manifest, blobs, err := image.Build()
	expect.NoError(t, err)
	e.Upstream.Put(source, manifest, blobs...)
	e.Config.Source.Catalog = source
	published := e.Publish()

	discovered := e.Discover()

	expect.EqualFor(t, "calls upstream", e.Upstream.Calls(), []pipelinetest.Call{{Op: pipelinetest.Resolve, Name: source}})
	expect.EqualFor(t, "changed", discovered.Changed, false)
	expect.EqualFor(t, "copies", discovered.Copies, nil)
	expect.EqualFor(t, "catalog", discovered.Publication.Catalog.Digest, published.Catalog.Digest)
	expect.EqualFor(t, "signers", discovered.Signers, []string{e.Keys.Key})
}

func TestCheckSaysWhyARunWouldChangeSomething(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, reason string
		change       func(*pipelinetest.Env, *discover.Stage)
	}{
		{"nothing", "", func(*pipelinetest.Env, *discover.Stage) {}},
		{"catalog", "the mirror has lost the catalog's tag; the mirror has lost 1 image, signature or tag",
			func(e *pipelinetest.Env, _ *discover.Stage) { e.Mirror.Remove(pipelinetest.CatalogTag) }},
		{"upstream", "the upstream catalog has changed", func(e *pipelinetest.Env, _ *discover.Stage) { e.Add(etcdNext) }},
		{"config", "the config has changed", func(e *pipelinetest.Env, _ *discover.Stage) { e.Config.Versions = "heads" }},
		{"private key", "there is a new signing key", func(_ *pipelinetest.Env, s *discover.Stage) { s.SigningKey = "second-key" }},
		{"public key", "there is a new signing key", func(e *pipelinetest.Env, _ *discover.Stage) { e.Keys.Key = "second-key" }},
		{"refresh", "--refresh was given", func(_ *pipelinetest.Env, s *discover.Stage) { s.Refresh = true }},
		{"reset lock", "--reset-lock was given", func(_ *pipelinetest.Env, s *discover.Stage) { s.ResetLock = true }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, etcd)
			e.Publish()
			stage := e.DiscoverStage()
			c.change(e, stage)

			status, err := stage.Check(t.Context())
			expect.NoError(t, err)

			expect.EqualFor(t, "reasons", strings.Join(status.Reasons, "; "), c.reason)
			expect.EqualFor(t, "changed", status.Changed, c.reason != "")
		})
	}
}

func TestNewVersionLeavesThePublishedOneUnread(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	published := e.Publish().Packages[0].Bundles[0]
	e.Add(etcdNext)

	discovered := e.Discover()

	expect.EqualFor(t, "copies", copied(discovered), []string{"quay.io/etcd/operator:v1.1.0"})
	expect.EqualFor(t, "digests", []string{bundleOf(discovered, 0).Digest, bundleOf(discovered, 1).Digest}, []string{published.Digest, ""})
	expect.EqualFor(t, "reused", discovered.Reused[published.Image().Key()], true)
	expect.EqualFor(t, "manifests read", e.Upstream.Calls(pipelinetest.Manifest), []pipelinetest.Call{
		{Op: pipelinetest.Manifest, Name: "quay.io/etcd/bundle:v1.1.0"}, {Op: pipelinetest.Manifest, Name: "quay.io/etcd/operator:v1.1.0"}})
}

func TestNewPullAsRebuildsAndSignsAgainButCopiesNothing(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Publish()
	e.Config.Destination.PullAs = "inner.example.com/olm"

	discovered := e.Discover()

	expect.EqualFor(t, "bundle's digest", bundleOf(discovered, 0).Digest, "")
	expect.EqualFor(t, "signers", discovered.Signers, nil)
	expect.EqualFor(t, "reused", len(discovered.Reused), 0)
	expect.EqualFor(t, "copies", discovered.Copies, nil)
}

func TestHeldPackageStaysAsItWasPublished(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Config.OnMissing = config.Hold
	published := e.Publish()
	e.Add(sandbox.Operator{Package: "etcd", Version: "1.1.0", Replaces: "1.0.0", Related: []string{operand}})

	discovered, pub := e.ThroughRewrite()

	expect.EqualFor(t, "held", discovered.Publication.Packages[0].Held, true)
	expect.EqualFor(t, "copies", discovered.Copies, nil)
	expect.EqualFor(t, "catalog", pub.Catalog.Digest, published.Catalog.Digest)
}

func TestImageThatUpstreamRemovedIsTakenFromTheMirror(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	digest := e.Upstream.Digest(operator)
	e.Publish()
	e.Upstream.Remove(operator)
	e.Refresh = true

	discovered := e.Discover()

	expect.EqualFor(t, "copies", discovered.Copies, []workspace.ImageCopy{{Image: model.Image{Path: operatorPath, Digest: digest},
		From: pipelinetest.Parse(t, pipelinetest.Repository+"/"+operatorPath+"@"+digest), FromMirror: true}})
	expect.EqualFor(t, "findings", pipelinetest.Kinds(bundleOf(discovered, 0).Findings), []model.FindingKind{model.RemovedUpstream})
}

func TestUnsignedLockIsRefusedUntilItIsReset(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	published := e.Publish()
	e.Keys.RemoveSignatures(func(signature.Subject) bool { return true })
	stage := e.DiscoverStage()

	_, err := stage.Run(t.Context())
	expect.ErrorIs(t, err, signature.ErrUnsigned)
	expect.EqualFor(t, "the last plan is still there", e.Workspace.HasPlan(), false)

	stage.ResetLock = true
	discovered, err := stage.Run(t.Context())
	expect.NoError(t, err)
	expect.EqualFor(t, "previous catalog", discovered.Previous.CatalogDigest, published.Catalog.Digest)
	expect.EqualFor(t, "previous bundles", discovered.Previous.Bundles, nil)
	expect.EqualFor(t, "copies", copied(discovered), []string{operator})
}
