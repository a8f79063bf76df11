package commands

import (
	"net/http"
	"strings"
	"testing"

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
	for name, c := range map[string]struct {
		cause func(w *world) (undo func())
		retry []string // the flags of the run that notices the cure
	}{
		"a missing blob": {cause: func(w *world) func() {
			return w.Upstream.Wrap(refuse("", "odd/operand/blobs/", http.StatusNotFound, "BLOB_UNKNOWN"))
		}},
		"a quarantined blob": {cause: func(w *world) func() {
			return w.Upstream.Wrap(refuse("", "odd/operand/blobs/", http.StatusForbidden, "DENIED"))
		}},
		"a refused manifest": {retry: []string{"--refresh"}, cause: func(w *world) func() {
			return w.Mirror.Wrap(refuse(http.MethodPut, "odd/operand/manifests/", http.StatusBadRequest, "MANIFEST_INVALID"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure("onMissing: hold")
			w.offerOdd()
			undo := c.cause(w)
			w.run().exits(3, "app (held", oddImage)
			equal(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})
			w.command("verify").ok()
			w.run().exits(3)
			w.wroteNothing()
			undo()
			w.run(c.retry...).ok()
			equal(t, "bundles after the cure", w.bundleNames(), []string{"app.v1.1.0", "db.v1.1.0"})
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
	equal(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})
	equal(t, "skipped", w.findings(model.Skipped), []string{"app.v1.1.0"})
	w.command("verify").ok()
	w.run().ok("The catalog has not changed")
	w.wroteNothing()
	w.run("--refresh").ok("The catalog has not changed")
}

func TestBundleThatTheMirrorRefusesIsSkipped(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: skip")
	w.offer(append(w.Upstream.PutPackage("odd", "1.0.0"), w.Upstream.PutPackage("db", "1.0.0")...)...)
	w.Mirror.Wrap(refuse(http.MethodPut, "bundles/odd/manifests/", http.StatusBadRequest, "MANIFEST_INVALID"))
	w.run().ok()
	equal(t, "bundles", w.bundleNames(), []string{"db.v1.0.0"})
	equal(t, "skipped", w.findings(model.Skipped), []string{"odd.v1.0.0"})
}

func TestBundleThatTheRewritePushesOverOLMsLimitIsHeld(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: hold")
	w.offer(w.Upstream.PutOperator(justUnderTheLimit(t)), w.Upstream.PutPackage("db", "1.0.0")[0])
	w.run().exits(3, "app (not published)", "1 MiB")
	equal(t, "bundles", w.bundleNames(), []string{"db.v1.0.0"})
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
			equal(t, "the catalog", w.published(), before)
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
