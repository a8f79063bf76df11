package commands

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// gap is a world with two sides. The inside does not sign, since opening a key is slow on purpose.
type gap struct {
	*world
	outside, inside string // the two configs, without their fixed parts
}

func newGap(t *testing.T) *gap { return &gap{world: newWorld(t)} }

func (g *gap) writeConfig(name, text string) string {
	return filepath.Join(sandbox.Files{name: text}.Write(g.t, g.Dir), name)
}

func (g *gap) exportArgs(dir string, flags ...string) []string {
	config := fmt.Sprintf("sign: {key: %s}\nnetwork: {caFiles: [%s]}\n%s", g.Key().Private, g.Upstream.CAFile, g.outside)
	if !strings.Contains(config, "\ncatalogs:") {
		config = "source: {catalog: " + sandbox.CatalogImage + "}\n" + config
	}
	return append([]string{"export", "--config", g.writeConfig("outside.yaml", config), "--workspace", g.t.TempDir(), "--out", dir}, flags...)
}

// exportTo also checks that the mirror is never asked.
func (g *gap) exportTo(dir string, flags ...string) result {
	g.t.Helper()
	g.Upstream.ResetStats()
	g.Mirror.ResetStats()
	r := g.bare(g.exportArgs(dir, flags...)...)
	expect.EqualFor(g.t, "requests from the outside to the mirror", g.Mirror.Stats().Requests, 0)
	return r
}

// export makes a disk, which follows the disks or receipts given.
func (g *gap) export(since ...string) (dir string) {
	g.t.Helper()
	dir = filepath.Join(g.t.TempDir(), "disk")
	var flags []string
	for _, receipt := range since {
		flags = append(flags, "--since", receipt)
	}
	g.exportTo(dir, flags...).ok()
	return dir
}

func (g *gap) insideArgs(args ...string) []string {
	config := g.inside
	for key, value := range map[string]string{"destination": "{repository: " + g.Mirror.Repository + "}", "sign": "{disabled: true}", "network": "{caFiles: [" + g.Mirror.CAFile + "]}"} {
		if !strings.Contains("\n"+config, "\n"+key+":") {
			config += "\n" + key + ": " + value
		}
	}
	return append(args, "--config", g.writeConfig("inside.yaml", config))
}

// within runs a command of the inside, and checks that upstream is never asked.
func (g *gap) within(args ...string) result {
	g.t.Helper()
	g.Upstream.ResetStats()
	g.Mirror.ResetStats()
	r := g.bare(g.insideArgs(args...)...)
	expect.EqualFor(g.t, "requests from the inside to upstream", g.Upstream.Stats().Requests, 0)
	return r
}

func (g *gap) take(source string, flags ...string) result {
	g.t.Helper()
	g.workspace = g.t.TempDir()
	return g.within(append([]string{"import", source, "--signed-by", g.Key().Public, "--workspace", g.workspace}, flags...)...)
}

// refuses demands that an import fails before it writes anything.
func (g *gap) refuses(dir string, says ...string) {
	g.t.Helper()
	g.take(dir).exits(1, says...)
	g.wroteNothing()
}

// receipt is the file of the mirror's own receipt.
func (g *gap) receipt(flags ...string) string {
	g.t.Helper()
	return filepath.Join(sandbox.Files{"receipt.json": g.within(append([]string{"receipt", "-o", "json"}, flags...)...).ok().stdout}.Write(g.t, g.t.TempDir()), "receipt.json")
}

// direct is the digest that a run gives for the same name, in a repository of its own with its own history.
func (g *gap) direct(config string) string {
	g.t.Helper()
	g.configure(unsigned + config + fmt.Sprintf("\ndestination: {repository: %s/direct, pullAs: %[1]s}", g.Mirror.Repository))
	workspace := g.workspace
	defer func() { g.workspace = workspace }()
	g.run("--allow-held").ok()
	return g.Mirror.Digest("direct/" + sandbox.Published)
}

func (g *gap) matchesDirect(config string) {
	g.t.Helper()
	expect.EqualFor(g.t, "the imported catalog", g.published(), g.direct(config))
}

func (g *gap) versionsAre(want ...string) {
	g.t.Helper()
	if got := g.bundleNames(); !slices.Equal(got, want) {
		g.t.Errorf("the catalog has %v, want %v", got, want)
	}
}

// sizes lists a directory's files.
func sizes(t *testing.T, dir string) map[string]int64 {
	t.Helper()
	found := map[string]int64{}
	expect.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if info, _ := os.Stat(filepath.Join(dir, name)); err == nil && !entry.IsDir() {
			found[name] = info.Size()
		}
		return err
	}))
	return found
}

// layerSize marks a test's own layers among a disk's files.
const layerSize = 150_000

// layersOn lists the files of those layers.
func layersOn(t *testing.T, dir string) (paths []string) {
	t.Helper()
	for name, size := range sizes(t, dir) {
		if size >= layerSize && ref.IsDigest("sha256:"+filepath.Base(name)) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	slices.Sort(paths)
	return paths
}

// release offers versions of app that each replace the one before. Each has one layer of its own, on a shared one.
func (w *world) release(versions ...string) { w.offer(w.heavyPackage("app", versions...)...) }

func (w *world) heavyPackage(name string, versions ...string) (bundles []sandbox.Bundle) {
	for n, version := range versions {
		operator := sandbox.Operator{Package: name, Version: version}
		if n > 0 {
			operator.Replaces = versions[n-1]
		}
		w.Upstream.PutImage(fmt.Sprintf("quay.io/%s/operator:v%s", name, version),
			sandbox.Image{Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Seed: "shared", Size: layerSize}, {Seed: name + version, Size: layerSize}}})
		bundles = append(bundles, w.Upstream.PutOperator(operator))
	}
	return bundles
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	other := filepath.Join(t.TempDir(), "copy")
	expect.NoError(t, os.CopyFS(other, os.DirFS(dir)))
	return other
}
