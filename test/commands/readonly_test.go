package commands

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestInitWritesAConfigThatRuns(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.config = filepath.Join(t.TempDir(), "new.yaml")
	w.command("init", "--from", sandbox.CatalogImage, "--to", w.Mirror.Repository, "--package", "keysmith-operator", "--key", w.Key().Private).ok("Wrote")
	w.command("init").exits(2, "exists")
	cas := t.TempDir()
	expect.NoError(t, os.Symlink(w.Upstream.CAFile, filepath.Join(cas, "a")))
	expect.NoError(t, os.Symlink(w.Mirror.CAFile, filepath.Join(cas, "b")))
	w.run("--ca-dir", cas).ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"keysmith-operator.v0.5.0"})
}

func TestListShowsPackagesAndVersions(t *testing.T) {
	w := newWorld(t)
	w.offer(append(w.Upstream.PutPackage("app", "1.9.0", "1.10.0"), w.Upstream.PutOperator(sandbox.Operator{Package: "db", Version: "2.0.0", Channels: []string{"fast", "stable"}}))...)
	words := func(r result) string { return strings.Join(strings.Fields(r.ok().stdout), " ") }
	expect.EqualFor(t, "all", words(w.command("list")), "PACKAGE DEFAULT CHANNEL HEAD CHANNELS app stable 1.10.0 stable db fast 2.0.0 fast, stable")
	expect.EqualFor(t, "one", words(w.command("list", "app")), "PACKAGE CHANNEL HEAD VERSIONS app stable (default) 1.10.0 1.9.0, 1.10.0")
	w.command("list", "apq").exits(2, `did you mean "app"`)
	expect.EqualFor(t, "requests to the mirror", w.Mirror.Stats().Requests, 0)
}

func TestPlanPredictsARunAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "images: {inspect: false}") // so that copy downloads all, and discover none
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.offer(bundles[0])
	w.run().ok()
	w.offer(bundles...)
	w.Mirror.ResetStats()
	plan := decode[struct {
		Added, Dropped      []model.BundleID
		Images              int
		Bytes               int64
		Repositories, Hosts []string
	}](t, w.command("plan", "-o", "json").ok().stdout)
	w.wroteNothing()
	expect.EqualFor(t, "added", plan.Added, []model.BundleID{{Package: "app", Bundle: "app.v1.1.0"}})
	expect.EqualFor(t, "dropped", plan.Dropped, []model.BundleID{{Package: "app", Bundle: "app.v1.0.0"}})
	hosts := []string{sandbox.AuthHost, sandbox.CDNHost, "ghcr.io", "quay.io"}
	expect.EqualFor(t, "hosts", plan.Hosts, hosts)
	w.workspace = ""
	w.stage("discover").ok()
	expect.EqualFor(t, "bytes", plan.Bytes, decode[struct{ Bytes int64 }](t, w.stage("copy", "-o", "json").ok().stdout).Bytes)
	w.run().ok()
	w.command("plan").ok(append(hosts, "No change")...)
}

func TestVerifyNamesWhatIsMissingUnsignedOrAltered(t *testing.T) {
	w := newWorld(t)
	w.offerThree()
	w.configure("")
	w.run().ok()
	w.Proxy.Deny("*")
	w.command("verify").ok("3 bundles")
	digest := func(repo string) string { return w.Upstream.Digest(repo + ":v1.0.0") }

	altered := w.blobFile("quay.io/a/operator:v1.0.0")
	data, err := os.ReadFile(altered)
	expect.NoError(t, err)
	data[len(data)/2] ^= 1
	expect.NoError(t, os.WriteFile(altered, data, 0o644))
	w.command("verify", "--quick").ok()
	expect.NoError(t, os.Remove(w.blobFile("ghcr.io/a/operand:v1.0.0")))
	w.Mirror.Delete("quay.io/b/operator:" + ref.SignatureTag(digest("quay.io/b/operator")))
	w.Mirror.Delete("ghcr.io/b/operand@" + digest("ghcr.io/b/operand"))
	other, err := remote.Get(w.Mirror.Ref("quay.io/c/operator:" + ref.SignatureTag(digest("quay.io/c/operator"))))
	expect.NoError(t, err)
	expect.NoError(t, remote.Put(w.Mirror.Ref("quay.io/c/operator:v1.0.0"), other))

	var got []string
	for _, failure := range w.command("verify", "-o", "json").exits(1).failures() {
		image, err := ref.Parse(strings.TrimPrefix(failure.Image, w.Mirror.Repository+"/"))
		expect.NoError(t, err)
		for _, word := range []string{"missing", "unsigned", "altered"} {
			if strings.Contains(failure.Cause, "is "+word) {
				got = append(got, image.Name()+" "+word)
			}
		}
	}
	expect.EqualFor(t, "failures", got, []string{"ghcr.io/a/operand missing", "ghcr.io/b/operand missing", "ghcr.io/b/operand missing",
		"quay.io/a/operator altered", "quay.io/b/operator unsigned", "quay.io/c/operator altered"})
}

func TestManifestsAndReportNeedOnlyTheMirror(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("cluster: {pullSecret: mirror, proxy: {https: 'http://me:" + sandbox.Secret + "@proxy.example.com:3128'}}")
	w.command("manifests").exits(1, "nothing is published")
	w.run().ok("The Secret mirror must be in the namespaces")
	w.Proxy.Deny("*")
	printed := w.command("manifests").ok("The Secret mirror").stdout
	expect.Contains(t, printed, w.output("catalogsource.yaml"), w.output("subscriptions/ledger-operator.yaml"))
	lacks(t, printed, "ClusterCatalog", "The Secret")
	expect.EqualFor(t, "one Subscription", w.command("manifests", "--only", "subscriptions", "--package", "keysmith-operator").ok().stdout, w.output("subscriptions/keysmith-operator.yaml"))
	w.command("manifests", "--only", "admission-policy", "--admission-api", "v1beta1").ok("admissionregistration.k8s.io/v1beta1")
	w.command("manifests", "--package", "keysmit").exits(2, "keysmith-operator")
	expect.EqualFor(t, "objects as JSON", len(decode[cluster.ObjectList](t, w.command("manifests", "-o", "json").ok().stdout).Items), strings.Count(printed, "\nkind: "))

	page := filepath.Join(t.TempDir(), "page.html")
	told := decode[report.Report](t, w.command("report", "--out", page, "-o", "json").ok().stdout)
	expect.EqualFor(t, "packages", len(told.Packages), 3)
	data, err := os.ReadFile(page)
	expect.NoError(t, err)
	expect.EqualFor(t, "the page", string(data), w.output("report.html"))
}

func TestNodeRulesAndDoctorNeedOnlyTheMirror(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.Proxy.Deny("*")
	w.command("manifests", "--only", "idms,itms").ok(w.output("idms.yaml"), w.output("itms.yaml"), "- source: quay.io\n      mirrors:\n        - "+w.Mirror.Repository+"/quay.io\n")

	dir := t.TempDir()
	w.command("node-config", "--runtime", "docker", "--out", dir).exits(2, "containerd or crio")
	w.command("node-config", "--runtime", "containerd", "--out", dir).ok("warning: OLM needs quay.io/operator-framework/olm and")
	expect.Contains(t, sandbox.ReadFiles(t, os.DirFS(dir))["quay.io/hosts.toml"], `[host."https://`+w.Mirror.Host+`/v2/olm/quay.io"]`)

	sandbox.Files{"table.txt": "NAME READY STATUS\n", "pods.json": `{"kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [{"image": "quay.io/app/operator:v1.0.0"}]}}`}.Write(t, dir)
	w.command("doctor", filepath.Join(dir, "table.txt")).exits(2, "table.txt: it cannot be read as JSON", "-o json")
	w.command("doctor", filepath.Join(dir, "pods.json")).ok("Read 1 pod and", "it is mirrored as "+w.Mirror.Repository+"/quay.io/app/operator:v1.0.0@sha256:")
}

func TestPlanNeedsNoMirrorYet(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.Mirror.RequireCredentials(sandbox.Credentials{User: "u", Password: "p"})
	w.command("plan").ok("planning for an empty mirror", "app.v1.0.0", sandbox.CDNHost, "/olm/bundles/app")
}
