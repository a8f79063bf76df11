package commands

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/trust"
	"github.com/recatalog/recatalog/internal/trust/trusttest"
)

const withAttachments = "images: {attachments: true}\n"

// cosignAs runs cosign 3, or with the name cosign2 cosign 2, and returns its stdout.
func (w *world) cosignAs(program string, args ...string) string {
	w.t.Helper()
	command := exec.CommandContext(w.ctx, tool(w.t, program), args...)
	command.Env = append(w.Env(), "SSL_CERT_FILE="+w.Mirror.CAFile)
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		w.t.Fatalf("%s %v: %v\n%s", program, args, err, &stderr)
	}
	return string(out)
}

// The vendor's registry is the sandbox's real one, outside the mirror's repository.
func TestRealCosignsSignUpstreamAndVerifyTheMirror(t *testing.T) {
	w := newWorld(t)
	vendor := w.NewKey()
	old, current := w.Mirror.Host+"/vendor/old:1", w.Mirror.Host+"/vendor/current:1"
	for _, name := range []string{old, current} {
		index, err := random.Index(64, 1, 1)
		expect.NoError(t, err)
		expect.NoError(t, remote.WriteIndex(w.Mirror.Ref(name), index))
	}
	predicate := filepath.Join(sandbox.Files{"predicate.json": `{"built": "by the vendor"}`}.Write(t, t.TempDir()), "predicate.json")
	offline := []string{"--yes", "--key", vendor.Private, "--tlog-upload=false"}
	w.cosignAs("cosign2", slices.Concat([]string{"sign", "--recursive"}, offline, []string{old})...)
	w.cosignAs("cosign2", slices.Concat([]string{"attest", "--predicate", predicate}, offline, []string{old})...)
	w.cosignAs("cosign2", "attach", "sbom", "--sbom", predicate, old)
	w.cosignAs("cosign2", slices.Concat([]string{"sign", "--attachment", "sbom"}, offline, []string{old})...)
	w.cosignAs("cosign", slices.Concat([]string{"sign", "--use-signing-config=false"}, offline, []string{current})...)
	w.cosignAs("cosign", slices.Concat([]string{"attest", "--use-signing-config=false", "--predicate", predicate}, offline, []string{current})...)

	w.offerOne(sandbox.Operator{})
	w.configure("images: {attachments: true, extra: ['" + old + "', '" + current + "']}\ntrust: [{images: '" + w.Mirror.Host + "/vendor', key: " + vendor.Public + "}]")
	w.run().ok("verified for 2 images")
	w.command("verify").ok()
	mirrored := func(name string) string { return w.Mirror.Repository + "/" + strings.Replace(name, ":", "-", 1) }
	with := func(key sandbox.Key, command string, more ...string) []string {
		return append([]string{command, "--insecure-ignore-tlog", "--key", key.Public}, more...)
	}
	for _, program := range []string{"cosign2", "cosign"} {
		for _, image := range []string{mirrored(old), mirrored(current)} {
			w.cosignAs(program, with(w.Key(), "verify", image)...)
		}
		w.cosignAs(program, with(vendor, "verify", mirrored(old))...)
		w.cosignAs(program, with(vendor, "verify-attestation", mirrored(old))...)
		attested := w.cosignAs(program, with(w.Key(), "verify-attestation", "--type", "slsaprovenance1", w.Mirror.Repository+"/"+sandbox.Published)...)
		var envelope struct{ Payload []byte }
		expect.NoError(t, json.Unmarshal([]byte(attested), &envelope))
		lock := w.readLock(w.lockTag())
		b := lock.Packages[0].Bundles[0]
		expect.Contains(t, string(envelope.Payload), ref.Hex(w.Upstream.Digest(sandbox.CatalogImage)), ref.Hex(b.SourceDigest), ref.Hex(b.Digest), ref.Hex(lock.ConfigHash), `"recatalog":"devel"`)
	}
	w.cosignAs("cosign2", with(vendor, "verify", "--attachment", "sbom", mirrored(old))...)
	w.cosignAs("cosign", with(vendor, "verify", mirrored(current))...)
	w.cosignAs("cosign", with(vendor, "verify-attestation", mirrored(current))...)

	w.run("--refresh").ok("The catalog has not changed")
	w.wroteNothing()
	rotated := w.NewKey()
	w.run("--key", rotated.Private, "--public-key", w.Key().Public).ok()
	w.cosignAs("cosign", with(rotated, "verify", mirrored(current))...)
}

// attachBoth gives the operator a signature in each of cosign's formats.
func (w *world) attachBoth(image string) {
	vendor := trusttest.NewKey(w.t)
	w.signUpstream(vendor, image)
	w.attach(image, vendor.AsBundle(w.Upstream.Digest(image), trust.SignaturePredicate))
}

// attachedTags lists the suffixes of the tags that lead from an image in the mirror to its attachments.
func (w *world) attachedTags(image string) (suffixes []string) {
	for _, tag := range w.Mirror.Tags(repoOf(image)) {
		if suffix, ok := strings.CutPrefix(tag, ref.ReferrersTag(w.Upstream.Digest(image))); ok {
			suffixes = append(suffixes, suffix)
		}
	}
	return suffixes
}

func TestAttachmentsAreAddedRepairedAndPrunedWithTheirSubject(t *testing.T) {
	w := newWorld(t)
	w.offer(slices.Concat(w.Upstream.PutPackage("old", "1.0.0"), w.Upstream.PutPackage("app", "1.0.0"))...)
	w.attachBoth(oldOperator)
	w.attachBoth(appOperator)
	w.configure("")
	w.run().ok()
	catalog, signatures := w.published(), "quay.io/old/operator:"+ref.SignatureTag(w.Upstream.Digest(oldOperator))
	w.configure(withAttachments)
	w.run().ok()
	expect.EqualFor(t, "the catalog", w.published(), catalog)
	expect.Equal(t, w.attachedTags(oldOperator), []string{"", ".sig"})
	merged, err := w.Mirror.Image(signatures).Manifest()
	expect.NoError(t, err)
	expect.EqualFor(t, "signatures: ours and the vendor's", len(merged.Layers), 2)
	w.run().ok("The catalog has not changed")
	expect.EqualFor(t, "requests when idle", w.Upstream.Stats().Requests, 3)

	w.Mirror.Delete(signatures)
	w.command("verify").exits(1, "the link to its attachment")
	w.run().ok()
	w.command("verify").ok()

	w.configure(withAttachments + "packages: [{name: app}]")
	w.run().ok()
	expect.EqualFor(t, "look-ups of attachments that the lock has", asked(w.Upstream.Stats(), "", "sha256-"), 0)
	kept := w.Mirror.Tags("quay.io/app/operator")
	w.prune("--apply")
	expect.EqualFor(t, "the pruned image's tags", len(w.Mirror.Tags("quay.io/old/operator")), 0)
	expect.EqualFor(t, "the kept one's", w.Mirror.Tags("quay.io/app/operator"), kept)
	w.command("verify").ok()
}

func TestAttachmentThatCannotBeHad(t *testing.T) {
	for name, c := range map[string]struct {
		inMirror bool
		fault    handler
		code     int
	}{
		"upstream is down":    {false, refuse("", "/referrers/", http.StatusServiceUnavailable, "UNAVAILABLE"), 1},
		"upstream forbids it": {false, refuse("", ".sig", http.StatusForbidden, "DENIED"), 0},
		"the mirror refuses it": {true, func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if body := peek(r); strings.Contains(body, `"artifactType"`) {
				registryError(rw, http.StatusBadRequest, "MANIFEST_INVALID")
				return
			}
			next.ServeHTTP(rw, r)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offerOne(sandbox.Operator{})
			w.attachBoth(appOperator)
			w.configure(unsigned + withAttachments)
			server := &w.Upstream.Server
			if c.inMirror {
				server = &w.Mirror.Server
			}
			undo := server.Wrap(c.fault)
			w.run().exits(c.code)
			if c.code == 0 {
				expect.EqualFor(t, "findings", len(w.findings(model.NotAttached)), 1)
				w.command("verify").ok()
			}
			undo()
			w.run().ok()
			expect.Equal(t, w.findings(model.NotAttached), nil)
			expect.Equal(t, w.attachedTags(appOperator), []string{"", ".sig"})
		})
	}
}

// peek reads a manifest's body, and leaves it to be read again.
func peek(r *http.Request) string {
	if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
		return ""
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func TestAttachmentsCrossTheAirGap(t *testing.T) {
	g := newGap(t)
	g.offer(g.Upstream.PutPackage("app", "1.0.0")...)
	g.attachBoth(appOperator)
	first := g.export()
	g.take(first).ok()
	expect.Equal(t, g.attachedTags(appOperator), nil)

	g.outside = withAttachments
	second := g.export(first)
	g.take(second).ok()
	g.offer(slices.Concat(g.Upstream.PutPackage("app", "1.0.0"), g.Upstream.PutPackage("old", "1.0.0"))...)
	g.attachBoth(oldOperator)
	g.take(g.export(second)).ok()
	g.within("verify").ok()
	expect.EqualFor(t, "in the lock", len(g.readLock(g.lockTag()).Attachments), 4)

	g.inside = "sign: {key: " + g.Key().Private + "}\ndestination: {repository: " + g.Mirror.Repository + "/dmz}"
	g.take(g.export()).ok()
	g.inside = "destination: {repository: " + g.Mirror.Repository + "/plant}"
	g.take(g.Mirror.Repository + "/dmz/" + sandbox.Published).ok()
	g.within("verify").ok()
	expect.Contains(t, strings.Join(g.Mirror.Tags("plant/quay.io/old/operator"), " ")+" ", ref.SignatureTag(g.Upstream.Digest(oldOperator))+" ", ref.ReferrersTag(g.Upstream.Digest(oldOperator))+" ")
}

// The policy and the registries.d file are those of the guide.
func TestSkopeoEnforcesTheGuidesPolicy(t *testing.T) {
	w := newWorld(t)
	skopeo := tool(t, "skopeo")
	w.offerOne(sandbox.Operator{})
	w.attachBoth(appOperator)
	w.configure(withAttachments)
	w.run().ok()
	guide, err := os.ReadFile("../../docs/guides/enforce.md")
	expect.NoError(t, err)
	block := func(language, key string) string {
		_, rest, _ := strings.Cut(string(guide), "```"+language+"\n")
		text, _, _ := strings.Cut(rest, "```")
		return strings.NewReplacer("registry.example.com/olm", w.Mirror.Repository, "/etc/containers/olm.pub", key).Replace(text)
	}
	pull := func(key sandbox.Key, image string) string {
		dir := sandbox.Files{"policy.json": block("json", key.Public), "registries.d/olm.yaml": block("yaml", "")}.Write(t, t.TempDir())
		command := exec.CommandContext(w.ctx, skopeo, "--policy", dir+"/policy.json", "--registries.d", dir+"/registries.d", "copy", "--quiet", "docker://"+w.Mirror.Repository+"/"+image, "dir:"+dir+"/out")
		command.Env = append(w.Env(), "SSL_CERT_FILE="+w.Mirror.CAFile)
		out, err := command.CombinedOutput()
		if err == nil {
			return "pulled"
		}
		return string(out)
	}
	for _, image := range []string{sandbox.Published, appOperator, "quay.io/app/operator@" + w.Upstream.Digest(appOperator)} {
		expect.EqualFor(t, image, pull(w.Key(), image), "pulled")
	}
	expect.Contains(t, pull(w.NewKey(), appOperator), "Source image rejected")
	image, err := random.Image(64, 1)
	expect.NoError(t, err)
	expect.NoError(t, remote.Write(w.Mirror.Ref(appOperator), image))
	expect.Contains(t, pull(w.Key(), appOperator), "A signature was required, but no signature exists")
}
