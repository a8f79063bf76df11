package commands

import (
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// forbid answers 412 for the manifests that the mirror has and that match, as Harbor's policies do. Signatures are exempt.
func (w *world) forbid(matches func(repository, digest string) bool) (undo func()) {
	return w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") && !strings.HasSuffix(r.URL.Path, ".sig") {
			found := httptest.NewRecorder()
			next.ServeHTTP(found, r)
			if found.Code == http.StatusOK && matches(strings.TrimPrefix(repositoryOf(r), "olm/"), found.Header().Get("Docker-Content-Digest")) {
				registryError(rw, http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION")
				return
			}
		}
		next.ServeHTTP(rw, r)
	})
}

func (w *world) forbidPulls(repositories ...string) (undo func()) {
	return w.forbid(func(repository, _ string) bool { return slices.Contains(repositories, path.Base(repository)) })
}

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

			expect.EqualFor(t, "conflicts", w.findings(model.TagConflict), nil)
			undo()
			expect.EqualFor(t, "the tag", w.Mirror.Digest(image), w.Upstream.Digest(image))
			w.command("verify").ok()
		})
	}
}

const policyAdvice = "Prevent vulnerable images from running"

func TestCatalogAndLockThatThePolicyHidesArePublished(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	undo := w.forbidPulls("catalog")

	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	w.stage("publish").ok("Published a new catalog", "policy forbids pulling", policyAdvice)

	for _, deleteTag := range []bool{false, true} { // neither may pass for a first run
		if deleteTag {
			w.Mirror.Delete(sandbox.Published)
		}
		w.run().exits(1, "the lock of "+w.Mirror.Repository+"/catalog:latest", policyAdvice, "CVE allowlist")
		w.wroteNothing()
	}
	undo()
	w.run().ok()
	w.command("verify").ok()
}

func TestVulnerableCatalogIsReplaced(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")
	w.offer(bundles[0])
	w.run().ok()
	vulnerable := w.published()
	w.forbid(func(_, digest string) bool { return digest == vulnerable })

	w.run().ok("The catalog has not changed", policyAdvice)
	w.wroteNothing()
	w.command("verify").exits(1, policyAdvice)
	w.run("--refresh").ok("The catalog has not changed")
	w.wroteNothing()

	w.offer(bundles...)
	w.run().ok("Published a new catalog")
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0"})
	w.command("verify").ok()
}

func TestUnreadableCatalogOfAnotherToolIsNotReplaced(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	expect.NoError(t, remote.Write(w.Mirror.Ref(sandbox.Published), empty.Image))
	theirs := w.published()
	w.forbid(func(_, digest string) bool { return digest == theirs })

	w.run("--refresh").exits(1, policyAdvice)
	w.wroteNothing()
}

func TestTagsMoveBesideANeighbourWhereOnlySignedImagesAreServed(t *testing.T) {
	w := newWorld(t)
	const moving, theirs = "quay.io/app/operand:latest", "destination: {catalog: 'team/other:v4.16'}"
	w.forbid(func(repository, digest string) bool {
		return w.Mirror.Digest(repository+":"+ref.SignatureTag(digest)) == ""
	})
	old := w.Upstream.PutImage(moving, sandbox.Image{})
	app := sandbox.Operator{Env: map[string]string{"OPERAND": moving}}
	run := func(config string, offered sandbox.Operator, flags ...string) result {
		w.offerOne(offered)
		w.configure(config)
		return w.run(flags...).ok()
	}
	run("", app)
	run(theirs, app)
	fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
	run("", app, "--refresh")
	expect.EqualFor(t, "the tag that the neighbour relies on", w.Mirror.Digest(moving), old)

	run(theirs, sandbox.Operator{Package: "db", Version: "1.0.0"})
	lacks(t, run("", app, "--refresh").stderr, "no image tag is moved")
	expect.EqualFor(t, "the tag once the neighbour has dropped the image", w.Mirror.Digest(moving), fresh)

	w.offerOne(sandbox.Operator{Package: "queue", Version: "1.0.0"})
	w.configure(theirs)
	w.stage("discover").ok()
	w.stage("copy").ok()
	w.Upstream.PutImage(moving, sandbox.Image{Seed: "latest"})
	expect.Contains(t, run("", app, "--refresh").stderr, "no image tag is moved", "team/other:v4.16")
	expect.EqualFor(t, "the tag while the neighbour may be running", w.Mirror.Digest(moving), fresh)
}

func TestFailedPublishNamesTheTagThatThePolicyKeepsItFromMovingBack(t *testing.T) {
	w := newWorld(t)
	const moving = "quay.io/app/operand:latest"
	vulnerable := w.Upstream.PutImage(moving, sandbox.Image{})
	w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
	w.run().ok()
	w.forbid(func(_, digest string) bool { return digest == vulnerable })
	fixed := w.Upstream.PutImage(moving, sandbox.Image{Seed: "fixed"})
	undo := w.Mirror.Wrap(refuse(http.MethodPut, "/catalog/manifests/lock-", http.StatusForbidden, "DENIED"))

	w.run("--refresh").exits(1, moving+": it could not be moved back", "--refresh")

	undo()
	w.run().exits(1, moving, "--refresh")
	w.run("--refresh").ok()
	expect.EqualFor(t, "the tag", w.Mirror.Digest(moving), fixed)
	w.command("verify").ok()
}
