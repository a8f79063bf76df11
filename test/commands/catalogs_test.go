package commands

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	secondSource = "registry.acme.io/indexes/certified:v4.16"
	second       = "certified:v4.16"
	twoCatalogs  = "catalogs:\n- {source: " + sandbox.CatalogImage + ", catalog: catalog}\n- {source: " + secondSource + "}\n"
	noSource     = "source: {catalog: ''}\n"
)

// offerTwo gives both catalogs the package shared, and each one of its own. Those two have the same base layer.
func (w *world) offerTwo(versions ...string) {
	shared := w.Upstream.PutPackage("shared", "1.0.0")
	for source, name := range map[string]string{sandbox.CatalogImage: "app", secondSource: "db"} {
		for _, version := range versions {
			w.Upstream.PutImage("quay.io/"+name+"/operator:v"+version, sandbox.Image{Layers: []sandbox.Layer{{Seed: "base", Size: 200_000}, {Seed: name + version, Size: 100}}})
		}
		w.Upstream.PutCatalog(source, sandbox.Catalog{Bundles: append(w.Upstream.PutPackage(name, versions...), shared...)})
	}
}

func newWorldOfTwo(t *testing.T) *world {
	w := newWorld(t)
	w.offerTwo("1.0.0")
	w.configure(unsigned + noSource + twoCatalogs)
	return w
}

type ofSeveral struct {
	Changed  bool
	Bundles  int
	Verdicts string
	Catalog  string
	Catalogs []struct {
		Name, Digest string
		ExitCode     int
		Failures     fault.List
	}
}

func (o ofSeveral) codes() (codes []int) {
	for _, one := range o.Catalogs {
		codes = append(codes, one.ExitCode)
	}
	return codes
}

func TestOneRunServesSeveralCatalogsAndDownloadsWhatTheyShareOnce(t *testing.T) {
	w := newWorldOfTwo(t)
	got := decode[ofSeveral](t, w.run("-o", "json").ok().stdout)
	w.downloadedEachBlobOnce()
	expect.Equal(t, []string{got.Catalogs[0].Digest, got.Catalogs[1].Digest}, []string{w.published(), w.Mirror.Digest(second)})
	expect.Equal(t, fmt.Sprint(got.Changed, got.Bundles, got.codes(), got.Catalogs[1].Name, strings.Count(got.Verdicts, "=")), "true 4 [0 0]"+second+"4")

	w.run().ok("# catalog:latest\nThe catalog has not changed", "# "+second+"\nThe catalog has not changed")
	w.wroteNothing()
	// The list's first entry is the same config as a file for it alone.
	w.configure(unsigned)
	w.command("check").ok("No change")
}

func TestCatalogMountsFromOneThatHasNotChanged(t *testing.T) {
	w := newWorldOfTwo(t)
	w.run("--catalog", "catalog").ok()
	expect.Equal(t, w.Mirror.Digest(second), "")
	w.run().ok()
	if downloaded := w.Upstream.Stats().BlobBytes; downloaded > 100_000 {
		t.Errorf("%d bytes were downloaded, so the base layer was too", downloaded)
	}
}

func TestEachCatalogFailsAloneAndTheExitCodeIsTheWorst(t *testing.T) {
	w := newWorldOfTwo(t)
	w.Upstream.Delete("ghcr.io/db/operand:v1.0.0")
	entries := []string{"{source: " + sandbox.CatalogImage + ", catalog: good}", "{source: " + secondSource + ", catalog: held}",
		"{source: quay.io/no/such:catalog}", "{source: " + secondSource + ", catalog: mistyped, packages: [bd]}"}
	codes := []int{0, 3, 1, 2}
	for n := range entries {
		list := append([]string{entries[n]}, entries[:n]...) // the worst comes first
		w.configure(unsigned + noSource + "onMissing: hold\ncatalogs: [" + strings.Join(append(list, "{source: "+sandbox.CatalogImage+", catalog: last"+fmt.Sprint(n)+"}"), ", ") + "]")
		got := decode[ofSeveral](t, w.run("-o", "json").exits(codes[n]).stdout)
		expect.Equal(t, got.codes(), append(append([]int{codes[n]}, codes[:n]...), 0))
		expect.Equal(t, len(got.Catalogs[0].Failures) > 0, n >= 2)
		expect.Equal(t, w.Mirror.Digest(fmt.Sprint("last", n, ":latest")), w.Mirror.Digest("good:latest"))
	}
	w.stage("summary").ok("# mistyped:latest\nThe discover stage failed", `did you mean "db"`, "# last3:latest\nPublished")
}

func TestStagesKeepGoingWithTheCatalogsThatCan(t *testing.T) {
	w := newWorldOfTwo(t)
	w.Upstream.Wrap(refuse("", "indexes/certified", http.StatusNotFound, "NAME_UNKNOWN"))
	w.command("check").exits(1, "Changed", "error: "+second+": ")
	w.command("check", "--keep-going").ok()
	w.stage("discover").exits(1)
	w.stage("discover", "--keep-going").ok("error: " + second + ": ")
	w.configure(unsigned + "packages: [edited-in-mid-run]")
	for _, stage := range []string{"copy", "rewrite", "sign"} {
		w.stage(stage, "--keep-going", "--planned-config").ok()
	}
	w.stage("images", "--pending", "--planned-config").exits(1, second)
	w.stage("images", "--pending", "--planned-config", "--keep-going").ok("bundles/app@")
	w.stage("publish", "--planned-config").exits(1, "Published a new catalog")
	expect.Equal(t, w.bundleNames(), []string{"app.v1.0.0", "shared.v1.0.0"})

	result := filepath.Join(t.TempDir(), "metrics")
	w.stage("summary", "--result", "metrics="+result).ok()
	text, err := os.ReadFile(result)
	expect.NoError(t, err)
	expect.Contains(t, string(text), "catalog:latest true 2", ","+second+" false ")

	// With nothing to do for the other, no later Task would fail.
	w.configure(unsigned + noSource + twoCatalogs)
	w.command("check", "--keep-going").exits(1)
}

func TestStagesOfSeveralCatalogsGiveWhatARunDoes(t *testing.T) {
	w := newWorldOfTwo(t)
	for _, stage := range []string{"discover", "copy", "rewrite", "sign", "publish"} {
		w.stage(stage).ok()
	}
	w.downloadedEachBlobOnce()
	staged := w.Mirror.Digest(second)
	w.Mirror.Empty()
	w.run().ok()
	expect.Equal(t, w.Mirror.Digest(second), staged)
}

func TestEveryCommandTakesSeveralCatalogs(t *testing.T) {
	w := newWorldOfTwo(t)
	w.command("plan").ok("app.v1.0.0", "db.v1.0.0")
	w.command("list", "db").ok("# " + second)
	w.command("list", "bd").exits(2, `no catalog has a package "bd"; did you mean "db"`)
	w.run("--catalog", "certified-v4-16").ok()
	w.command("manifests").exits(1, "catalog:latest: ", "--catalog")
	w.run().ok()
	for _, command := range [][]string{{"verify"}, {"history"}, {"diff"}, {"check"}, {"receipt"}, {"promote", "prod"}, {"verify", "--tag", "prod"}, {"prune"}} {
		w.command(command...).ok("# catalog:latest\n", "# "+second+"\n")
		expect.Equal(t, decode[ofSeveral](t, w.command(append(command, "-o", "json")...).ok().stdout).codes(), []int{0, 0})
	}
	expect.Equal(t, w.Mirror.Digest("certified:prod"), w.Mirror.Digest(second))
	expect.Equal(t, decode[ofSeveral](t, w.command("verify", "--catalog", "certified", "-o", "json").ok().stdout).Catalog, w.Mirror.Repository+"/"+second)

	images := w.command("images").ok("bundles/app@", "bundles/db@").stdout
	expect.Equal(t, strings.Count(images, "quay.io/shared/operator"), 1)
	manifests := w.command("manifests", "--only", "default-catalogs,catalogsource,subscriptions").ok("shared is installed from catalog, though certified-v4-16 has it too", "source: certified-v4-16").stdout
	expect.Equal(t, []int{strings.Count(manifests, "kind: CatalogSource"), strings.Count(manifests, "kind: Subscription")}, []int{3, 3})
	out := t.TempDir()
	w.command("manifests", "--out", out).ok(w.published() + "," + w.Mirror.Digest(second))
	w.command("report", "--out", filepath.Join(out, "report.html")).ok()
	w.command("node-config", "--runtime", "crio", "--out", out).ok()
	files := sandbox.ReadFiles(t, os.DirFS(out))
	expect.Contains(t, files["report-certified-v4-16.html"], "db.v1.0.0")
	expect.Contains(t, files["catalogsource.yaml"], w.published(), w.Mirror.Digest(second))
	pods := filepath.Join(sandbox.Files{"pods.json": `{"kind": "List", "items": [{"kind": "Pod", "metadata": {"name": "p", "namespace": "n"},
		"spec": {"containers": [{"name": "c", "image": "ghcr.io/db/operand:v1.0.0"}]}}]}`}.Write(t, out), "pods.json")
	w.command("doctor", pods).ok("it is mirrored as")

	w.offerTwo("1.0.0", "1.1.0")
	w.run().ok()
	for _, command := range [][]string{{"rollback"}, {"diff", "1"}, {"promote", "prod", "--publication", "1"}, {"plan", "--package", "db"}, {"report", "--out", "-"}} {
		w.command(command...).exits(2, "is for one catalog; add --catalog with catalog:latest or "+second)
	}
	w.command("verify", "--catalog", "community").exits(2, "choose catalog:latest or "+second)
	w.command("rollback", "--catalog", second).ok()
	expect.Equal(t, decode[ofSeveral](t, w.run("-o", "json").exits(3).stdout).codes(), []int{0, 3})
	w.command("prune", "--keep", "1", "--stale-after", "0", "--apply").ok()
	w.command("verify").ok()
}

func TestCatalogsThatShareAPathShareNoPromotedTag(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + noSource + "catalogs: [{source: quay.io/a/index:v1}, {source: quay.io/a/index:v2}]")
	w.command("promote", "prod").exits(2, "share a path")
	w.command("verify", "--tag", "prod").exits(2, "share a path")
	w.command("verify", "--catalog", "index").exits(2, "fits several catalogs")
}

func TestServeHasTheFilesOfEveryCatalog(t *testing.T) {
	w := newWorldOfTwo(t)
	w.Upstream.PutFile("https://github.com/db/crds.yaml", []byte("kind: A"))
	w.configure(unsigned + noSource + strings.Replace(twoCatalogs, secondSource+"}", secondSource+", packages: [{name: db, files: [{url: 'https://github.com/db/crds.yaml'}]}]}", 1))
	w.run("--catalog", second).ok() // the first has no lock
	sum := ref.Hex(ref.Digest([]byte("kind: A")))
	code, body := fetch(t, http.MethodGet, w.serve()+"/"+sum+"/crds.yaml")
	expect.Equal(t, fmt.Sprint(code, " ", body), "200 kind: A")
}

func TestBlockWarnsOnlyInTheCatalogThatItIsMeantFor(t *testing.T) {
	w := newWorldOfTwo(t)
	w.configure(unsigned + noSource + twoCatalogs + "block: {bundles: [db.v1.0.O]}\nexcludePackages: [app]")
	w.run().ok()
	root := w.workspace
	for dir, want := range map[string][]string{"catalog": nil, "certified-v4-16": {"db.v1.0.O"}} {
		w.workspace = filepath.Join(root, "catalogs", dir)
		expect.EqualFor(t, dir, w.findings(model.Warning), want)
	}
}
