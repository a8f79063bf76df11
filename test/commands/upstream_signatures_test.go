package commands

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/trust"
	"github.com/recatalog/recatalog/internal/trust/trusttest"
)

func repoOf(image string) string { return strings.Split(image, ":")[0] }

// attach puts an artifact beside an upstream image. A referrer is listed as cosign 3 lists it, with no type.
func (w *world) attach(image string, a trusttest.Artifact) {
	for _, blob := range a.Blobs {
		w.Upstream.PutBlob(repoOf(image), blob)
	}
	name := repoOf(image)
	if a.Tag != "" {
		name += ":" + a.Tag
	} else {
		index := oci.Index(types.OCIImageIndex, []oci.Descriptor{a.Manifest.Descriptor()})
		w.Upstream.PutManifest(name+":"+ref.ReferrersTag(a.Manifest.Subject.Digest), string(index.MediaType), index.Raw)
	}
	w.Upstream.PutManifest(name, string(a.Manifest.MediaType), a.Manifest.Raw)
}

func (w *world) signUpstream(vendor *trusttest.Signer, images ...string) {
	for _, image := range images {
		w.attach(image, vendor.InTag(w.Upstream.Digest(image)))
	}
}

func keyRule(images string, vendor *trusttest.Signer) string {
	return "trust: [{images: '" + images + "', key: " + vendor.File + "}]\n"
}

const appOperator, appOperand = "quay.io/app/operator:v1.0.0", "ghcr.io/app/operand:v1.0.0"

func TestTrustCoversTheCatalogBundlesAndImages(t *testing.T) {
	w, vendor, keyless := newWorld(t), trusttest.NewKey(t), trusttest.NewKeyless(t, "ci@app.example")
	bundle := w.Upstream.PutPackage("app", "1.0.0")[0]
	w.offer(bundle)
	w.configure(unsigned + "images: {extra: [busybox:1]}\ntrust: [{images: quay.io, key: " + vendor.File + "}, {images: ghcr.io/app, identity: '^ci@', issuer: '" + trusttest.Issuer + "', trustedRoot: " + keyless.File + "}]")
	w.Upstream.PutImage("busybox:1", sandbox.Image{})
	for _, image := range []string{sandbox.CatalogImage, bundle.Image, appOperator} {
		w.run().exits(1, image, "it fails trust[0] for quay.io, with the key", "it has no signature")
		expect.EqualFor(t, "the operator is in the mirror", w.has(appOperator), false)
		w.signUpstream(vendor, image)
	}
	w.run().exits(1, appOperand, "trust[1] for ghcr.io/app, with the identity ^ci@")
	w.attach(appOperand, keyless.AsBundle(w.Upstream.Digest(appOperand), trust.SignaturePredicate))
	w.run().ok("verified for 4 images, counting bundles and the catalog; no trust rule covers 1.")
	told := decode[report.Report](t, w.output("report.json")).Trust
	expect.Equal(t, told.Verified[0], report.Verified{Image: "ghcr.io/app/operand@" + w.Upstream.Digest(appOperand), Rule: "ghcr.io/app", Signer: "ci@app.example at " + trusttest.Issuer})
	expect.Equal(t, told.NotCovered, []string{"docker.io/library/busybox@" + w.Upstream.Digest("busybox:1")})
	expect.Contains(t, w.output("report.html"), "signed by ci@app.example")
	expect.EqualFor(t, "requests to Sigstore", asked(w.Proxy.Stats(), "", "sigstore"), 0)
	w.run().ok("The catalog has not changed")
	expect.EqualFor(t, "requests when idle", w.Upstream.Stats().Requests, 3)
}

func TestNewOrChangedRuleAppliesToWhatIsPublished(t *testing.T) {
	for _, onMissing := range []string{"hold", "skip"} {
		t.Run(onMissing, func(t *testing.T) {
			w, vendor := newWorld(t), trusttest.NewKey(t)
			config := unsigned + "versions: all\nonMissing: " + onMissing + "\n"
			w.configure(config)
			w.offer(slices.Concat(w.Upstream.PutPackage("app", "1.0.0", "1.1.0"), w.Upstream.PutPackage("db", "1.0.0"))...)
			w.run().ok()
			whole := w.published()
			w.signUpstream(vendor, appOperand)
			w.configure(config + keyRule("ghcr.io/app", vendor))

			for _, status := range []int{http.StatusServiceUnavailable, http.StatusForbidden} {
				for _, part := range []string{".sig", "/referrers/"} {
					undo := w.Upstream.Wrap(refuse("", part, status, "DENIED"))
					w.run().exits(1, "its signatures could not be read")
					undo()
				}
			}
			expect.EqualFor(t, "the catalog after faults", w.published(), whole)

			w.run("--allow-held").ok()
			expect.Equal(t, w.bundleNames(), []string{"app.v1.0.0", "db.v1.0.0"})
			lacks(t, w.output("images.txt"), "v1.1.0")
			w.run("--allow-held").ok("The catalog has not changed")
			w.wroteNothing()
			if n := w.Upstream.Stats().Requests; n > 10 {
				t.Errorf("an idle run made %d requests", n)
			}

			w.signUpstream(vendor, "ghcr.io/app/operand:v1.1.0")
			w.command("check").ok("upstream now has a new signature of ghcr.io/app/operand")
			w.run().ok()
			expect.Equal(t, w.published(), whole)

			stranger, err := os.ReadFile(trusttest.NewKey(t).File)
			expect.NoError(t, err)
			expect.NoError(t, os.WriteFile(vendor.File, stranger, 0o600))
			w.command("check").ok("a file of a trust rule has changed")
			w.run("--allow-held").ok()
			expect.Equal(t, w.bundleNames(), []string{"db.v1.0.0"})
			w.command("verify").ok()
		})
	}
}

func TestSignatureIsOfUpstreamsDigestAndOfTheSubstitute(t *testing.T) {
	w, vendor := newWorld(t), trusttest.NewKey(t)
	const substitute = "quay.io/fork/operand:v1.0.0"
	w.offer(w.Upstream.PutPackage("app", "1.0.0")...)
	w.Upstream.PutImage(substitute, sandbox.Image{})
	w.configure(unsigned + keyRule("quay.io/fork", vendor) + "images: {platforms: [linux/amd64], substitute: [{from: ghcr.io/app, to: quay.io/fork}]}")
	w.run().exits(1, "its substitute "+substitute, "trust[0]")
	w.signUpstream(vendor, substitute)
	w.run().ok("verified for 1 image")

	w.Upstream.PutImage(substitute, sandbox.Image{Seed: "moved"})
	w.run("--refresh").exits(1, "it has no signature")
}

func TestUntrustedEmbeddedImageIsOnlyAFinding(t *testing.T) {
	w := newWorld(t)
	const agent = "ghcr.io/app/agent:v1"
	w.Upstream.PutImage(agent, sandbox.Image{})
	image := sandbox.Image{}
	image.Config.Env = []string{"AGENT_IMAGE=" + agent}
	w.Upstream.PutImage(appOperator, image)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	expect.Contains(t, w.output("images.txt"), "agent")
	w.configure(unsigned + keyRule("ghcr.io", trusttest.NewKey(t)))
	w.run().ok("incomplete")
	expect.Equal(t, w.findings(model.Untrusted), []string{agent})
	lacks(t, w.output("images.txt"), "agent")
}

func TestTrustOfTheOutsideDecidesForTheInside(t *testing.T) {
	g, vendor := newGap(t), trusttest.NewKey(t)
	g.outside = "versions: all\nonMissing: hold\n"
	g.offer(g.Upstream.PutPackage("app", "1.0.0", "1.1.0")...)
	first := g.export()
	g.take(first).ok()
	g.signUpstream(vendor, appOperand)
	g.outside += keyRule("ghcr.io", vendor)
	second := t.TempDir()
	g.exportTo(second, "--since", first).exits(3)
	g.take(second).exits(3)
	g.versionsAre("app.v1.0.0")

	g.signUpstream(vendor, "ghcr.io/app/operand:v1.1.0")
	third := g.export(second)
	g.take(third).ok("verified for 2 images")
	g.take(g.export(third)).ok("verified for 2 images")
	g.versionsAre("app.v1.0.0", "app.v1.1.0")
}
