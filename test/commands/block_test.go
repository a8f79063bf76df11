package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestBlockedBundleIsNoBridge(t *testing.T) {
	w := newWorld(t)
	w.publishUpTo(0)
	w.configure(unsigned + "block: {bundles: [app.v1.1.0, ap.v9]}")
	w.publishUpTo(2)
	expect.Equal(t, w.bundleNames(), []string{"app.v1.2.0"})
	expect.EqualFor(t, "requests for it", asked(w.Upstream.Stats(), "", "manifests/v1.1.0"), 0)
	expect.Equal(t, w.findings(model.Blocked), []string{"app.v1.1.0"})
	expect.Contains(t, w.output("report.json"), "the upgrade path goes through app.v1.1.0, which is blocked", `lists \"ap.v9\", which is not in the catalog`)
	w.run().ok("The catalog has not changed")
	w.wroteNothing()

	w.configure(unsigned)
	w.run().ok()
	expect.Equal(t, w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0"})
}

func TestBlockedImageIsNeverCopied(t *testing.T) {
	const operand = "ghcr.io/app/operand:v1.1.0"
	for name, spell := range map[string]func(w *world) string{
		"tag":    func(*world) string { return operand },
		"digest": func(w *world) string { return "ghcr.io/app/operand@" + w.Upstream.Digest(operand) },
		"any":    func(w *world) string { return "*@" + w.Upstream.Digest(operand) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0")...)
			block := unsigned + "versions: all\nblock: {images: ['" + spell(w) + "']}\n"
			w.configure(block)
			w.run().exits(1, operand, "block.images")
			w.configure(block + "onMissing: skip")
			w.run().ok()
			expect.Equal(t, w.bundleNames(), []string{"app.v1.0.0"})
			expect.EqualFor(t, "the mirror's copy", w.Mirror.Digest("ghcr.io/app/operand@"+w.Upstream.Digest(operand)), "")
			w.command("verify").ok()
			w.run().ok("The catalog has not changed")
			w.wroteNothing()
		})
	}
}

func TestBlockOverridesHold(t *testing.T) {
	for _, block := range []string{"bundles: [app.v1.1.0]", "images: [quay.io/app/operator:v1.1.0]", "images: [quay.io/sandbox/app-bundle:v1.1.0]"} {
		t.Run(block, func(t *testing.T) {
			w := newWorld(t)
			const hold = unsigned + "versions: all\nonMissing: hold\n"
			w.configure(hold)
			w.publishUpTo(1)
			w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")...)
			w.Upstream.Delete("ghcr.io/app/operand:v1.2.0")
			w.run().exits(3)
			w.configure(hold + "block: {" + block + "}")
			for range 2 {
				w.run("--allow-held").ok()
				expect.Equal(t, w.bundleNames(), []string{"app.v1.0.0"})
				lacks(t, w.output("images.txt"), "v1.1.0")
				w.command("verify").ok()
			}
			w.wroteNothing()
		})
	}
}

func TestBlockedExtraImageLeavesThePublication(t *testing.T) {
	w := newWorld(t)
	const tool = "quay.io/tools/debug:1"
	w.Upstream.PutImage(tool, sandbox.Image{})
	const config = unsigned + "onMissing: hold\nimages: {extra: [" + tool + "]}\n"
	w.configure(config)
	w.publishUpTo(0)
	w.configure(config + "block: {images: [quay.io/tools]}")
	w.run("--allow-held").ok()
	lacks(t, w.output("images.txt"), "tools")
}

func TestEitherSideOfAnAirGapCanBlock(t *testing.T) {
	g := newGap(t)
	g.outside = "versions: all\n"
	g.release("1.0.0")
	first := g.export()
	g.take(first).ok()
	g.release("1.0.0", "1.1.0")
	second := g.export(first)
	g.take(second).ok()
	g.inside = "block: {bundles: [app.v1.1.0]}"
	g.take(second).ok()
	g.versionsAre("app.v1.0.0")
	g.inside, g.outside = "", "versions: all\nblock: {bundles: [app.v1.0.0]}"
	g.take(g.export(g.receipt())).ok()
	g.versionsAre("app.v1.1.0")
	g.within("verify").ok()
}
