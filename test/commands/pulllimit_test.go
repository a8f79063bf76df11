package commands

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const hubAPI = "registry-1.docker.io/v2/"

// offerFromHub publishes one operator that needs images of Docker Hub, each an index of two platforms.
func (w *world) offerFromHub(images int) {
	var names []string
	for n := range images {
		names = append(names, fmt.Sprintf("docker.io/acme/part%d:v1", n))
		w.Upstream.PutImage(names[n], sandbox.Image{})
	}
	w.offerOne(sandbox.Operator{Related: names})
}

// limitPulls imitates Docker Hub's limit. Setting pulls to 0 starts a new window.
func (w *world) limitPulls(limit int64) (pulls *atomic.Int64) {
	pulls = &atomic.Int64{}
	w.Upstream.Wrap(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		isPull := r.Method == http.MethodGet && strings.HasPrefix(r.Host+r.URL.Path, hubAPI) &&
			strings.Contains(r.URL.Path, "/manifests/") && r.Header.Get("Authorization") != ""
		if isPull && pulls.Add(1) > limit {
			registryError(out, http.StatusTooManyRequests, "TOOMANYREQUESTS")
			return
		}
		next.ServeHTTP(out, r)
	})
	return pulls
}

func TestRunsOnNewWorkspacesGetPastThePullLimit(t *testing.T) {
	w := newWorld(t)
	w.offerFromHub(10)
	pulls := w.limitPulls(24) // of 30; at most four images are left in part

	w.run().exits(1, "429")
	pulls.Store(0)
	w.run().ok()

	pulls.Store(0)
	w.run("--refresh").ok()
	expect.EqualFor(t, "pulls of a refresh", pulls.Load(), 0)
}

func TestFirstRunAsksTheMirrorForNoManifestOfDockerHub(t *testing.T) {
	w := newWorld(t)
	w.offerFromHub(1)
	w.run().ok()
	expect.EqualFor(t, "manifests read", asked(w.Mirror.Stats(), http.MethodGet, "part0/manifests/sha256:"), 0)
	expect.EqualFor(t, "tags resolved", asked(w.Upstream.Stats(), http.MethodGet, "part0/manifests/v1"), 0)
}

func TestCopyInTheWorkspaceDoesNotHideThatAnImageIsGone(t *testing.T) {
	w := newWorld(t)
	image := "docker.io/acme/db@" + w.Upstream.PutImage("docker.io/acme/db:v1", sandbox.Image{})
	w.offerOne(sandbox.Operator{Related: []string{image}})
	pulls := w.limitPulls(100)
	w.stage("discover").ok()
	w.stage("discover").ok()
	expect.EqualFor(t, "pulls", pulls.Load(), 3)

	w.Upstream.Delete(image)

	w.stage("discover").exits(1, image)
}

func TestPlanCountsTheRunsPullsAndSpendsFew(t *testing.T) {
	for _, c := range []struct{ images, spent, unread int }{{2, 6, 0}, {8, 9, 16}} {
		t.Run(fmt.Sprint(c.images, " images"), func(t *testing.T) {
			w := newWorld(t)
			w.offerFromHub(c.images)
			pulls := w.limitPulls(100)

			plan := decode[struct {
				ManifestGets    map[string]int64
				UnreadManifests int
			}](t, w.command("plan", "-o", "json").ok(sandbox.CDNHost).stdout)

			expect.EqualFor(t, "plan's pulls", pulls.Load(), int64(c.spent))
			expect.EqualFor(t, "unread", plan.UnreadManifests, c.unread)
			w.command("plan").ok(fmt.Sprint(3*c.images, " from docker.io"))
			pulls.Store(0)
			w.run().ok()
			expect.EqualFor(t, "the run's pulls", pulls.Swap(0), plan.ManifestGets["docker.io"])
			w.command("plan").ok("No change", "registry-1.docker.io")
			expect.EqualFor(t, "an idle plan's pulls", pulls.Load(), 0)
		})
	}
}

func TestDiscoverGetsPastThePullLimitInOneWorkspace(t *testing.T) {
	w := newWorld(t)
	w.offerFromHub(10)
	pulls := w.limitPulls(15) // of 30

	w.stage("discover").exits(1, "429", "same working directory", "recatalog run")
	pulls.Store(0)
	w.stage("discover").ok()
}
