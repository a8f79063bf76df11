package commands

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror/prune"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// dropOld publishes the packages old and app, and then app alone.
func (w *world) dropOld(config string) {
	w.t.Helper()
	w.offer(slices.Concat(w.Upstream.PutPackage("old", "1.0.0"), w.Upstream.PutPackage("app", "1.0.0"))...)
	w.configure(config)
	w.run().ok()
	w.configure(config + "packages: [{name: app}]")
	w.run().ok()
}

const (
	oldOperator = "quay.io/old/operator:v1.0.0"
	oldOperand  = "ghcr.io/old/operand:v1.0.0"
)

func (w *world) has(image string) bool {
	name, _, _ := strings.Cut(image, ":")
	return w.Mirror.Digest(name+"@"+w.Upstream.Digest(image)) != ""
}

func (w *world) prune(flags ...string) prune.Result {
	w.t.Helper()
	return decode[prune.Result](w.t, w.command(append([]string{"prune", "--keep", "1", "--output", "json"}, flags...)...).ok().stdout)
}

// tagsBeside lists every tag of the mirror, but for the records of runs.
func (w *world) tagsBeside() (all []string) {
	for _, repository := range w.Mirror.Repositories() {
		if path := strings.TrimPrefix(repository, "olm/"); path != ref.RunsPath {
			for _, tag := range w.Mirror.Tags(path) {
				all = append(all, path+":"+tag)
			}
		}
	}
	return all
}

// killAfter has the mirror take n more writes, and then nothing from anyone, until the returned function is called. That says whether it came to that.
func (w *world) killAfter(n int) (revive func() bool) {
	var writes atomic.Int64
	undo := w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			writes.Add(1)
		}
		if writes.Load() > int64(n) {
			registryError(rw, http.StatusTeapot, "KILLED")
			return
		}
		next.ServeHTTP(rw, r)
	})
	return func() bool {
		undo()
		return writes.Load() > int64(n)
	}
}

func TestPruneFreesWhatItSaysAndAPrunedPackageComesBack(t *testing.T) {
	w := newWorld(t)
	w.dropOld("")
	expect.EqualFor(t, "by default", len(w.prune("--keep", "3").Manifests), 0)
	w.Mirror.ResetStats()
	listed := w.prune()
	w.command("prune", "--keep", "1").ok("Not kept: 1.", "/quay.io/old/operator@", "Pass --apply", "garbage collection")
	w.wroteNothing()

	used := func() int64 { // but for the records of runs, which come and go
		expect.NoError(t, os.RemoveAll(filepath.Join(w.Mirror.Dir, "docker/registry/v2/repositories/olm/runs")))
		return w.Mirror.CollectGarbage()
	}
	before := used()
	w.command("prune", "--keep", "1", "--apply").ok("it still serves their blobs")
	expect.EqualFor(t, "the bytes that garbage collection frees", before-used(), listed.Bytes)
	expect.EqualFor(t, "tags left", slices.DeleteFunc(w.tagsBeside(), func(tag string) bool { return !strings.Contains(tag, "old") }), []string{})
	expect.EqualFor(t, "a second time", len(w.prune("--apply").Manifests), 0)
	expect.Equal(t, w.history(), []string{"2 latest"})
	w.command("rollback", "--publication", "1").exits(2, "may have been pruned")
	w.run().ok("The catalog has not changed")
	w.wroteNothing()

	w.configure("")
	w.run().ok()
	w.command("verify").ok("2 bundles")
	expect.EqualFor(t, "its tag", w.Mirror.Digest(oldOperator), w.Upstream.Digest(oldOperator))
}

func TestPruneKeeps(t *testing.T) {
	pods := func(w *world, spec string) []string {
		path := filepath.Join(w.t.TempDir(), "pods.json")
		expect.NoError(w.t, os.WriteFile(path, []byte(`{"kind": "List", "items": [{"kind": "Pod", `+spec+`}]}`), 0o600))
		return []string{"--in-use", path}
	}
	running := func(image func(*world) string) func(*world) []string {
		return func(w *world) []string { return pods(w, `"spec": {"initContainers": [{"image": "`+image(w)+`"}]}`) }
	}
	neighbour := func(name string) func(*world) []string {
		return func(w *world) []string {
			w.configure(unsigned + "destination: {catalog: '" + name + "'}")
			w.run().ok()
			w.configure(unsigned + "destination: {catalog: '" + name + "'}\npackages: [{name: app}]")
			w.run().ok()
			w.configure(unsigned + "packages: [{name: app}]")
			return nil
		}
	}
	for name, c := range map[string]struct {
		arrange func(*world) []string
		operand bool
	}{
		"a promoted publication": {func(w *world) []string { w.command("promote", "prod", "--publication", "1").ok(); return nil }, true},
		"a rollback's":           {func(w *world) []string { w.command("rollback").ok(); return nil }, true},
		"a sibling's older one":  {neighbour("catalog:other"), true},
		"a neighbour's":          {neighbour("team/other:v1"), true},
		"a neighbour's that has no record": {func(w *world) []string {
			neighbour("other:v1")(w)
			for _, tag := range w.Mirror.Tags("runs") {
				w.Mirror.Delete("runs:" + tag)
			}
			return nil
		}, true},
		"a catalog that a pod serves": {running(func(w *world) string { return "pull.example/catalog@" + w.readLock(w.lockTag()).Changes.Previous }), true},
		"an image with a user's tag":  {func(w *world) []string { w.retag(oldOperator, "quay.io/old/operator:mine"); return nil }, false},
		"a pod's, by digest":          {running(func(w *world) string { return w.pinned(oldOperator) }), false},
		"a pod's, by another host":    {running(func(*world) string { return "localhost:5000/olm/" + oldOperator }), false},
		"a pod's, by upstream's name": {running(func(*world) string { return oldOperator }), false},
		"a pod's, by its status": {func(w *world) []string {
			return pods(w, `"status": {"containerStatuses": [{"imageID": "docker-pullable://x.io/y@`+w.Upstream.Digest(oldOperator)+`"}]}`)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.dropOld(unsigned)
			tags := w.Mirror.Tags("quay.io/old/operator")
			w.prune(append(c.arrange(w), "--apply")...)
			expect.EqualFor(t, "the operator's tags, its platforms' too", slices.DeleteFunc(w.Mirror.Tags("quay.io/old/operator"), func(tag string) bool { return tag == "mine" }), tags)
			expect.EqualFor(t, "the operand is kept", w.has(oldOperand), c.operand)
			w.command("verify").ok()
		})
	}
}

func TestPruneTellsALiveRunFromADeadOne(t *testing.T) {
	stages := []string{"discover", "copy", "rewrite", "sign", "publish"}
	for n := 2; n < len(stages); n++ {
		t.Run("before "+stages[n], func(t *testing.T) {
			w := newWorld(t)
			w.dropOld(unsigned)
			w.offer(slices.Concat(w.Upstream.PutPackage("old", "1.0.0"), w.Upstream.PutPackage("app", "1.0.0", "1.1.0"))...)
			w.configure(unsigned)
			for _, stage := range stages[:n] {
				w.stage(stage).ok()
			}
			expect.EqualFor(t, "live runs", len(w.prune("--apply").LiveRuns), 1)
			for _, stage := range stages[n:] {
				w.stage(stage).ok()
			}
			w.command("verify").ok("2 bundles")
		})
	}
	for _, ends := range []string{"stale", "superseded"} {
		t.Run(ends, func(t *testing.T) {
			w := newWorld(t)
			w.publishUpTo(0)
			w.offer(w.Upstream.PutPackage("old", "1.0.0")...)
			w.stage("discover").ok()
			w.stage("copy").ok()
			if ends == "stale" {
				w.prune("--apply", "--stale-after", "0")
				w.stage("rewrite").ok()
				w.stage("publish").exits(1, "is missing from the mirror")
			} else {
				w.publishUpTo(1)
				w.prune("--apply")
			}
			expect.EqualFor(t, "its image is kept", w.has(oldOperator), false)
			w.command("verify").ok()
		})
	}
}

func TestPruneDeletesNothingWhileALockIsInDoubt(t *testing.T) {
	w := newWorld(t)
	w.dropOld("")
	other := w.NewKey()
	w.configure("destination: {catalog: 'other:v1'}\npackages: [{name: app}]\nsign: {key: " + other.Private + "}")
	w.run().ok()
	w.configure("packages: [{name: app}]\nsign: {key: '', publicKeys: [" + w.Key().Public + "]}")
	refuses := func(says string, flags ...string) {
		t.Helper()
		w.Mirror.ResetStats()
		w.command(append([]string{"prune", "--keep", "1", "--apply"}, flags...)...).exits(1, says, "nothing is deleted")
		w.wroteNothing()
	}
	refuses("pass its catalog's key as --public-key")
	lock := w.Mirror.Digest("other:lock-v1-" + ref.Hex(w.Mirror.Digest("other:v1")))
	w.prune("--trust-lock", lock)
	w.prune("--public-key", other.Public)
	expect.NoError(t, os.Truncate(w.blobFile("other@"+lock), 10))
	refuses("this lock cannot be read", "--public-key", other.Public)
	w.Mirror.Delete("other@" + lock)
	refuses("this catalog has lost its lock")
}

func TestPruneOnRegistriesThatDiffer(t *testing.T) {
	w := newWorld(t)
	w.dropOld(unsigned)
	undo := w.Mirror.Wrap(refuse("", "_catalog", http.StatusUnauthorized, "UNAUTHORIZED"))
	w.command("prune").exits(2, "does not list its repositories", "--other-catalogs none")
	w.command("prune", "--other-catalogs", "certifed:v4").exits(2, "certifed:v4 has no lock")
	listed := len(w.prune("--other-catalogs", "none").Manifests)
	undo()
	expect.EqualFor(t, "manifests with a search", len(w.prune().Manifests), listed)

	before := w.tagsBeside()
	for says, answer := range map[string]handler{
		"the registry cannot delete":  refuse(http.MethodDelete, "", http.StatusMethodNotAllowed, "UNSUPPORTED"),
		"still has it after a DELETE": refuse(http.MethodDelete, "", http.StatusNotFound, "MANIFEST_UNKNOWN"),
		"an account that may delete":  refuse(http.MethodDelete, "", http.StatusForbidden, "DENIED"),
	} {
		undo := w.Mirror.Wrap(answer)
		w.command("prune", "--keep", "1", "--apply").exits(1, says, "Not needed, and not deleted:", "/quay.io/old/operator@", fmt.Sprintf("Deleted 0 of %d", listed))
		undo()
	}
	expect.Equal(t, w.tagsBeside(), before)
	lacks(t, w.command("promote", "prod", "--publication", "1").ok().stderr, "waiting")

	w.Mirror.Wrap(refuse("", "tags/list", http.StatusMethodNotAllowed, "UNSUPPORTED"))
	w.command("prune", "--other-catalogs", "none").exits(1, "does not list its tags")
}

func TestPruneThatIsKilledIsFinishedByTheNext(t *testing.T) {
	w := newWorld(t)
	w.dropOld("")
	w.configure("packages: [{name: app}]\nsign: {key: '', publicKeys: [" + w.Key().Public + "]}")
	var gone []string
	for _, m := range w.prune().Manifests {
		gone = append(gone, m.Image)
	}
	for kills := 0; ; kills++ {
		revive := w.killAfter(min(kills, 7)) // its record takes five writes
		w.command("prune", "--keep", "1", "--apply")
		wasKilled := revive()
		w.command("verify", "--quick").ok()
		if !wasKilled {
			break
		}
		if kills > 3*len(gone) {
			w.prune("--apply") // each kill leaves one more record to delete
			break
		}
	}
	expect.EqualFor(t, "manifests left", slices.DeleteFunc(gone, func(image string) bool { return w.Mirror.Digest(image) == "" }), []string{})
	lacks(t, strings.Join(w.Mirror.Tags("runs"), " "), "prune-")
}

// Each case has the other command start and end between two of prune's deletions.
func TestPruneGivesWayToAnotherCommand(t *testing.T) {
	for _, after := range []int64{0, 1, 3, 6} {
		for _, args := range [][]string{{"run"}, {"promote", "prod", "--publication", "1"}} {
			t.Run(fmt.Sprint(args[0], after), func(t *testing.T) {
				w := newWorld(t)
				const serial = unsigned + "network: {concurrency: 1}\n"
				w.dropOld(serial)
				w.configure(serial)
				var writes atomic.Int64
				var other result
				w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
					isWrite := r.Method == http.MethodDelete || r.Method == http.MethodPut && strings.Contains(r.URL.Path, "manifests/prune-")
					if !isWrite || writes.Add(1) != after+1 {
						next.ServeHTTP(rw, r)
						return
					}
					answer := httptest.NewRecorder()
					next.ServeHTTP(answer, r)
					if args[0] == "run" {
						other = w.stage(args...)
					} else {
						other = w.command(args...)
					}
					rw.WriteHeader(answer.Code)
				})
				w.prune("--apply")
				w.command("verify").ok()
				switch {
				case args[0] == "run":
					other.ok("waiting up to")
					w.command("verify").ok("2 bundles")
				case after == 0:
					other.ok("waiting up to")
					w.command("verify", "--tag", "prod").ok("2 bundles")
				default:
					other.exits(2, "may have been pruned")
				}
			})
		}
	}
}
