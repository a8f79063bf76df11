package commands

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// failAtTheCatalogsTag leaves what a kill would: the mirror takes no write from there on.
func (w *world) failAtTheCatalogsTag() {
	var isDown atomic.Bool
	undo := w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPut(r, "/catalog/manifests/latest") || isDown.Load() {
			isDown.Store(true)
			registryError(rw, http.StatusServiceUnavailable, "UNAVAILABLE")
			return
		}
		next.ServeHTTP(rw, r)
	})
	defer undo()
	w.run().exits(1)
}

func TestWhatAFailedRunLeftDoesNotChangeTheNextCatalog(t *testing.T) {
	failures := map[string]func(w *world){
		"stopped after copy": func(w *world) {
			w.stage("discover").ok()
			w.stage("copy").ok()
		},
		"failed at the lock's tag": func(w *world) {
			undo := w.Mirror.Wrap(refuse(http.MethodPut, "/catalog/manifests/lock-latest-", http.StatusServiceUnavailable, "UNAVAILABLE"))
			defer undo()
			w.run().exits(1)
		},
		"failed at the catalog's tag": (*world).failAtTheCatalogsTag,
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			const moving = "quay.io/app/operand:latest"
			old := w.Upstream.PutImage(moving, sandbox.Image{})
			w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
			fail(w)
			expect.EqualFor(t, "the tag that was left", w.Mirror.Digest(moving), old)

			fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
			w.run().ok()
			expect.EqualFor(t, "the tag", w.Mirror.Digest(moving), fresh)
			expect.EqualFor(t, "clashes", w.findings(model.TagConflict), nil)
			w.command("verify").ok()
			afterFailure := w.published()
			w.Mirror.Empty()
			w.run().ok()
			expect.EqualFor(t, "the catalog", afterFailure, w.published())
		})
	}
}

func TestDeletedTagIsNotRecoveredFromALaterRunThatFailed(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.offer(bundles[0])
	w.run().ok()
	published := w.published()
	w.offer(bundles...)
	w.failAtTheCatalogsTag()
	w.Mirror.Delete(sandbox.Published)

	w.offer(bundles[0])
	w.run().ok()

	expect.EqualFor(t, "the catalog", w.published(), published)
	expect.EqualFor(t, "the number", w.readLock(w.lockTag()).Number, 1)
}

func TestDeletedTagIsRecoveredFromAResetAndNotFromBeforeIt(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")
	for n := range 2 {
		w.offer(bundles[:n+1]...)
		w.run().ok()
	}
	w.Mirror.Delete(sandbox.Published)
	w.offer(bundles...)
	w.run("--reset-lock").ok()
	published := w.published()
	expect.EqualFor(t, "the number", w.readLock(w.lockTag()).Number, 3)
	w.Mirror.Delete(sandbox.Published)

	w.run().ok()

	expect.EqualFor(t, "the catalog", w.published(), published)
}

func TestLockThatWasNotMarkedAsPublishedIsMarkedByTheNextRun(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	undo := w.Mirror.Wrap(refuse(http.MethodPut, "/catalog/manifests/published-", http.StatusServiceUnavailable, "UNAVAILABLE"))
	w.run().ok("Published a new catalog", "could not be marked as published")
	undo()
	lock := w.Mirror.Digest(w.lockTag())

	w.run().ok("The catalog has not changed")

	w.Mirror.Delete(w.lockTag())
	w.Mirror.Delete(sandbox.Published)
	w.run().ok()
	expect.EqualFor(t, "the lock", w.Mirror.Digest(w.lockTag()), lock)
}
