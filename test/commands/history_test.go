package commands

import (
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// readLock reads the lock at a tag or a digest.
func (w *world) readLock(name string) *model.Publication {
	w.t.Helper()
	pub, err := lock.Unpack(payload(w.t, w, name))
	expect.NoError(w.t, err)
	return pub
}

func TestReturnToAnEarlierCatalogIsANewPublication(t *testing.T) {
	w := newWorld(t)
	app, db := w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("db", "1.0.0")[0]
	var catalogs, locks []string
	for _, offered := range [][]sandbox.Bundle{{app}, {app, db}, {app}} {
		w.offer(offered...)
		w.run().ok("Published a new catalog")
		catalogs, locks = append(catalogs, w.published()), append(locks, w.Mirror.Digest(w.lockTag()))
	}
	expect.EqualFor(t, "the third catalog", catalogs[2], catalogs[0])
	var predecessor string
	var before time.Time
	for n, digest := range locks {
		pub := w.readLock("catalog:" + ref.KeepTag(digest))
		expect.EqualFor(t, "the number", pub.Number, n+1)
		expect.EqualFor(t, "the predecessor", pub.Predecessor, predecessor)
		expect.EqualFor(t, "the catalog", pub.Catalog.Digest, catalogs[n])
		if !pub.Time.After(before) {
			t.Errorf("publication %d has the time %s, which is not after %s", pub.Number, pub.Time, before)
		}
		predecessor, before = digest, pub.Time
	}
	w.run().ok("The catalog has not changed")
	w.wroteNothing()

	// The first lock claims this catalog too, and a repair must not go back to it.
	for _, lost := range []string{w.lockTag(), sandbox.Published} {
		w.Mirror.Delete(lost)
		w.run().ok()
		repaired := w.readLock(w.lockTag())
		expect.EqualFor(t, "the number after the loss of "+lost, repaired.Number, 4)
		expect.EqualFor(t, "the predecessor", repaired.Predecessor, locks[2])
	}
}

func TestNumbersGoOnAfterResetLock(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.offerOne(sandbox.Operator{Package: "db", Version: "1.0.0"})
	w.run("--reset-lock").ok()
	expect.EqualFor(t, "the number", w.readLock(w.lockTag()).Number, 2)
}
