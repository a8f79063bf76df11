package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// holdApp publishes app and db, and then offers a new db, and for app only a broken version. It returns the published bundle of app.
func (w *world) holdApp() string {
	w.configure(unsigned + "onMissing: hold\npackages: [{name: app}, {name: db}]")
	app, db := w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
	w.offer(app, db[0])
	w.run().ok()
	w.offer(db[0], db[1], w.broken(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0"}))
	w.Upstream.Delete(app.Image)
	return w.Mirror.Catalog(sandbox.Published).Bundles[0].Image
}

func TestHeldPackageOutlivesWhatTheMirrorLost(t *testing.T) {
	for _, lost := range []string{"the catalog", "its bundle"} {
		t.Run(lost, func(t *testing.T) {
			w := newWorld(t)
			bundle := w.holdApp()
			w.run().exits(3)
			catalog := w.published()
			w.Mirror.Delete(map[string]string{"the catalog": "catalog@" + catalog, "its bundle": bundle}[lost])

			for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
				w.stage(stage).ok()
			}
			w.stage("publish").exits(3, "app (held")

			expect.EqualFor(t, "the catalog", w.published(), catalog)
			w.command("verify").ok()
			w.command("check").ok("No change")
		})
	}
}

func TestHeldPackageThatCannotBeRestoredLeavesTheCatalog(t *testing.T) {
	w := newWorld(t)
	bundle := w.holdApp()
	w.Mirror.Delete("catalog@" + w.published())
	for _, tag := range w.Mirror.Tags("bundles/app") {
		if name := "bundles/app@" + w.Mirror.Digest("bundles/app:"+tag); w.Mirror.Repository+"/"+name != bundle {
			w.Mirror.Delete(name) // the originals
		}
	}

	w.run().exits(3, "app: the package was removed, because it was to be held back, and the mirror has lost")

	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"db.v1.1.0"})
	w.command("verify").ok()
	w.run("--refresh").exits(3, "app (not published)")
}
