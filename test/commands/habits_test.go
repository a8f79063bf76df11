package commands

import (
	"net/http"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestPlain401AfterAGoodLoginCountsAsMissing(t *testing.T) {
	w := newWorld(t)
	const image = "quay.io/closed/server:1"
	w.offer(w.Upstream.PutOperator(sandbox.Operator{Package: "db", Version: "1.0.0", Related: []string{image}}), w.Upstream.PutPackage("good", "1.0.0")[0])
	credentials := sandbox.Credentials{User: "u", Password: "p"}
	w.Upstream.RequireCredentials("quay.io", credentials)
	w.SetCredentials("quay.io", credentials)
	w.Upstream.Wrap(refuse("", "/v2/closed/", http.StatusUnauthorized, "UNAUTHORIZED"))
	w.configure(unsigned + "onMissing: skip")
	w.run().ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"good.v1.0.0"})
	expect.EqualFor(t, "missing", w.findings(model.Missing), []string{image})
}

func TestCaches404IsAskedAboutAgain(t *testing.T) {
	w := newWorld(t)
	const image, cache = "vendor.example.com/app/operand:1", "harbor.example.com/vendor"
	app := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"OPERAND": image}})
	w.offer(app)
	w.Upstream.PutImage(cache+"/app/operand:1", sandbox.Image{})
	undo := w.Upstream.Wrap(refuse("", "/v2/vendor/", http.StatusNotFound, "NOT_FOUND"))
	w.configure(unsigned + "network: {pullThrough: {vendor.example.com: " + cache + "}}")
	w.run().ok()
	expect.EqualFor(t, "unconfirmed", w.findings(model.Unconfirmed), []string{image})
	undo()
	w.offer(app, w.Upstream.PutPackage("db", "1.0.0")[0])
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "value: "+w.Mirror.Repository+"/"+image)
}
