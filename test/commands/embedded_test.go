package commands

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operatorImage = "quay.io/app/operator:v1.0.0"
	embeddedAgent = "ghcr.io/acme/agent:1.2"
	baseSize      = 100_000
)

// putAnsible puts an Ansible operator's image, whose role has these defaults.
func (w *world) putAnsible(name, defaults string, env ...string) {
	files := sandbox.Files{"opt/ansible/watches.yaml": "- {kind: App, role: app}", "opt/ansible/roles/app/defaults/main.yml": defaults}
	w.Upstream.PutImage(name, sandbox.Image{Config: v1.Config{Env: env}, Layers: []sandbox.Layer{{Seed: "base", Size: baseSize}, {Files: files}}})
}

func (w *world) putImages(names ...string) {
	for _, name := range names {
		w.Upstream.PutImage(name, sandbox.Image{})
	}
}

// newEmbeddingWorld offers an operator whose image names embeddedAgent.
func newEmbeddingWorld(t *testing.T) *world {
	w := newWorld(t)
	w.putAnsible(operatorImage, "agent_image: "+embeddedAgent)
	w.putImages(embeddedAgent)
	w.offerOne(sandbox.Operator{})
	return w
}

func (w *world) report() report.Report { return decode[report.Report](w.t, w.output("report.json")) }

func (w *world) verdictIs(want model.Offline) {
	w.t.Helper()
	if pkg := w.report().Packages[0]; pkg.Offline != want || (pkg.Status == report.WorksOffline) != (want == model.Ready) {
		w.t.Errorf("got %s and %s, want %s: %+v", pkg.Offline, pkg.Status, want, pkg.Findings)
	}
}

func (w *world) finding(kind model.FindingKind) report.Finding {
	w.t.Helper()
	findings := w.report().Packages[0].Findings
	at := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == kind })
	if at < 0 {
		w.t.Fatalf("no finding is %s: %+v", kind, findings)
	}
	return findings[at]
}

func (w *world) mirrors(image string, want bool) {
	w.t.Helper()
	expect.EqualFor(w.t, image+" is mirrored", w.Mirror.Digest(image) != "", want)
}

func (w *world) downloadedEachBlobOnce() {
	w.t.Helper()
	stats := w.Upstream.Stats()
	expect.EqualFor(w.t, "bytes downloaded", stats.BlobBytes, stats.UniqueBlobBytes)
}

func TestImagesInAGoOperatorAreMirroredAndSigned(t *testing.T) {
	w := newWorld(t)
	w.configure("")
	program := sandbox.Program{Flags: []string{"-ldflags=-s -w -X main.version=v1.0.0"}, Files: sandbox.Files{"main.go": `package main
var version = "dev"
func main() { println("ghcr.io/acme/db:16.2"+version[:0], "quay.io/acme/agent:"+version, "Try quay.io/acme/sample:1.0 first.") }`}}.Build(t)
	w.Upstream.PutImage(operatorImage, sandbox.Image{Config: v1.Config{Entrypoint: []string{"/manager"}}, Layers: []sandbox.Layer{{Files: sandbox.Files{"manager": program}}}})
	w.putImages("ghcr.io/acme/db:16.2", "quay.io/acme/agent:v0.9.0", "quay.io/acme/agent:v1.0.0", "quay.io/acme/sample:1.0")
	w.offerOne(sandbox.Operator{})
	w.command("plan").ok("leaves out the embedded images of 1 bundle")
	w.run().ok("1 redirect")
	w.downloadedEachBlobOnce()
	w.verdictIs(model.Redirect)
	for image, want := range map[string]bool{"ghcr.io/acme/db:16.2": true, "quay.io/acme/agent:v1.0.0": true, "quay.io/acme/agent:v0.9.0": false, "quay.io/acme/sample:1.0": false} {
		w.mirrors(image, want)
	}
	w.command("verify").ok("12 manifests", "12 signatures")
	found := w.finding(model.NotRepointed)
	expect.Equal(t, []string{found.Value, found.File, found.Field}, []string{"ghcr.io/acme/db:16.2", "/manager", "a string in main.main"})
	expect.Contains(t, w.command("manifests", "--only", "itms").ok().stdout, "source: ghcr.io")
}

func TestEachVerdictIsInEveryOutput(t *testing.T) {
	w := newWorld(t)
	w.putImages(embeddedAgent, "quay.io/acme/web:2.0")
	var bundles []sandbox.Bundle
	for name, defaults := range map[string]string{"a": "size: 1", "b": "agent_image: " + embeddedAgent, "c": "web_image: 'quay.io/acme/web:{{ version }}'", "d": ""} {
		if defaults != "" {
			w.putAnsible("quay.io/"+name+"/operator:v1.0.0", defaults)
		}
		bundles = append(bundles, w.Upstream.PutOperator(sandbox.Operator{Package: name, Version: "1.0.0"}))
	}
	w.offer(bundles...)
	results := t.TempDir()
	w.run("--result", "offline="+results+"/offline", "--result", "verdicts="+results+"/verdicts").
		ok("1 of 4 operators", "(1 ready; 1 redirect; 1 unchecked; 1 incomplete)", "c (incomplete)")
	expect.Equal(t, sandbox.ReadFiles(t, os.DirFS(results)), sandbox.Files{"offline": "incomplete", "verdicts": "c=incomplete,d=unchecked,b=redirect,a=ready"})
	expect.Equal(t, model.Convert(w.report().Packages, func(p report.Package) model.Offline { return p.Offline }),
		[]model.Offline{model.Ready, model.Redirect, model.Incomplete, model.Unchecked})
	expect.Contains(t, w.output("report.html"), `class="verdict incomplete"`, "/opt/ansible/roles/app/defaults/main.yml", "quay.io/acme/web:TAG")
}

func TestASamplesRepositoryIsCompletedOnlyByTheOperatorsOwnVersion(t *testing.T) {
	for repository, want := range map[string]model.Offline{"ghcr.io/acme/agent": model.Redirect, "ghcr.io/acme/other": model.Incomplete} {
		t.Run(repository, func(t *testing.T) {
			w := newEmbeddingWorld(t)
			w.offerOne(sandbox.Operator{Annotations: map[string]string{"alm-examples": `[{"kind": "App", "spec": {"image": {"repository": "` + repository + `"}}}]`}})
			w.run().ok()
			w.verdictIs(want)
			expect.Equal(t, w.finding(model.NotRewritten).Value, repository)
		})
	}
}

func TestTheReportsConfigCompletesAnOperatorWhoseTagIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.putAnsible(operatorImage, "web_image: 'quay.io/acme/web:{{ version }}'")
	w.putImages("quay.io/acme/web:2.0", "quay.io/acme/web:latest")
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.verdictIs(model.Incomplete)
	w.mirrors("quay.io/acme/web:latest", false)
	w.configure(unsigned + strings.Replace(w.finding(model.EmbeddedMissing).Config, "TAG", "2.0", 1))
	w.run().ok()
	w.mirrors("quay.io/acme/web:2.0", true)
	w.verdictIs(model.Redirect)
}

func TestASettingTakesItsVersionFromEachBundlesOwnImage(t *testing.T) {
	w := newWorld(t)
	var bundles []sandbox.Bundle
	for version, agent := range map[string]string{"1.0.0": "1.2", "2.0.0": "1.3"} {
		w.putAnsible("quay.io/app/operator:v"+version, "agent_image: ghcr.io/acme/agent:"+agent)
		w.putImages("ghcr.io/acme/agent:" + agent)
		bundles = append(bundles, w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: version, SkipRange: "<" + version, Channels: []string{version}}))
	}
	w.offer(bundles...)
	w.configure(unsigned + "packages: [{name: app, channels: ['1.0.0', '2.0.0'], env: {AGENT: '${image ${embedded ghcr.io/acme/agent}}'}}]")
	w.run().ok()
	w.verdictIs(model.Ready)
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.pinned("ghcr.io/acme/agent:1.2"))
	expect.Contains(t, w.Mirror.Bundle("app.v2.0.0").CSV(), w.pinned("ghcr.io/acme/agent:1.3"))
}

func TestTheImagesENVIsOverriddenUnlessTheBundleSetsIt(t *testing.T) {
	w := newWorld(t)
	w.putAnsible(operatorImage, "size: 1", "AGENT_IMAGE="+embeddedAgent, "DB_IMAGE=ghcr.io/acme/db:1")
	w.putImages(embeddedAgent, "ghcr.io/acme/db:1", "ghcr.io/acme/db:2")
	w.offerOne(sandbox.Operator{Env: map[string]string{"DB_IMAGE": "ghcr.io/acme/db:2"}})
	w.run().ok()
	w.verdictIs(model.Ready)
	w.mirrors("ghcr.io/acme/db:1", false)
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "name: AGENT_IMAGE", w.Mirror.Repository+"/"+embeddedAgent)
}

func TestAFallbackForWhatTheBundleSetsIsLeft(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.offerOne(sandbox.Operator{Related: []string{"ghcr.io/acme/agent:1.3"}})
	w.run().ok()
	w.verdictIs(model.Ready)
	w.mirrors(embeddedAgent, false)
}

func TestAnImageIsInspectedOnceForEachDigest(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.run().ok()
	w.offerOne(sandbox.Operator{Package: "app", Version: "1.0.1", Skips: []string{"1.0.0"}, Image: operatorImage})
	lacks(t, w.run("--log-level", "debug").ok("1 bundle added").stderr, "image inspected")
	expect.EqualFor(t, "blobs read", asked(w.Upstream.Stats(), "", "app/operator/blobs")+asked(w.Mirror.Stats(), http.MethodGet, "app/operator/blobs"), 0)
	w.verdictIs(model.Redirect)
}

func TestStagesInspectAsARunDoesAndDownloadNoLayerTwice(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.run().ok()
	w.downloadedEachBlobOnce()
	whole := w.published()
	w.Mirror.Empty()
	w.Upstream.ResetStats()
	w.workspace = ""
	for _, stage := range []string{"discover", "copy", "rewrite", "sign", "publish"} {
		w.stage(stage).ok()
	}
	w.downloadedEachBlobOnce()
	w.mirrors(embeddedAgent, true)
	expect.Equal(t, w.published(), whole)
}

func TestPlanAndCheckDownloadNoLayerOfAnOperator(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.command("plan").ok()
	w.command("check").ok()
	if got := w.Upstream.Stats().BlobBytes; got >= baseSize {
		t.Errorf("%d bytes were downloaded", got)
	}
}

func TestInspectionCanBeTurnedOffOrLeaveOneImageOut(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.configure(unsigned + "images: {inspect: false}")
	w.run().ok()
	w.verdictIs(model.Unchecked)
	expect.Contains(t, w.finding(model.NotInspected).Next, "images.inspect")
	w.configure(unsigned + "images: {ignore: [ghcr.io/acme/agent]}")
	w.run().ok()
	w.verdictIs(model.Incomplete)
	w.mirrors(embeddedAgent, false)
	w.configure(unsigned)
	w.run().ok()
	w.verdictIs(model.Redirect)
}

func TestAnEmbeddedImageNeverFailsARunAndIsMirroredOnceItCanBe(t *testing.T) {
	for name, fault := range map[string]handler{
		"its registry is down": refuse("", "ghcr.io", http.StatusServiceUnavailable, "UNAVAILABLE"),
		"it is forbidden":      refuse("", "acme/agent", http.StatusForbidden, "DENIED"),
		"its layers are gone":  refuse("", "acme/agent/blobs", http.StatusNotFound, "BLOB_UNKNOWN"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newEmbeddingWorld(t)
			w.configure(unsigned + "onMissing: fail")
			undo := w.Upstream.Wrap(fault)
			w.run().ok()
			w.verdictIs(model.Incomplete)
			undo()
			w.run().ok()
			w.mirrors(embeddedAgent, true)
			w.verdictIs(model.Redirect)
		})
	}
}

func TestAnEmbeddedImageThatUpstreamLacksMakesTheOperatorIncomplete(t *testing.T) {
	w := newEmbeddingWorld(t)
	w.Upstream.Delete(embeddedAgent)
	w.run().ok()
	w.verdictIs(model.Incomplete)
	w.putImages("ghcr.io/acme/moved:1.2")
	w.configure(unsigned + strings.Replace(w.finding(model.EmbeddedMissing).Config, "REGISTRY/NAME:TAG", "ghcr.io/acme/moved:1.2", 1))
	w.run().ok()
	w.verdictIs(model.Redirect)
}

func TestAPrivateHostInAnImageIsNotAsked(t *testing.T) {
	w := newWorld(t)
	w.putAnsible(operatorImage, "agent_image: 10.0.0.7:5000/acme/agent:1.2")
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	expect.Equal(t, w.findings(model.PrivateHost), []string{"10.0.0.7:5000/acme/agent:1.2"})
	expect.EqualFor(t, "requests", asked(w.Proxy.Stats(), "", "10.0.0.7"), 0)
}

func TestLookUpsInVainAreBounded(t *testing.T) {
	w := newWorld(t)
	var defaults strings.Builder
	for n := range 200 {
		fmt.Fprintf(&defaults, "image_%d: ghcr.io/absent/n%[1]d:1.0\n", n)
	}
	w.putAnsible(operatorImage, defaults.String())
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	expect.Contains(t, w.finding(model.NotInspected).Why, "144 more names in it were not looked up")
	expect.EqualFor(t, "requests about the last", asked(w.Upstream.Stats(), "", "absent/n99"), 0)
}

func TestSeveralTagsOfOneRepositoryCostOneListing(t *testing.T) {
	w := newWorld(t)
	w.putAnsible(operatorImage, "a_image: ghcr.io/acme/db:a\nb_image: ghcr.io/acme/db:b\nc_image: ghcr.io/acme/db:c\n")
	w.putImages("ghcr.io/acme/db:b")
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.mirrors("ghcr.io/acme/db:b", true)
	stats := w.Upstream.Stats()
	expect.Equal(t, []int{asked(stats, "", "db/tags/list"), asked(stats, "", "db/manifests/a"), asked(stats, "", "db/manifests/c")}, []int{1, 0, 0})
}

func TestAMirrorFromBeforeInspectionIsUncheckedUntilItsNextChange(t *testing.T) {
	w, versions := storedWorld(t)
	unpackSample(t, "testdata/443619e.tar.gz", map[string]string{"home": w.Dir, "mirror": w.Mirror.Dir})
	w.command("report", "--out", "-").ok(`class="verdict unchecked"`, "have not been inspected")
	w.offer(versions[0])
	r := w.run("--refresh", "--log-level", "debug").ok("image inspected")
	lacks(t, r.stdout+w.output("report.json"), "have not been inspected")
}
