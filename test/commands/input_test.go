package commands

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestMistakesAreNamedBeforeAnythingIsWritten(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("cert-manager", "1.0.0")...)
	for config, says := range map[string][]string{
		"packages: [{name: cert-manger}]":                    {"cert-manger", "cert-manager"},
		"packages: [{name: cert-manager, channels: stabel}]": {"stabel", "stable"},
		"onMising: skip":                         {"line", "onMising", `"onMissing"`},
		"versions: newest":                       {"newest"},
		"source: {catalog: ./no-such-directory}": {"no-such-directory"},
		"network: {caFiles: [absent.pem]}":       {"absent.pem"},
	} {
		w.configure(unsigned + config)
		w.run().exits(2, says...)
		w.wroteNothing()
	}
	w.configure("")
	w.env["COSIGN_PASSWORD"] = "wrong"
	w.run().exits(2, "COSIGN_PASSWORD")
	w.wroteNothing()
}

func TestBadUsageExitsTwo(t *testing.T) {
	w := newWorld(t)
	w.bare("pubish").exits(2, "publish")
	w.bare("run", "--refersh").exits(2, "--refersh", "recatalog run --help")
	w.bare("copy", "--shard", "3/2").exits(2, "I/N")
	w.bare("run", "--output", "xml").exits(2, "text or json")
	w.bare("check", "--result", "colour=/dev/null").exits(2, "changed, held")
	w.bare("run", "--config", filepath.Join(w.Dir, "absent.yaml")).exits(2, "absent.yaml", "recatalog init")
	w.bare("preload").exits(2, "out")
	w.bare("--version").ok("recatalog version")
	w.bare("completion", "bash").ok("__start_recatalog")
}

func TestSQLiteCatalogSaysHowToMigrate(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Config: v1.Config{Labels: map[string]string{"operators.operatorframework.io.index.database.v1": "/database/index.db"}}})
	w.run().exits(1, "SQLite", "opm migrate")
}

func TestImageThatIsNoCatalog(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{})
	w.run().exits(1, sandbox.CatalogImage, "not a file-based catalog")
}

// archive writes headers with no content, whatever sizes they claim.
func archive(t *testing.T, headers ...tar.Header) []byte {
	var out bytes.Buffer
	for _, header := range headers {
		expect.NoError(t, tar.NewWriter(&out).WriteHeader(&header))
	}
	return append(out.Bytes(), make([]byte, 1024)...)
}

func TestHostileLayersAreRefused(t *testing.T) {
	cases := map[string]struct {
		header tar.Header
		says   string
	}{
		"an escaping path":     {tar.Header{Name: "DIR/../../escaped"}, "escapes"},
		"an absolute link":     {tar.Header{Name: "DIR/link", Typeflag: tar.TypeSymlink, Linkname: "/etc/passwd"}, "escapes"},
		"a relative link":      {tar.Header{Name: "DIR/link", Typeflag: tar.TypeSymlink, Linkname: "../../outside"}, "escapes"},
		"a hard link":          {tar.Header{Name: "DIR/link", Typeflag: tar.TypeLink, Linkname: "../outside"}, "escapes"},
		"a link to itself":     {tar.Header{Name: "DIR/link", Typeflag: tar.TypeSymlink, Linkname: "link"}, "points to no file"},
		"a huge file":          {tar.Header{Name: "DIR/huge.json", Size: 3 << 30}, "limit"},
		"a deeply nested path": {tar.Header{Name: "DIR/" + strings.Repeat("d/", 100) + "f"}, "limit"},
		"a cut file":           {tar.Header{Name: "DIR/cut.json", Size: 1 << 20}, "corrupt"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			in := func(dir string) sandbox.Layer {
				header := c.header
				header.Name = strings.Replace(header.Name, "DIR", dir, 1)
				return sandbox.Layer{Tar: archive(t, header)}
			}
			app := w.Upstream.PutPackage("app", "1.0.0")[0]
			w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Config: catalogConfig(), Layers: append(catalogLayers(t, app), in("configs"))})
			w.run().exits(1, sandbox.CatalogImage, c.says)
			w.offer(app)
			w.Upstream.PutImage(app.Image, sandbox.Image{Layers: []sandbox.Layer{{Files: app.Files}, in("manifests")}})
			w.run().exits(1, "app.v1.0.0", c.says)
			w.wroteNothing()
			if _, err := os.Lstat(filepath.Join(w.workspace, "discover", "escaped")); err == nil {
				t.Error("a file escaped")
			}
		})
	}
}

func TestHostileBundlesAreRefused(t *testing.T) {
	many := sandbox.Files{}
	for n := range bundle.MaxEntries {
		many[fmt.Sprint("manifests/", n)] = ""
	}
	csv := "manifests/app.clusterserviceversion.yaml"
	for name, extra := range map[string]sandbox.Files{
		"too many files": many,
		"a bomb":         {"manifests/zeros": strings.Repeat("\x00", bundle.MaxBytes)},
		"deep nesting":   {csv: "kind: ClusterServiceVersion\nspec: " + strings.Repeat("[", 50_000)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			app := w.Upstream.PutPackage("app", "1.0.0")[0]
			w.offer(app, w.Upstream.PutPackage("good", "1.0.0")[0])
			w.Upstream.PutImage(app.Image, sandbox.Image{Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Files: app.Files}, {Files: extra}}})
			w.run().exits(1, "app.v1.0.0")
			w.configure(unsigned + "onMissing: skip")
			w.run().ok()
			expect.EqualFor(t, "bundles", w.bundleNames(), []string{"good.v1.0.0"})
		})
	}
}

func TestPackageNamesCannotChoosePaths(t *testing.T) {
	w := newWorld(t)
	files := sandbox.Catalog{Bundles: w.Upstream.PutPackage("app", "1.0.0")}.Files(t)
	files["app/catalog.json"] = strings.ReplaceAll(files["app/catalog.json"], `"app"`, `"../../../App"`)
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Extra: files})
	w.run().exits(1, "../../../App")
	entries, err := os.ReadDir(w.workspace)
	expect.NoError(t, err)
	for _, entry := range entries {
		lacks(t, entry.Name(), "App")
	}
}
