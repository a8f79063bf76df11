package commands

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// pullCatalog reads upstream's catalog as crane does.
func (w *world) pullCatalog() v1.ImageIndex {
	w.t.Helper()
	reference, err := name.ParseReference(sandbox.CatalogImage)
	expect.NoError(w.t, err)
	index, err := remote.Index(reference, remote.WithTransport(w.Transport()))
	expect.NoError(w.t, err)
	return index
}

func TestLayoutGivesTheCatalogThatARegistryGives(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: w.Upstream.PutPackage("app", "1.0.0"), Platforms: []string{"linux/amd64", "linux/arm64"}})
	w.run().ok()
	want, source, catalog := w.published(), w.Upstream.Digest(sandbox.CatalogImage), w.pullCatalog()
	dir := t.TempDir()
	_, err := layout.Write(filepath.Join(dir, "flat"), catalog)
	expect.NoError(t, err)
	tagged, err := layout.Write(filepath.Join(dir, "tagged"), empty.Index)
	expect.NoError(t, err)
	for n, index := range []v1.ImageIndex{catalog, empty.Index} { // the empty one cannot be first: it makes no directory for blobs
		tag := fmt.Sprint("v", n+1)
		expect.NoError(t, tagged.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	}
	w.Upstream.Delete(sandbox.CatalogImage)

	for _, from := range []string{dir + "/flat", "oci://" + dir + "/tagged:v1"} {
		w.command("list", "--from", from).ok("app")
		w.command("check", "--from", from, "-o", "json").ok(source)
		w.command("plan", "--from", from).ok()
		w.run("--from", from, "--reset-lock").ok()
		expect.EqualFor(t, "the catalog from "+from, w.published(), want)
	}
	w.run("--from", dir+"/tagged").exits(2, "has 2 images", ":v1", ":v2")
}
