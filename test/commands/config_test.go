package commands

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestNamespaceThatThePackageCannotUseIsRefusedBeforeAnyCopy(t *testing.T) {
	w := newWorld(t)
	w.offer(append(w.Upstream.PutPackage("db", "1.0.0"), w.Upstream.PutOperator(sandbox.Operator{Package: "web", Version: "1.0.0", Modes: []string{"OwnNamespace"}}))...)
	refused := func() {
		for _, onMissing := range []string{"fail", "hold", "skip"} {
			w.configure(unsigned + "packages: [{name: db}, {name: web, namespace: operators}]\nnetwork: {concurrency: 1}\nonMissing: " + onMissing)
			w.run().exits(2, "set another namespace")
			w.wroteNothing()
		}
	}
	refused()
	w.configure(unsigned + "packages: [{name: web, namespace: team}]")
	w.run().ok()
	refused() // it is published, but upstream is not to blame
}

func TestInstallModesThatNoLongerSuitTheNamespaceStopOnlyTheirPackage(t *testing.T) {
	for onMissing, c := range map[string]struct {
		code    int
		says    string
		bundles []string
	}{
		"fail": {2, "onMissing: hold or skip publishes the rest", []string{"app.v1.0.0", "db.v1.0.0"}},
		"hold": {3, "app (held", []string{"app.v1.0.0", "db.v1.1.0"}},
		"skip": {0, "", []string{"app.v1.0.0", "db.v1.1.0"}},
	} {
		t.Run(onMissing, func(t *testing.T) {
			w := newWorld(t)
			w.configure(unsigned + "packages: [{name: app, namespace: team}, {name: db, namespace: team}]\nonMissing: " + onMissing)
			app, db := w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
			w.offer(app, db[0])
			w.run().ok()
			w.offer(app, db[0], db[1], w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0", Modes: []string{"OwnNamespace"}}))

			w.run().exits(c.code, c.says, `package "app" supports the install modes ["OwnNamespace"]`)

			expect.EqualFor(t, "bundles", w.bundleNames(), c.bundles)
			expect.EqualFor(t, "requests to the mirror for its image", asked(w.Mirror.Stats(), "PUT", "app/operator"), 0)
			w.run("--refresh").exits(c.code)
			expect.EqualFor(t, "bundles after a refresh", w.bundleNames(), c.bundles)
		})
	}
}

func TestCacheForACatalogThatOPMDoesNotServeIsRefusedBeforeAnyCopy(t *testing.T) {
	w := newWorld(t)
	bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0"})
	configs := sandbox.Files{}
	for name, text := range (sandbox.Catalog{Bundles: []sandbox.Bundle{bundle}}).Files(t) {
		configs["configs/"+name] = text
	}
	w.Upstream.PutImage("quay.io/acme/other:1", sandbox.Image{
		Platforms: []string{"linux/amd64"},
		Layers:    []sandbox.Layer{{Files: sandbox.Files{"start": "a server"}}, {Files: configs}},
		Config:    v1.Config{Cmd: []string{"/start"}, Labels: map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"}},
	})
	const source = "source: {catalog: 'quay.io/acme/other:1'}\n"
	w.configure(unsigned + source + "destination: {prebuildCache: true}")
	w.run().exits(2, "turn destination.prebuildCache off")
	w.wroteNothing()
	expect.EqualFor(t, "requests for the operator's image", asked(w.Upstream.Stats(), "", "app/operator"), 0)
	w.configure(unsigned + source)
	w.command("discover", "--workspace", t.TempDir()).ok()
}

func TestCatalogMayShareItsRepositoryWithTheRunRecords(t *testing.T) {
	w := newWorld(t)
	const moving = "quay.io/app/operand:latest"
	w.Upstream.PutImage(moving, sandbox.Image{})
	w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
	w.configure(unsigned + "destination: {catalog: runs}")
	w.run().ok()
	w.run().ok("The catalog has not changed")
	w.wroteNothing()

	fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
	lacks(t, w.run("--refresh").ok().stderr, "no image tag is moved") // moving it reads the records
	expect.EqualFor(t, "the tag", w.Mirror.Digest(moving), fresh)
	published := w.Mirror.Digest("runs:latest")
	w.Mirror.Delete("runs:latest")
	w.run().ok()
	expect.EqualFor(t, "the catalog", w.Mirror.Digest("runs:latest"), published)
	w.command("verify").ok()
}
