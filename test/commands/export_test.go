package commands

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestDamageToADiskIsNamedBeforeAnythingIsWritten(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	good := g.export()
	layer, _ := filepath.Rel(good, layersOn(t, good)[0])
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		if err == nil {
			data[len(data)/2] ^= 1
			err = os.WriteFile(path, data, 0o644)
		}
		return err
	}
	replace := func(create func(path string) error) func(string) error {
		return func(path string) error {
			expect.NoError(t, os.Remove(path))
			return create(path)
		}
	}
	for _, c := range []struct {
		name   string
		damage func(path string) error
		says   string
	}{
		{layer, flip, " is damaged"},
		{layer, os.Remove, " is missing"},
		{layer, func(path string) error { return os.Truncate(path, 9) }, " is damaged: it has 9 bytes"},
		{layer, replace(func(path string) error { return os.Symlink(filepath.Join(good, layer), path) }), ": path escapes"},
		{layer, replace(func(path string) error { return syscall.Mkfifo(path, 0o644) }), ": it is not a regular file"},
		{"receipt.json", flip, " is damaged"},
		{"report.html", os.Remove, " is missing"},
		{"index.json", flip, " is damaged"},
		{"contents.json.gz", flip, " is damaged"},
		{"export.json", flip, " is not signed by"},
		{"export.json", os.Remove, " is missing"},
		{"export.json.sig", os.Remove, ": no such file"},
	} {
		disk := copyOf(t, good)
		path := filepath.Join(disk, c.name)
		expect.NoError(t, c.damage(path))
		g.bare("import", disk, "--signed-by", g.Key().Public, "--dry-run").exits(1, path+c.says)
		g.refuses(disk, path+c.says)
	}

	sandbox.Files{"System Volume Information/x": "", "autorun.inf": ""}.Write(t, good)
	g.Mirror.ResetStats()
	g.bare("import", good, "--signed-by", g.Key().Public, "--dry-run").ok("Verification passed", "app.v1.0.0", "Not part of the export", "autorun.inf")
	expect.EqualFor(t, "requests of a dry run", g.Mirror.Stats().Requests, 0)
	before := sandbox.ReadFiles(t, os.DirFS(good))
	g.take(good).ok()
	expect.Equal(t, sandbox.ReadFiles(t, os.DirFS(good)), before)
}

func TestOtherToolsReadAnExport(t *testing.T) {
	g := newGap(t)
	g.offer(g.Upstream.PutPackage("app", "1.0.0")...)
	disk := g.export()
	index, err := layout.ImageIndexFromPath(disk)
	expect.NoError(t, err)
	expect.NoError(t, validate.Index(index, validate.Fast))
	listed, err := index.IndexManifest()
	expect.NoError(t, err)
	names := map[string]string{}
	for _, entry := range listed.Manifests {
		names[entry.Annotations["org.opencontainers.image.ref.name"]] = entry.Digest.String()
	}
	expect.Equal(t, len(names), 3)
	expect.Equal(t, names[operatorImage], g.Upstream.Digest(operatorImage))
	expect.Contains(t, sandbox.ReadFiles(t, os.DirFS(disk))["images.txt"], operatorImage+"@"+names[operatorImage]+"\n")

	list := filepath.Join(disk, "export.json")
	verify := exec.CommandContext(t.Context(), tool(t, "cosign"), "verify-blob", "--key", g.Key().Public, "--insecure-ignore-tlog", "--signature", list+".sig", list)
	verify.Env = g.Env()
	if out, err := verify.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSplitKeepsEveryFileUnderTheSize(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	disk := t.TempDir()
	g.exportTo(disk, "--split", "100kB").ok()
	g.exportTo(disk, "--split", "4KiB").ok() // over the last, whose files are now too large
	isSafe, part := regexp.MustCompile(`^[a-z0-9][a-z0-9./-]*[a-z0-9]$`), ""
	for name, size := range sizes(t, disk) {
		if size >= 4096 || !isSafe.MatchString(name) {
			t.Errorf("%s has %d bytes", name, size)
		}
		if strings.HasPrefix(name, "parts/") && strings.HasSuffix(name, ".020") {
			part = name
		}
	}
	broken := copyOf(t, disk)
	expect.NoError(t, os.Remove(filepath.Join(broken, part)))
	g.refuses(broken, part+" is missing")
	g.bare("import", disk, "--signed-by", g.Key().Public, "--dry-run", "-o", "json").ok(`"unlisted": []`)
	g.take(disk).ok()
	g.within("verify").ok()
	g.matchesDirect("")
}

func TestExportReplacesNothingThatIsStillNeeded(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	disk := g.export()
	g.exportTo(disk, "--since", disk).exits(2, "holds export number 1", "must import before this one")
	g.exportTo(disk, "--from", "quay.io/other/catalog").exits(2, "holds an export of "+sandbox.CatalogImage)
	g.exportTo(sandbox.Files{"index.json": "{}"}.Write(t, t.TempDir())).exits(2, "index.json is not from an export")
	g.exportTo(disk, "--package", "ap").exits(2, "did you mean")
	g.take(disk).ok()

	sandbox.Files{"notes/mine.txt": "mine"}.Write(t, disk)
	g.exportTo(disk, "--since", g.receipt()).ok("carries no bundle")
	expect.Equal(t, len(layersOn(t, disk)), 0)
	expect.Equal(t, sizes(t, disk)["notes/mine.txt"], 4)
	g.take(disk).ok("has not changed")
}

func TestAirGapCommandsNameWhatIsWrongWithTheirInput(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	disk, key := t.TempDir(), g.Key().Public
	g.exportTo("").exits(2, "--out is required")
	g.exportTo(disk, "--split", "4").exits(2, "4GiB")
	g.exportTo(disk, "--unsigned").exits(2, "export signs its list")
	g.exportTo(disk, "--since", g.writeConfig("text", "The mirror publishes 1 package")).exits(2, "is not a receipt", "--output json")
	g.env["COSIGN_PASSWORD"] = "wrong"
	g.exportTo(disk).exits(2, "COSIGN_PASSWORD")
	g.within("import", disk).exits(2, "--signed-by is required")
	g.within("import", disk, "--signed-by", g.Key().Private).exits(2, "other than a public key")
	g.take(t.TempDir()).exits(1, "export.json is missing")
	g.take("media/disk").exits(2, "neither a directory nor a catalog")
	g.take(key).exits(2, "is a file")
	g.take(disk, "--package", "app").exits(2, "do not apply")
	g.take(g.Mirror.Repository+"/none/catalog:v1").exits(1, "nothing is published")
	g.within("receipt", "-o", "json").ok("nothing is published", `"blobs": []`)
}

// killAt runs the real binary, and kills it at the nth request that matches.
func (g *gap) killAt(server *sandbox.Server, n int64, matches func(*http.Request) bool, args []string) {
	g.t.Helper()
	process := g.process(args...)
	var seen atomic.Int64
	var starting sync.Mutex
	starting.Lock()
	undo := server.Wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) && seen.Add(1) >= n {
			starting.Lock()
			defer starting.Unlock()
			_ = process.Process.Kill()
			return
		}
		next.ServeHTTP(w, r)
	})
	defer undo()
	expect.NoError(g.t, process.Start())
	starting.Unlock()
	if err := process.Wait(); err == nil || seen.Load() < n {
		g.t.Fatalf("it was not killed: %v", err)
	}
}

func TestKilledExportAndImportMoveNoFinishedBlobAgain(t *testing.T) {
	g := newGap(t)
	g.outside = "versions: all\nimages: {inspect: false}"
	g.inside = "network: {concurrency: 1, caFiles: [" + g.Mirror.CAFile + "]}"
	g.release("1.0.0", "1.1.0", "1.2.0", "1.3.0")
	disk := t.TempDir()
	hasEnough := func(*http.Request) bool { return len(layersOn(t, disk)) >= 2 }
	args := g.exportArgs(disk)
	config, err := os.ReadFile(args[2])
	expect.NoError(t, err)
	g.writeConfig("outside.yaml", strings.Replace(string(config), "network: {", "network: {concurrency: 1, ", 1))
	g.killAt(&g.Upstream.Server, 1, hasEnough, args)
	g.take(disk).exits(1, "is not finished")
	finished := layersOn(t, disk)
	expect.NoError(t, os.WriteFile(finished[0], make([]byte, sizes(t, filepath.Dir(finished[0]))[filepath.Base(finished[0])]), 0o644)) // as a power cut leaves it
	g.exportTo(disk).ok("still to be written")
	expect.EqualFor(t, "downloads of the damaged layer", asked(g.Upstream.Stats(), http.MethodGet, "/operator/blobs/sha256:"+filepath.Base(finished[0])), 1)
	for _, path := range finished[1:] {
		expect.EqualFor(t, "downloads of a finished layer", asked(g.Upstream.Stats(), "", filepath.Base(path)), 0)
	}

	isManifest := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/operator/manifests/")
	}
	g.killAt(&g.Mirror.Server, 4, isManifest, g.insideArgs("import", disk, "--signed-by", g.Key().Public))
	uploaded := g.Mirror.Stats().UploadBytes
	expect.Equal(t, g.published(), "")
	g.take(disk).ok()
	if again := g.Mirror.Stats().UploadBytes; uploaded < 2*layerSize || uploaded+again >= 6*layerSize {
		t.Errorf("uploaded %d bytes and then %d, for 5 layers of %d", uploaded, again, layerSize)
	}
	g.within("verify").ok()
}
