package commands

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestKeyRotationSignsEarlierPublications(t *testing.T) {
	w := newWorld(t)
	tool(t, "cosign")
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.configure("")
	w.offer(bundles[0])
	w.run().ok()
	earlier := strings.Fields(w.output("images.txt"))
	expect.Contains(t, w.output("images.txt"), "quay.io/app/operator", "bundles/app", w.published())
	w.offer(bundles...)
	w.run().ok()
	lacks(t, w.output("images.txt"), w.Upstream.Digest("quay.io/app/operator:v1.0.0"))

	next := w.NewKey()
	w.configure(fmt.Sprintf("sign: {key: %q, publicKeys: [%q]}", next.Private, w.Key().Public))
	w.run().ok()
	expect.NoError(t, w.cosignVerify(next, slices.Concat(earlier, strings.Fields(w.output("images.txt")))...))
	w.configure(fmt.Sprintf("sign: {key: %q}", next.Private))
	w.run().ok("The catalog has not changed")
	w.wroteNothing()
}

func TestTrustLockKeepsTheHistoryOfAnUnsignedMirror(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")
	w.offer(bundles[0])
	w.run().ok()
	lock := w.Mirror.Digest(w.lockTag())
	w.offer(bundles...)
	w.configure("")
	w.run("--trust-lock", ref.Digest([]byte("another lock"))).exits(1, "does not verify", "--trust-lock "+lock)
	w.wroteNothing()

	w.run("--trust-lock", lock).ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0"})
	expect.EqualFor(t, "the predecessor", w.readLock(w.lockTag()).Predecessor, lock)
	w.command("verify").ok()
	w.command("check").ok("No change")
}

func TestTrustLockSignsALockThatHasLostItsSignature(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure("")
	w.run().ok()
	catalog, lock := w.published(), w.Mirror.Digest(w.lockTag())
	w.Mirror.Delete("catalog:" + ref.SignatureTag(lock))
	w.command("check").exits(1, "--trust-lock "+lock)

	// As in the Pipeline: only sign has the private key, and only the first two get the flag.
	w.configure(fmt.Sprintf("sign: {key: absent.key, publicKeys: [%q]}", w.Key().Public))
	w.command("check", "--trust-lock", lock).ok("Changed")
	for _, stage := range [][]string{{"discover", "--trust-lock", lock}, {"copy"}, {"rewrite"}, {"sign", "--key", w.Key().Private}, {"publish"}} {
		w.stage(stage...).ok()
	}
	expect.EqualFor(t, "the catalog", w.published(), catalog)
	w.command("verify").ok()
}

func TestTrustLockTakesOnlyADigest(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run("--trust-lock", "latest").exits(2, "--trust-lock", "digest")
	w.wroteNothing()
}
