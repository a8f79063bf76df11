package plan_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/plan"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operand  = "ghcr.io/etcd/operand:v1"
	operator = "quay.io/etcd/operator:v1.0.0"
)

var etcd = sandbox.Operator{Package: "etcd", Version: "1.0.0", Related: []string{operand}}

// network reaches each registry's blobs through a CDN, unless it blocks that registry.
type network struct {
	blocked string

	mu    sync.Mutex
	hosts []string
}

func (n *network) ProbeBlob(_ context.Context, repo ref.Image, _ string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts = append(n.hosts, repo.Host, "cdn."+repo.Host)
	if repo.Host == n.blocked {
		return store.ErrUnreachable
	}
	return nil
}

func (n *network) ProxiedHosts(downloads ...string) []string {
	hosts := slices.Clone(n.hosts)
	for _, url := range downloads {
		hosts = append(hosts, strings.Split(url, "/")[2])
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

func estimate(t *testing.T, e *pipelinetest.Env, blocked string) (*plan.Estimate, error) {
	t.Helper()
	stage, upstream := e.DiscoverStage(), plan.Count(e.Upstream)
	stage.Upstream, stage.Preview = upstream, true
	discovered, err := stage.Run(t.Context())
	expect.NoError(t, err)
	e.Upstream.ClearCalls()
	return plan.Estimator{Config: e.Config, Upstream: upstream, Network: &network{blocked: blocked}, Mirror: e.Store().Mirror, Blobs: e.Workspace.Blobs()}.Run(t.Context(), discovered)
}

func size(manifests ...*oci.Manifest) (total int64) {
	for _, manifest := range manifests {
		for _, blob := range manifest.Blobs() {
			total += blob.Size
		}
	}
	return total
}

func TestFirstRunCountsEachBlobOnceAndWritesNothing(t *testing.T) {
	t.Parallel()
	const base, rules, url = "a shared base", "rules", "https://files.example.com/rules.txt"
	e := pipelinetest.New(t, etcd)
	images := size(e.Upstream.PutImage(operator, base, "operator"), e.Upstream.PutImage(operand, base, "operand"))
	e.Upstream.PutFile(url, []byte(rules))
	e.Config.Packages = []config.Package{{Name: "etcd", Recipe: config.Recipe{Files: []config.File{{URL: url}}}}}

	got, err := estimate(t, e, "")
	expect.NoError(t, err)

	expect.EqualFor(t, "estimate", got, &plan.Estimate{
		Changed: true, Changes: model.Changes{Added: []model.BundleID{{Package: "etcd", Bundle: "etcd.v1.0.0"}}},
		Images: 2, Files: 1, Bytes: images - int64(len(base)) + int64(len(rules)),
		Repositories: model.Convert([]string{"bundles/etcd", "catalog", "files", "ghcr.io/etcd/operand", "quay.io/etcd/operator", "runs"},
			func(path string) string { return pipelinetest.Repository + "/" + path }),
		Hosts:        []string{"cdn.ghcr.io", "cdn.quay.io", "files.example.com", "ghcr.io", "quay.io"},
		ManifestGets: map[string]int{"ghcr.io": 1, "quay.io": 2},
	})
	expect.EqualFor(t, "writes", e.Mirror.Writes(), nil)
	expect.EqualFor(t, "downloads", e.Upstream.Calls(pipelinetest.Blob, pipelinetest.File), nil)
}

func TestLaterRunCountsOnlyWhatTheMirrorLacks(t *testing.T) {
	t.Parallel()
	const base = "a shared base"
	e := pipelinetest.New(t, etcd)
	e.Upstream.PutImage(operand, base, "operand")
	published := e.Publish()
	e.Add(sandbox.Operator{Package: "etcd", Version: "1.1.0", Replaces: "1.0.0"})
	next := e.Upstream.PutImage("quay.io/etcd/operator:v1.1.0", base, "operator") // the mirror has its base in another repository
	e.Config.Versions = "heads"

	got, err := estimate(t, e, "")
	expect.NoError(t, err)

	expect.EqualFor(t, "estimate", got, &plan.Estimate{
		Changed: true, Changes: model.Changes{Previous: published.Catalog.Digest,
			Added: []model.BundleID{{Package: "etcd", Bundle: "etcd.v1.1.0"}}, Dropped: []model.BundleID{{Package: "etcd", Bundle: "etcd.v1.0.0"}}},
		Images: 1, Bytes: size(next) - int64(len(base)), Repositories: []string{}, Hosts: []string{"cdn.quay.io", "quay.io"},
		ManifestGets: map[string]int{"quay.io": 2},
	})
}

func TestBlockedHostIsAFailureBesideTheEstimate(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	index := e.Upstream.PutIndex(operand, "amd64")

	got, err := estimate(t, e, "ghcr.io")

	expect.EqualFor(t, "image", pipelinetest.OneFailure(t, err).Image, operand+"@"+index.Digest)
	expect.ErrorIs(t, err, store.ErrUnreachable)
	expect.EqualFor(t, "hosts", got.Hosts, []string{"cdn.ghcr.io", "cdn.quay.io", "ghcr.io", "quay.io"})
}

func TestUnchangedRunListsEveryHostButNeedsNone(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd)
	e.Upstream.PutImage(operand)
	published := e.Publish()

	got, err := estimate(t, e, "ghcr.io")
	expect.NoError(t, err)

	expect.EqualFor(t, "estimate", got, &plan.Estimate{Changes: model.Changes{Previous: published.Catalog.Digest},
		Repositories: []string{}, Hosts: []string{"cdn.ghcr.io", "cdn.quay.io", "ghcr.io", "quay.io"}, ManifestGets: map[string]int{}})
	expect.EqualFor(t, "pulls", e.Upstream.Calls(pipelinetest.Manifest), nil)
}

func TestListsHeldPackages(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, etcd, sandbox.Operator{Package: "redis", Version: "2.0.0"}) // operand is missing
	e.Config.OnMissing = config.Hold

	got, err := estimate(t, e, "")
	expect.NoError(t, err)

	expect.EqualFor(t, "held", got.Held, []string{"etcd"})
	expect.EqualFor(t, "added", got.Added, []model.BundleID{{Package: "redis", Bundle: "redis.v2.0.0"}})
}
