package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestBundleIsRebuiltFromItsStoredOriginal(t *testing.T) {
	w := newWorld(t)
	const changed = unsigned + "cluster: {pullSecret: mirror}"
	app := w.Upstream.PutPackage("app", "1.0.0")[0]
	w.offer(app)
	w.configure(changed)
	w.run().ok()
	fromUpstream := w.published()
	w.configure(unsigned)
	w.run().ok("1 rebuilt")

	image, err := ref.Parse(app.Image)
	expect.NoError(t, err)
	w.Upstream.Delete(image.At(app.Digest).String())
	w.configure(changed)
	w.run().ok("1 rebuilt")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "imagePullSecrets")
	expect.EqualFor(t, "the catalog", w.published(), fromUpstream)
	expect.EqualFor(t, "gone upstream", w.findings(model.RemovedUpstream), []string{app.Image})

	w.Mirror.Delete(w.Mirror.Catalog(sandbox.Published).Bundles[0].Image)
	w.run().ok()
	expect.EqualFor(t, "the catalog once the mirror has lost the bundle too", w.published(), fromUpstream)
	w.command("verify").ok()
}
