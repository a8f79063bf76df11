package commands

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestDiscoverRefusesANamespaceThatThePackageCannotUse(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{Modes: []string{"OwnNamespace"}})
	w.configure(unsigned + "packages: [{name: app, namespace: operators}]")
	w.command("discover", "--workspace", t.TempDir()).exits(2, "set another namespace")
	w.configure(unsigned + "packages: [{name: app, namespace: team}]")
	w.command("discover", "--workspace", t.TempDir()).ok()
}

func TestDiscoverRefusesACacheForACatalogThatOPMDoesNotServe(t *testing.T) {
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
	w.command("discover", "--workspace", t.TempDir()).exits(2, "turn destination.prebuildCache off")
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
	equal(t, "the tag", w.Mirror.Digest(moving), fresh)
	published := w.Mirror.Digest("runs:latest")
	w.Mirror.Delete("runs:latest")
	w.run().ok()
	equal(t, "the catalog", w.Mirror.Digest("runs:latest"), published)
	w.command("verify").ok()
}
