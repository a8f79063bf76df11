package commands

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// forbidPulls answers 412 for the manifests that these repositories have, as Harbor's policies do.
func (w *world) forbidPulls(repositories ...string) (undo func()) {
	return w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		matches := func(repository string) bool { return strings.Contains(r.URL.Path, "/"+repository+"/manifests/") }
		if r.Method == http.MethodPut || !slices.ContainsFunc(repositories, matches) {
			next.ServeHTTP(rw, r)
			return
		}
		found := &statusOnly{header: http.Header{}, status: http.StatusOK}
		next.ServeHTTP(found, r)
		if found.status == http.StatusOK {
			registryError(rw, http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION")
		} else {
			registryError(rw, found.status, "MANIFEST_UNKNOWN")
		}
	})
}

type statusOnly struct {
	header http.Header
	status int
}

func (s *statusOnly) Header() http.Header         { return s.header }
func (s *statusOnly) WriteHeader(status int)      { s.status = status }
func (s *statusOnly) Write(p []byte) (int, error) { return len(p), nil }

func TestTagThatThePolicyHidesDoesNotStopTheNextRun(t *testing.T) {
	const image = "quay.io/app/operator:v1.0.0"
	for name, c := range map[string]struct {
		deadRun   string
		forbidden []string
	}{
		"its own run":                {unsigned, []string{"operator"}},
		"its own run, record too":    {unsigned, []string{"operator", "runs"}},
		"the run of another catalog": {unsigned + "destination: {catalog: \"other:latest\"}", []string{"operator", "runs"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offerOne(sandbox.Operator{})
			undo := w.forbidPulls(c.forbidden...)
			w.configure(c.deadRun)
			w.stage("discover").ok()
			w.stage("copy").ok()

			w.configure(unsigned)
			w.run().ok("policy forbids pulling")

			equal(t, "conflicts", w.findings(model.TagConflict), nil)
			undo()
			equal(t, "the tag", w.Mirror.Digest(image), w.Upstream.Digest(image))
			w.command("verify").ok()
		})
	}
}
