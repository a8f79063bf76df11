package commands

import (
	"net/http"
	"testing"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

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
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			const moving = "quay.io/app/operand:latest"
			old := w.Upstream.PutImage(moving, sandbox.Image{})
			w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
			fail(w)
			equal(t, "the tag that was left", w.Mirror.Digest(moving), old)

			fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
			w.run().ok()
			equal(t, "the tag", w.Mirror.Digest(moving), fresh)
			equal(t, "clashes", w.findings(model.TagConflict), nil)
			w.command("verify").ok()
			afterFailure := w.published()
			w.Mirror.Empty()
			w.run().ok()
			equal(t, "the catalog", afterFailure, w.published())
		})
	}
}
