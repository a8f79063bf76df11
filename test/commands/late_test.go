package commands

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const oddImage = "quay.io/odd/operand:1"

// offerOdd publishes 1.0.0 of app and db, and then offers 1.1.0 of both. app's needs oddImage.
func (w *world) offerOdd() {
	app, db := w.Upstream.PutPackage("app", "1.0.0"), w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
	w.offer(app[0], db[0])
	w.run().ok()
	w.offer(app[0], db[0], db[1], w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0", Related: []string{oddImage}}))
}

func TestImageThatCannotBeCopiedStopsOnlyItsPackage(t *testing.T) {
	for name, cause := range map[string]func(w *world) (undo func()){
		"a missing blob": func(w *world) func() {
			return w.Upstream.Wrap(refuse("", "odd/operand/blobs/", http.StatusNotFound, "BLOB_UNKNOWN"))
		},
		"a quarantined blob": func(w *world) func() {
			return w.Upstream.Wrap(refuse("", "odd/operand/blobs/", http.StatusForbidden, "DENIED"))
		},
		"a manifest that the registry has taken down": func(w *world) func() {
			return w.Upstream.Wrap(refuse("", "odd/operand/manifests/", http.StatusUnavailableForLegalReasons, "UNAVAILABLE"))
		},
		"a corrupt blob, whose first byte can be read": func(w *world) func() {
			return w.Upstream.Wrap(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
				if !strings.Contains(r.URL.Path, "odd/operand/blobs/") {
					next.ServeHTTP(out, r)
					return
				}
				_, _ = out.Write(make([]byte, 1<<20))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure("onMissing: hold")
			w.offerOdd()
			undo := cause(w)
			w.run().exits(3, "app (held", oddImage)
			expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})
			w.command("verify").ok()
			w.run().exits(3)
			w.wroteNothing()
			w.command("check").ok("No change")
			undo()
			w.run().ok()
			expect.EqualFor(t, "bundles after the cure", w.bundleNames(), []string{"app.v1.1.0", "db.v1.1.0"})
		})
	}
}

func TestStagesSkipWhatAShardCouldNotCopy(t *testing.T) {
	w := newWorld(t)
	w.configure("onMissing: skip")
	w.offerOdd()
	w.Upstream.Wrap(refuse("", "odd/operand/blobs/", http.StatusNotFound, "BLOB_UNKNOWN"))
	for _, command := range []string{"discover", "copy --shard 1/2", "copy --shard 2/2", "rewrite", "rewrite", "sign", "publish"} {
		w.stage(strings.Fields(command)...).ok()
	}
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})
	expect.EqualFor(t, "skipped", w.findings(model.Skipped), []string{"app.v1.1.0"})
	w.command("verify").ok()
	w.run().ok("The catalog has not changed")
	w.wroteNothing()
	w.run("--refresh").ok("The catalog has not changed")
}

func TestEveryRunOffersARefusedManifestAgain(t *testing.T) {
	for _, repository := range []string{"odd/operand", "bundles/app"} {
		t.Run(repository, func(t *testing.T) {
			w := newWorld(t)
			w.configure(unsigned + "onMissing: hold")
			credentials := sandbox.Credentials{User: "u", Password: sandbox.Secret}
			w.Mirror.RequireCredentials(credentials)
			w.SetCredentials(w.Mirror.Host, credentials)
			w.offerOdd()
			undo := w.Mirror.Wrap(refuse(http.MethodPut, repository+"/manifests/", http.StatusBadRequest, "MANIFEST_INVALID"))
			w.run().exits(3, "app (held")
			expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})

			w.run().exits(3, "The catalog has not changed")
			expect.EqualFor(t, "an idle run's PUTs of the manifest", asked(w.Mirror.Stats(), http.MethodPut, repository+"/manifests/"), 1)
			expect.EqualFor(t, "its writes in all", w.Mirror.Stats().Writes, 1)
			expect.EqualFor(t, "its downloads", w.Upstream.Stats().BlobBytes, 0)
			w.stage("discover").ok("Nothing has changed")

			undo()
			w.Mirror.ResetStats()
			w.command("check").ok("Changed", repository, "only a run can")
			w.command("plan").ok("app.v1.1.0")
			w.wroteNothing()
			w.run().ok()
			expect.EqualFor(t, "bundles after the cure", w.bundleNames(), []string{"app.v1.1.0", "db.v1.1.0"})
			w.command("check").ok("No change")
		})
	}
}

func TestRunThatMeetsTheSameRefusalPublishesNothing(t *testing.T) {
	for name, refusal := range map[string]handler{
		"a layer over the mirror's limit": refuse("", "odd/operand/blobs/uploads", http.StatusRequestEntityTooLarge, "SIZE_INVALID"),
		"an unsupported manifest":         refuse(http.MethodPut, "odd/operand/manifests/", http.StatusBadRequest, "UNSUPPORTED"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure(unsigned + "onMissing: hold")
			w.offerOdd()
			undo := w.Mirror.Wrap(refusal)
			w.run().exits(3, "app (held")
			lock := w.Mirror.Digest(w.lockTag())
			w.run().exits(3, "The catalog has not changed")
			expect.EqualFor(t, "the lock", w.Mirror.Digest(w.lockTag()), lock)
			undo()
			w.run().ok("1 bundle added")
		})
	}
}

func TestFileThatTheMirrorRefusesStopsOnlyItsPackage(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/a.yaml": "a"}.Tarball(t))
	w.offer(w.Upstream.PutOperator(withTarball("1.0.0")), w.Upstream.PutPackage("db", "1.0.0")[0])
	undo := w.Mirror.Wrap(refuse("", "olm/files/blobs/uploads", http.StatusRequestEntityTooLarge, "SIZE_INVALID"))
	w.run().exits(1, "413")

	w.configure(unsigned + "onMissing: hold")
	w.workspace = ""
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	w.stage("publish").exits(3, "app (not published)", tarballURL)
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"db.v1.0.0"})
	w.run().exits(3, "The catalog has not changed")
	undo()
	w.run().ok("1 bundle added")
}

func TestBundleThatTheRewritePushesOverOLMsLimitIsHeld(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: hold")
	w.offer(w.Upstream.PutOperator(justUnderTheLimit(t)), w.Upstream.PutPackage("db", "1.0.0")[0])
	w.run().exits(3, "app (not published)", "1 MiB")
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"db.v1.0.0"})

	w.configure(unsigned + "onMissing: hold\nimages: {ignore: [quay.io/app]}")
	w.run().ok("1 bundle added")
}

func TestCopyThatFailsEndsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		status int
	}{
		"in an outage":          {"onMissing: hold\nnetwork: {retries: 0}", http.StatusServiceUnavailable},
		"under onMissing: fail": {"", http.StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure(unsigned + c.config)
			w.offerOdd()
			before := w.published()
			w.Upstream.Wrap(refuse("", "odd/operand/blobs/", c.status, "UNKNOWN"))
			w.run().exits(1, "quay.io/odd/operand", "app.v1.1.0")
			expect.EqualFor(t, "the catalog", w.published(), before)
		})
	}
}

func TestCDNThatIsBlockedAfterDiscoverIsNoPackagesFault(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: skip")
	w.offerOdd()
	w.stage("discover").ok()
	w.Proxy.Deny(sandbox.CDNHost)
	w.stage("copy").exits(1, "have the proxy allow "+sandbox.CDNHost)
}
