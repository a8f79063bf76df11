package commands

import (
	"net/http"
	"testing"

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
	equal(t, "bundles", w.bundleNames(), []string{"good.v1.0.0"})
	equal(t, "missing", w.findings(model.Missing), []string{image})
}
