package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestCatalogsOfOneRepositoryNeverMoveEachOthersTags(t *testing.T) {
	for _, neighbour := range []string{"catalog:staging", "other:latest"} {
		t.Run(neighbour, func(t *testing.T) {
			w := newWorld(t)
			const moving = "quay.io/app/operand:latest"
			ours, theirs := unsigned, unsigned+"destination: {catalog: '"+neighbour+"'}"
			old := w.Upstream.PutImage(moving, sandbox.Image{})
			w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
			w.run().ok()
			w.configure(theirs)
			w.run().ok()
			theirCatalog := w.Mirror.Digest(neighbour)

			fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
			w.configure(ours)
			w.run("--refresh").ok()
			expect.EqualFor(t, "the tag that the neighbour relies on", w.Mirror.Digest(moving), old)
			expect.EqualFor(t, "clashes", w.findings(model.TagConflict), []string{moving})
			expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), fresh)
			w.command("verify").ok()
			w.configure(theirs)
			expect.EqualFor(t, "the neighbour's catalog", w.Mirror.Digest(neighbour), theirCatalog)
			w.command("verify").ok()
			w.run().ok("The catalog has not changed")
			w.wroteNothing()

			w.offerOne(sandbox.Operator{Package: "db", Version: "1.0.0"})
			w.run().ok()
			w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": moving}})
			w.configure(ours)
			w.run("--refresh").ok()
			expect.EqualFor(t, "the tag once the neighbour has dropped the image", w.Mirror.Digest(moving), fresh)
		})
	}
}
