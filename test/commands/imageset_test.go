package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// convert makes the converted file the world's config.
func (w *world) convert(mirror string) result {
	w.t.Helper()
	dir := sandbox.Files{"imageset.yaml": "kind: ImageSetConfiguration\napiVersion: mirror.openshift.io/v2alpha1\nmirror:\n" + mirror}.Write(w.t, w.t.TempDir())
	w.config = filepath.Join(dir, "recatalog.yaml")
	r := w.command("init", "--from-imageset", filepath.Join(dir, "imageset.yaml"), "--to", "docker://"+w.Mirror.Repository, "--unsigned")
	if text, err := os.ReadFile(w.config); err == nil {
		expect.NoError(w.t, os.WriteFile(w.config, fmt.Appendf(text, "network: {caFiles: [%s, %s]}\n", w.Upstream.CAFile, w.Mirror.CAFile), 0o644))
	}
	return r
}

func TestConvertedImageSetMirrorsWhatOcMirrorWould(t *testing.T) {
	w := newWorld(t)
	w.offer(append(w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0", "1.3.0"), w.Upstream.PutPackage("db", "1.0.0", "2.0.0", "3.0.0")...)...)
	w.Upstream.PutImage("quay.io/acme/tools:latest", sandbox.Image{})
	w.convert(`  platform: {channels: [{name: stable-4.16}]}
  operators:
  - catalog: `+sandbox.CatalogImage+`
    packages:
    - {name: app, channels: [{name: stable, minVersion: 1.1.0, maxVersion: 1.2}]}
    - {name: db, bundles: [{name: db.v2.0.0}]}
  - {catalog: `+sandbox.CatalogImage+`, targetCatalog: team/all, targetTag: 4.10, full: true}
  additionalImages: [{name: quay.io/acme/tools}]
  blockedImages: [{name: '^ghcr\.io/(db|other)/'}]
`).ok("mirror.platform (line 4)", w.Mirror.Repository+"/team/all:4.10")
	w.run().ok()
	expect.Equal(t, w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0", "db.v2.0.0"})
	expect.Equal(t, len(w.Mirror.Catalog("team/all:4.10").Bundles), 7)
	expect.Equal(t, w.Mirror.Digest("quay.io/acme/tools:latest"), w.Upstream.Digest("quay.io/acme/tools:latest"))
	expect.Equal(t, asked(w.Upstream.Stats(), "", "db/operand"), 0)
}

func TestUnknownBundleIsAMistakeInTheConfig(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("app", "1.0.0")...)
	w.configure(unsigned + "packages: [{name: app, bundles: [app.1.0.0]}]")
	w.run().exits(2, `package app has no bundle "app.1.0.0"; did you mean "app.v1.0.0"?`)
}

func TestImageSetWithOnlyImagesWorksAndCrossesAnAirGap(t *testing.T) {
	g := newGap(t)
	const image = "quay.io/acme/tools:v1"
	g.Upstream.PutImage(image, sandbox.Image{})
	g.convert("  operators:\n  additionalImages:\n  - name: " + image).ok("1 additional image")
	g.run().ok()
	expect.Equal(t, g.Mirror.Digest(image), g.Upstream.Digest(image))
	g.run().ok()
	g.wroteNothing()
	g.command("verify").ok()
	g.command("report", "--out", "-").ok(image)
	expect.Equal(t, g.command("manifests").ok().stdout, "")
	g.command("manifests", "--only", "itms").ok("source: quay.io")

	disk := filepath.Join(t.TempDir(), "disk")
	g.Mirror.Empty()
	g.outside = "catalogs: [{source: none}]\nimages: {extra: [" + image + "]}"
	g.exportTo(disk).ok()
	g.take(disk).ok()
	expect.Equal(t, g.Mirror.Digest(image), g.Upstream.Digest(image))
}

func TestSourceNoneEmptiesNoCatalog(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.configure(unsigned + "source: {catalog: none}\nimages: {extra: [quay.io/app/operator:v1.0.0]}")
	w.run().exits(2, "another destination.catalog")
	expect.Equal(t, w.bundleNames(), []string{"app.v1.0.0"})
}

func TestImageSetThatGivesNoValidConfigWritesNone(t *testing.T) {
	w := newWorld(t)
	w.convert("  operators: [{catalog: quay.io/a/b:v1, targetCatalog: Not Valid}]").exits(2, "none was written", "Not Valid")
	if _, err := os.Stat(w.config); err == nil {
		t.Error("the config was written")
	}
	w.bare("run", "--config", filepath.Join(filepath.Dir(w.config), "imageset.yaml")).exits(2, "convert it with recatalog init --from-imageset")
}
