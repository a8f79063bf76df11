package workspace_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func withPlan(t *testing.T) (workspace.Workspace, *workspace.Plan) {
	t.Helper()
	w, p := workspace.Workspace{Dir: t.TempDir()}, fullPlan(t)
	expect.NoError(t, w.WritePlan(p))
	return w, p
}

// nextStep is an error's advice, or "" for nil.
func nextStep(err error) string {
	if err == nil {
		return ""
	}
	return fault.Of(err)[0].Next
}

func runFirst(stage workspace.Stage) string {
	return "run recatalog " + string(stage) + " first, on this workspace"
}

func TestPlanBelongsToItsConfigExceptForTheNetwork(t *testing.T) {
	t.Parallel()
	w, _ := withPlan(t)
	c := config.Defaults()
	c.Network.Proxy = "http://proxy.example.com"
	_, err := w.ReadPlan(c)
	expect.NoError(t, err)

	c.Versions = "all"
	_, err = w.ReadPlan(c)
	expect.Contains(t, pipelinetest.OneFailure(t, err).Cause, "made with another config")
}

func stepAfterCopy(w workspace.Workspace, p *workspace.Plan) string {
	_, err := w.Copied(p)
	return nextStep(err)
}

func TestResultsBelongToOnePlan(t *testing.T) {
	t.Parallel()
	w, p := withPlan(t)
	nextSteps := func(p *workspace.Plan) []string {
		_, err := w.Rewritten(p)
		return []string{stepAfterCopy(w, p), nextStep(err), nextStep(w.Signed(p))}
	}
	unfinished := []string{runFirst(workspace.Copy), runFirst(workspace.Rewrite), runFirst(workspace.Sign)}
	expect.EqualFor(t, "before the stages", nextSteps(p), unfinished)

	rebuilt := p.Publication.Clone()
	rebuilt.Catalog.Digest = digest("0")
	expect.NoError(t, w.FinishCopy(p, workspace.Unsharded(), nil))
	expect.NoError(t, w.FinishRewrite(p, rebuilt))
	expect.NoError(t, w.FinishSign(p))
	read, err := w.ReadPlan(config.Defaults())
	expect.NoError(t, err)
	expect.EqualFor(t, "after the stages", nextSteps(read), []string{"", "", ""})
	got, err := w.Rewritten(read)
	expect.NoError(t, err)
	expect.EqualFor(t, "publication", got, rebuilt)

	p.Refresh = false
	expect.NoError(t, w.WritePlan(p))
	expect.EqualFor(t, "for another plan", nextSteps(p), unfinished)
}

func TestCopyIsFinishedOnceAllShardsOfOneCountAre(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		done [][2]int
		next string
	}{
		{[][2]int{{2, 2}, {1, 2}}, ""},
		{[][2]int{{1, 3}, {1, 1}}, ""},
		{[][2]int{{2, 2}}, "run recatalog copy --shard 1/2 first"},
		{[][2]int{{1, 3}, {2, 3}}, "run recatalog copy --shard 3/3 first"},
		{[][2]int{{2, 2}, {1, 3}, {3, 3}}, "run recatalog copy --shard 2/3 first"},
	} {
		w, p := withPlan(t)
		for _, shard := range c.done {
			expect.NoError(t, w.FinishCopy(p, workspace.Shard{Index: shard[0], Count: shard[1]}, nil))
		}
		expect.EqualFor(t, fmt.Sprint("next step after ", c.done), stepAfterCopy(w, p), c.next)
	}
}

func TestSummaryFollowsTheRun(t *testing.T) {
	t.Parallel()
	w, p := workspace.Workspace{Dir: t.TempDir()}, fullPlan(t)
	check := func(part string, want ...workspace.Failed) {
		t.Helper()
		text, failed, err := w.Summary()
		expect.NoError(t, err)
		expect.Contains(t, text, part)
		expect.EqualFor(t, "failed stages", failed, want)
	}
	check("No stage has run")

	expect.NoError(t, w.WritePlan(p))
	check("ended before publish")

	first, second := workspace.Shard{Index: 1, Count: 2}, workspace.Shard{Index: 2, Count: 2}
	failures := fault.List{{Image: "quay.io/etcd/operator:v1", Bundles: []string{"etcd.v1.0.0"}, Cause: "not found", Next: "check the name"}}
	expect.NoError(t, w.RecordFailures(workspace.Copy, first, failures))
	expect.NoError(t, w.RecordFailures(workspace.Copy, second, nil)) // one shard's success clears no other's failure
	check("The copy stage failed:\n"+failures.Error(), workspace.Failed{Stage: workspace.Copy, Failures: failures})

	finishPublish(t, w, p) // a copy with another number of shards has made the failure good
	check("Published a new catalog.\n")

	expect.NoError(t, w.RecordFailures(workspace.Sign, workspace.Unsharded(), failures))
	check("The sign stage failed", workspace.Failed{Stage: workspace.Sign, Failures: failures})

	expect.NoError(t, w.Reset())
	check("No stage has run")
	_, err := w.ReadPlan(config.Defaults())
	expect.EqualFor(t, "next step", nextStep(err), runFirst(workspace.Discover))

	expect.NoError(t, w.RecordFailures(workspace.Discover, workspace.Unsharded(), fault.Advise(errors.New("no catalog"), "check the name")))
	check("The discover stage failed", workspace.Failed{Stage: workspace.Discover, Failures: fault.List{{Cause: "no catalog", Next: "check the name"}}})
}

func TestFailureInAMistypedWorkspaceLeavesNoDirectory(t *testing.T) {
	t.Parallel()
	w := workspace.Workspace{Dir: filepath.Join(t.TempDir(), "typo")}

	expect.NoError(t, w.RecordFailures(workspace.Copy, workspace.Unsharded(), errors.New("no plan")))

	_, err := os.Stat(w.Dir)
	expect.ErrorIs(t, err, os.ErrNotExist)
}

func TestScratchReplacesWhatAKilledRunLeft(t *testing.T) {
	t.Parallel()
	w := workspace.Workspace{Dir: t.TempDir()}
	dir, _, err := w.Scratch(workspace.Rewrite)
	expect.NoError(t, err)
	sandbox.Files{"stale": "data"}.Write(t, dir)

	dir, remove, err := w.Scratch(workspace.Rewrite)
	expect.NoError(t, err)

	expect.EqualFor(t, "files", len(sandbox.ReadFiles(t, os.DirFS(dir))), 0)
	remove()
	_, err = os.Stat(dir)
	expect.ErrorIs(t, err, os.ErrNotExist)
}

func TestChangesCompareBundlesByDigest(t *testing.T) {
	t.Parallel()
	p := workspace.Plan{Previous: workspace.Previous{CatalogDigest: digest("0"), Bundles: map[string]map[string]string{
		"etcd": {"same": digest("1"), "rebuilt": digest("2"), "dropped": digest("3")}, "redis": {"same": digest("4")}}}}
	pub := &model.Publication{Packages: []model.Package{{Name: "etcd", Bundles: []*model.Bundle{
		{Name: "same", Digest: digest("1")}, {Name: "rebuilt", Digest: digest("5")}, {Name: "added", Digest: digest("6")}}}}}

	expect.EqualFor(t, "changes", p.Changes(pub), model.Changes{Previous: digest("0"),
		Added:   []model.BundleID{{Package: "etcd", Bundle: "added"}},
		Rebuilt: []model.BundleID{{Package: "etcd", Bundle: "rebuilt"}},
		Dropped: []model.BundleID{{Package: "etcd", Bundle: "dropped"}, {Package: "redis", Bundle: "same"}}})
}

func TestOnlyAChangedPublicationGetsTheNextNumber(t *testing.T) {
	t.Parallel()
	p := fullPlan(t)
	last := p.Publication.Clone()
	expect.NoError(t, p.SetPrevious(last))
	p.Started = started.Add(time.Hour)

	same, changed := last.Clone(), last.Clone()
	changed.ConfigHash = digest("0")
	expect.NoError(t, p.Stamp(same, config.Defaults()))
	expect.NoError(t, p.Stamp(changed, config.Defaults()))

	expect.EqualFor(t, "the same", same.Serial, last.Serial)
	expect.EqualFor(t, "changed", changed.Serial, model.Serial{Number: 8, Time: p.Started, Predecessor: p.Previous.LockDigest})
}
