package commands

import (
	"net/http"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestRollbackSurvivesTheSchedule(t *testing.T) {
	w := newWorld(t)
	first := w.publishUpTo(0)
	w.command("rollback").exits(1, "no publication before number 1")
	second := w.publishUpTo(1)
	w.publishUpTo(2)
	w.configure(unsigned + "network: {retries: 7}") // a publication with the same catalog
	w.run().ok("The catalog has not changed")

	w.command("rollback").ok("now names publication 2", "OLM does not downgrade", "app.v1.2.0 in channel stable")
	expect.Equal(t, w.published(), second)
	w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0", "1.3.0")...)
	for _, flags := range [][]string{nil, {"--refresh"}} {
		w.run(flags...).exits(3, "rolled back to publication 2, so nothing was published")
		w.wroteNothing()
	}
	w.run("--allow-held", "--output", "json").ok(`"rolledBack": true`, `"changed": false`)
	w.command("check", "--output", "json").ok(`"rolledBack": true`, `"changed": false`)
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	w.stage("publish").exits(3)
	w.command("verify").ok()
	w.command("history").ok("The catalog is rolled back")

	w.command("rollback").ok("publication 1")
	expect.Equal(t, w.published(), first)
	w.command("check", "--resume").ok("the rollback has ended")
	w.run("--resume").ok("Published a new catalog")
	expect.EqualFor(t, "the paths of all that was ever published", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0", "app.v1.3.0"})
	expect.Equal(t, w.history(), []string{"1", "2", "3", "4", "5 latest"})
	w.run().ok("The catalog has not changed")
	w.wroteNothing()
}

func TestOnlyANewConfigEndsARollback(t *testing.T) {
	w := newWorld(t)
	first := w.publishUpTo(0)
	w.publishUpTo(1)
	const laptop = unsigned + "network: {retries: 2}"
	w.configure(laptop)
	w.command("rollback").ok()
	w.run().exits(3)
	w.configure(unsigned)
	w.run().exits(3)

	w.configure(unsigned + "block: {bundles: [app.v1.1.0]}")
	w.run().ok()
	expect.EqualFor(t, "the catalog without the bad version", w.published(), first)
	expect.Equal(t, w.history(), []string{"1", "2", "3 latest"})
	w.configure(laptop)
	w.run().ok("Published a new catalog")
}

func TestRollbackMovesImageTagsBack(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "images: {pin: none}")
	old := w.offerMoving("old")
	w.run().ok()
	first := w.published()
	w.Upstream.PutImage(movingTag, sandbox.Image{Seed: "new"})
	w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": movingTag, "MORE": "1"}})
	w.run("--refresh").ok()
	second, fresh := w.published(), w.Mirror.Digest(movingTag)
	w.command("promote", "prod", "--publication", "1").exits(1, "the tag is altered")

	undo := w.Mirror.Wrap(refuse(http.MethodPut, "catalog/manifests/latest", http.StatusForbidden, "DENIED"))
	w.command("rollback").exits(1)
	undo()
	expect.EqualFor(t, "after a failure", []string{w.published(), w.Mirror.Digest(movingTag)}, []string{second, fresh})
	w.run().ok("The catalog has not changed")

	w.command("rollback").ok()
	expect.Equal(t, []string{w.published(), w.Mirror.Digest(movingTag)}, []string{first, old})
	w.command("verify").ok()
	w.command("rollback", "--publication", "2").ok()
	w.command("promote", "prod").ok()
	w.command("rollback", "--publication", "1").exits(1, "needs this tag moved back", "a promoted tag may rely on it")
	w.command("verify", "--tag", "prod").ok()
}

func TestRunThatBeganBeforeARollbackGivesWay(t *testing.T) {
	w := newWorld(t)
	first := w.publishUpTo(0)
	w.publishUpTo(1)
	w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")...)
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	w.command("rollback").ok()
	w.stage("publish").exits(1, "this run's work was not published")
	expect.Equal(t, w.published(), first)
}

func TestRollbackHoldsImportsToo(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	first := g.export()
	g.take(first).ok()
	g.release("1.0.0", "1.1.0")
	g.take(g.export(first)).ok()
	g.within("rollback").ok("publication 1")
	g.release("1.0.0", "1.1.0", "1.2.0")
	third := g.export(g.receipt())
	g.take(third).exits(3, "rolled back")
	g.take(third, "--resume").ok()
	g.versionsAre("app.v1.1.0", "app.v1.2.0")
	g.within("verify").ok()
}
