package commands

import (
	"fmt"
	"os"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestPlainRunRepairsWhatTheMirrorLost(t *testing.T) {
	w := newWorld(t)
	const repository, image = "quay.io/app/operator", "quay.io/app/operator:v1.1.0"
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	// Opening a key is slow, so one world serves every loss, and only run gets the key.
	w.configure(fmt.Sprintf("sign: {key: absent.key, publicKeys: [%q]}", w.Key().Public))
	run := func() { w.run("--key", w.Key().Private).ok() }
	w.offer(bundles[0])
	run()
	w.offer(bundles...)
	run()
	catalog, digest := w.published(), w.Upstream.Digest(image)
	const content = "the mirror has lost "
	for _, loss := range []struct{ name, reason string }{
		{w.lockTag(), "the mirror has lost the lock's tag"},
		{sandbox.Published, "the mirror has lost the catalog's tag"},
		{repository + "@" + digest, content},
		{image, content},
		{repository + ":" + ref.SignatureTag(digest), content},
		{"catalog:" + ref.SignatureTag(catalog), content},
		{w.Mirror.Catalog(sandbox.Published).Bundles[0].Image, content},
		{"catalog@" + catalog, content},
	} {
		t.Log("deleting", loss.name)
		w.Mirror.Delete(loss.name)
		w.command("check").ok("Changed", loss.reason)
		run()
		if w.Mirror.Digest(loss.name) == "" {
			t.Errorf("%s is still lost", loss.name)
		}
		expect.EqualFor(t, "the catalog", w.published(), catalog)
		w.command("verify").ok()
		w.command("check").ok("No change")
	}
}

func TestLockThatHasLostItsContentIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.configure("")
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	catalog := w.published()
	lock, err := w.Mirror.Image(w.lockTag()).Manifest()
	expect.NoError(t, err)
	expect.NoError(t, os.Remove(w.Mirror.BlobFile(lock.Layers[0].Digest.String())))

	w.run().ok()

	expect.EqualFor(t, "the catalog", w.published(), catalog)
	w.command("verify").ok()
}

func TestLockThatAFullMirrorLeftEmptyNamesTheFix(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	expect.NoError(t, os.Truncate(w.Mirror.BlobFile(w.Mirror.Digest(w.lockTag())), 0))
	w.run().exits(1, "if its disk has been full, delete "+w.Mirror.Repository+"/"+w.lockTag())
}

func TestUpgradePathOutlivesALostTagOrLock(t *testing.T) {
	losses := map[string]func(w *world) string{
		"the catalog's tag": func(*world) string { return sandbox.Published },
		"the lock's tag":    (*world).lockTag,
		"the lock":          func(w *world) string { return "catalog@" + w.Mirror.Digest(w.lockTag()) },
	}
	for name, lost := range losses {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")
			w.configure("")
			w.offer(bundles[0])
			w.run().ok()
			w.Mirror.Delete(lost(w))
			w.offer(bundles...)
			w.run().ok()
			expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0"})
			w.command("verify").ok()
		})
	}
}
