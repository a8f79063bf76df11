package commands

import (
	"net/http"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const deadImage = "gcr.io/kubebuilder/kube-rbac-proxy:v0.8.0"

// broken puts a version that declares an image which upstream lacks.
func (w *world) broken(o sandbox.Operator) sandbox.Bundle {
	o.Related = append(o.Related, deadImage)
	bundle := w.Upstream.PutOperator(o)
	w.Upstream.Delete(deadImage)
	return bundle
}

func TestDeadImageFailsTheRunAndNamesItsBundles(t *testing.T) {
	w := newWorld(t)
	w.offer(w.broken(sandbox.Operator{Package: "app", Version: "1.0.0"}), w.broken(sandbox.Operator{Package: "db", Version: "2.0.0"}))
	failures := w.run("-o", "json").exits(1, "images.substitute", "onMissing").failures()
	expect.EqualFor(t, "failures", len(failures), 1)
	expect.EqualFor(t, "the image", failures[0].Image, deadImage)
	expect.EqualFor(t, "its bundles", failures[0].Bundles, []string{"app.v1.0.0", "db.v2.0.0"})
	expect.EqualFor(t, "look-ups", asked(w.Upstream.Stats(), "", "kube-rbac-proxy/manifests"), 1)
	expect.EqualFor(t, "the tag", w.published(), "")

	w.Upstream.PutImage("quay.io/brancz/kube-rbac-proxy:v0.8.0", sandbox.Image{})
	w.configure(unsigned + "images: {substitute: [{from: gcr.io/kubebuilder/kube-rbac-proxy, to: quay.io/brancz/kube-rbac-proxy}]}")
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.pinned("quay.io/brancz/kube-rbac-proxy:v0.8.0"))
	lacks(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "gcr.io")
}

func TestMirroredImageSurvivesItsRemovalUpstream(t *testing.T) {
	w := newWorld(t)
	first := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{deadImage}})
	pinned := w.pinned(deadImage)
	w.configure(unsigned + "versions: all")
	w.offer(first)
	w.run().ok()
	w.offer(first, w.broken(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0"}))
	w.Upstream.Delete(first.Image)
	for _, flags := range [][]string{nil, {"--refresh"}} {
		w.run(flags...).ok()
		expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), pinned)
		expect.Contains(t, w.Mirror.Bundle("app.v1.1.0").CSV(), pinned)
	}
	expect.EqualFor(t, "gone upstream", w.findings(model.RemovedUpstream), []string{first.Image, deadImage})
}

func TestMirrorsOwnTagIsNotTakenOnTrust(t *testing.T) {
	w := newWorld(t)
	planted := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{deadImage}})
	w.offer(planted)
	w.configure(unsigned + "destination: {catalog: someone-else}")
	w.run().ok()
	w.Upstream.Delete(deadImage)
	w.configure(unsigned)
	w.run().exits(1, deadImage)
}

func TestHoldKeepsAPackageAsItWasPublished(t *testing.T) {
	w := newWorld(t)
	app, db := w.Upstream.PutPackage("app", "1.0.0"), w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
	w.configure(unsigned + "onMissing: hold")
	w.offer(app[0], db[0])
	w.run().ok()
	before := w.Mirror.Configs(sandbox.Published)["app/catalog.json"]
	w.offer(app[0], db[0], db[1], w.broken(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0"}), w.broken(sandbox.Operator{Package: "new", Version: "1.0.0"}))
	w.run().exits(3, "app (held", deadImage)
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0", "db.v1.1.0"})
	expect.EqualFor(t, "the held package", w.Mirror.Configs(sandbox.Published)["app/catalog.json"], before)
	w.command("verify").ok()
	w.run().exits(3)
	w.wroteNothing()
	expect.EqualFor(t, "held", decode[struct{ Held int }](t, w.run("--allow-held", "-o", "json").ok().stdout).Held, 2)

	w.Upstream.PutImage(deadImage, sandbox.Image{})
	w.run("--refresh").ok()
	expect.EqualFor(t, "bundles once it is back", w.bundleNames(), []string{"app.v1.1.0", "db.v1.1.0", "new.v1.0.0"})
}

func TestSkippedHeadGivesWayToTheNewestCompleteVersion(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: skip")
	w.offer(append(w.Upstream.PutPackage("app", "1.0.0", "1.1.0"),
		w.broken(sandbox.Operator{Package: "app", Version: "1.2.0", Replaces: "1.1.0"}),
		w.broken(sandbox.Operator{Package: "db", Version: "1.0.0"}),
		w.Upstream.PutOperator(sandbox.Operator{Package: "web", Version: "1.0.0", Requires: map[string]string{"db": ">=1.0.0"}}))...)
	w.run().ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "web.v1.0.0"})
	expect.EqualFor(t, "skipped", w.findings(model.Skipped), []string{"app.v1.2.0", "db.v1.0.0"})
	expect.EqualFor(t, "unmet dependencies", len(w.findings(model.Dependency)), 1)
}

func TestSkipNeverEmptiesTheCatalog(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "onMissing: skip")
	w.offer(w.broken(sandbox.Operator{Package: "app", Version: "1.0.0"}))
	w.run().exits(1, "no bundle is left", deadImage)
}

func TestUpstreamsAnswerDecidesByKind(t *testing.T) {
	const image = "private.example.com/app/operand:1"
	cases := map[string]struct {
		cause    func(w *world)
		says     string
		missing  bool
		whenSeen model.FindingKind
	}{
		"not found": {func(w *world) { w.Upstream.Delete(image) }, "404", true, model.NotFound},
		"no credentials": {func(w *world) {
			w.Upstream.RequireCredentials("private.example.com", sandbox.Credentials{User: "u", Password: "p"})
		}, "no credentials for private.example.com", true, model.Unconfirmed},
		"the proxy refuses": {func(w *world) { w.Proxy.Deny("private.example.com") }, "refuses private.example.com (403)", true, model.Unconfirmed},
		"wrong credentials": {func(w *world) {
			w.Upstream.RequireCredentials("private.example.com", sandbox.Credentials{User: "u", Password: "p"})
			w.SetCredentials("private.example.com", sandbox.Credentials{User: "u", Password: sandbox.Secret})
		}, "the credentials for private.example.com were rejected", false, model.Unconfirmed},
		"faults outlast the retries": {func(w *world) {
			w.Upstream.Wrap(refuse("", "private.example.com", http.StatusBadGateway, "DOWN"))
		}, "retries did not help", false, model.Unconfirmed},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			declares := w.Upstream.PutOperator(sandbox.Operator{Package: "declares", Version: "1.0.0", Related: []string{image}})
			mentions := w.Upstream.PutOperator(sandbox.Operator{Package: "mentions", Version: "1.0.0", Env: map[string]string{"OPERAND": image}})
			c.cause(w)
			w.offer(declares, mentions)
			w.configure(unsigned + "onMissing: skip")
			if c.missing {
				w.run().ok()
				expect.Contains(t, w.output("report.json"), c.says)
				expect.EqualFor(t, "missing", w.findings(model.Missing), []string{image})
			} else {
				w.run().exits(1, c.says, "declares.v1.0.0")
				w.offer(mentions)
				w.run().ok()
			}
			expect.EqualFor(t, "bundles", w.bundleNames(), []string{"mentions.v1.0.0"})
			expect.EqualFor(t, "findings", w.findings(c.whenSeen), []string{image})
			expect.Contains(t, w.Mirror.Bundle("mentions.v1.0.0").CSV(), "value: "+image)
		})
	}
}

func TestUnconfirmedImageIsAskedAboutAgain(t *testing.T) {
	w := newWorld(t)
	const image = "blocked.example.com/app/operand:1"
	w.Upstream.PutImage(image, sandbox.Image{})
	app := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"OPERAND": image}})
	w.offer(app)
	w.Proxy.Deny("blocked.example.com")
	w.run().ok("app (incomplete)")
	w.Proxy.Deny()
	w.offer(app, w.Upstream.PutPackage("db", "1.0.0")[0])
	w.run().ok("1 rebuilt")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "value: "+w.Mirror.Repository+"/"+image)

	w.Upstream.Wrap(refuse("", "blocked.example.com", http.StatusBadGateway, "DOWN"))
	w.run("--refresh").ok("The catalog has not changed")
}

func TestMissingExtraImageCountsAsHeld(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure(unsigned + "onMissing: hold\nimages: {extra: [" + deadImage + "]}")
	w.run().exits(3, deadImage)
}

func TestImageSurvivesARepositoryThatTheCredentialsNoLongerCover(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	credentials := sandbox.Credentials{User: "u", Password: "p"}
	w.Upstream.RequireCredentials("quay.io", credentials)
	w.SetCredentials("quay.io", credentials)
	w.run().ok()
	w.Upstream.Wrap(refuse("", "/v2/app/operator/", http.StatusUnauthorized, "UNAUTHORIZED"))
	w.run("--refresh").ok("The catalog has not changed")
	w.Mirror.Empty()
	w.run().exits(1, "the credentials for quay.io have no access to this repository")
}
