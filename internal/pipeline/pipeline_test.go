package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/transport"
)

const (
	operand = "ghcr.io/app/operand:stable"
	tarball = "https://github.com/app/app/releases/download/v1/crds.tar.gz"
)

// world is a real upstream, from which any number of targets are filled under one config.
type world struct {
	*sandbox.Sandbox
	t         *testing.T
	config    *config.Config
	transport *transport.Client
	bundles   []sandbox.Bundle
	now       time.Time // a lock holds its time, so runs that are compared share one
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Sandbox: sandbox.New(t), t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	var err error
	w.config, err = config.Read(w.Config("sign: {disabled: true}\nversions: all"))
	expect.NoError(t, err)
	w.transport, err = transport.New(transport.Options{Getenv: func(string) string { return "" }, Proxy: w.Proxy.URL().String(),
		Policy: transport.DefaultPolicy(), PerHost: 32, Mirror: w.Mirror.Host, CAFiles: w.config.Network.CAFiles})
	expect.NoError(t, err)
	t.Cleanup(w.transport.Close)
	w.Upstream.PutFile(tarball, sandbox.Files{"crds/a.yaml": "a"}.Tarball(t))
	w.release("1.0.0", "")
	return w
}

func (w *world) release(version, replaces string) {
	w.bundles = append(w.bundles, w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: version, Replaces: replaces,
		Related: []string{operand}, Env: map[string]string{"CRDS_URL": tarball}}))
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: w.bundles})
}

func (w *world) registry(options registry.Options) *registry.Client {
	return registry.New(w.transport, registry.NewKeychain(func(string) string { return "" }), options)
}

func (w *world) layout() (target *layout.Layout, dir string) {
	dir = w.t.TempDir()
	target, err := layout.Open(dir)
	expect.NoError(w.t, err)
	return target, dir
}

// pipeline is what a new process would have.
func (w *world) pipeline(target store.Target, dir string) *pipeline.Pipeline {
	display := progress.New(io.Discard, false)
	w.t.Cleanup(display.Close)
	return &pipeline.Pipeline{Config: w.config, Workspace: workspace.Workspace{Dir: dir}, Upstream: w.registry(registry.Options{}), Progress: display,
		Started: w.now,
		Store:   publication.Store{Config: w.config, Mirror: mirror.New(target, w.config.Layout(), 4)}}
}

func (w *world) runAtOnce(target store.Target, refresh bool) *pipeline.Published {
	w.t.Helper()
	p := w.pipeline(target, w.t.TempDir())
	p.Refresh = refresh
	published, err := p.Run(w.t.Context())
	expect.NoError(w.t, err)
	return published
}

func (w *world) runByStage(target store.Target, refresh bool) *pipeline.Published {
	w.t.Helper()
	ctx, dir := w.t.Context(), w.t.TempDir()
	first := w.pipeline(target, dir)
	first.Refresh = refresh
	_, err := first.Discover(ctx)
	expect.NoError(w.t, err)
	for _, shard := range []workspace.Shard{{Index: 2, Count: 2}, {Index: 1, Count: 2}} {
		_, err = w.pipeline(target, dir).Copy(ctx, shard)
		expect.NoError(w.t, err)
	}
	_, err = w.pipeline(target, dir).Rewrite(ctx)
	expect.NoError(w.t, err)
	_, err = w.pipeline(target, dir).Sign(ctx)
	expect.NoError(w.t, err)
	published, err := w.pipeline(target, dir).Publish(ctx)
	expect.NoError(w.t, err)
	return published
}

// tags maps every tag in a publication's repositories, the lock's too, to its digest.
func (w *world) tags(target store.Target, published *pipeline.Published) map[string]string {
	w.t.Helper()
	digests := map[string]string{}
	for _, path := range published.Paths() {
		repo := w.config.Layout().Repository.Join(path)
		tags, err := target.Tags(w.t.Context(), repo)
		expect.NoError(w.t, err)
		if path == ref.RunsPath { // a run that starts to copy before it has a plan leaves one record more
			if len(tags) == 0 {
				w.t.Error("no run is recorded")
			}
			continue
		}
		for _, tag := range tags {
			digests[path+":"+tag], err = target.Resolve(w.t.Context(), repo.Tagged(tag))
			expect.NoError(w.t, err)
		}
	}
	return digests
}

func TestOneRunAndStageByStageStoreTheSameDigests(t *testing.T) {
	w := newWorld(t)
	atOnce, atOnceDir := w.layout()
	byStage, byStageDir := w.layout()
	both := func(step string, refresh bool) (*pipeline.Published, map[string]string) {
		t.Helper()
		w.now = w.now.Add(time.Hour)
		published := w.runAtOnce(atOnce, refresh)
		tags := w.tags(atOnce, published)
		if diff := cmp.Diff(tags, w.tags(byStage, w.runByStage(byStage, refresh))); diff != "" {
			t.Fatalf("%s (-one run +stage by stage):\n%s", step, diff)
		}
		return published, tags
	}
	both("the first run", false)
	if idle, _ := both("an idle run", false); idle.Changed {
		t.Error("an idle run changed something")
	}

	w.release("1.1.0", "1.0.0")
	moved := w.Upstream.PutImage(operand, sandbox.Image{Platforms: []string{"linux/amd64"}})
	before, tags := both("a new version, and a tag that has moved", false)
	if tags[operand] == moved {
		t.Error("the tag moved, though a published bundle names the old image by it")
	}

	// Both stores still list the tags of these manifests, so only a recheck finds that they are gone.
	for _, dir := range []string{atOnceDir, byStageDir} {
		for _, digest := range []string{before.Files[0].Artifact, moved} {
			expect.NoError(t, os.Remove(filepath.Join(dir, "blobs", "sha256", ref.Hex(digest))))
		}
	}
	after, tags := both("a refresh", true)
	if tags[operand] != moved || after.Catalog.Digest == before.Catalog.Digest {
		t.Errorf("after a refresh, %s is %s, want %s in a new catalog", operand, tags[operand], moved)
	}
}

func TestARegistryAndALayoutGetTheSameDigests(t *testing.T) {
	w := newWorld(t)
	inRegistry := w.registry(registry.Options{Mirror: true, Push: true})
	inLayout, _ := w.layout()
	want := w.tags(inRegistry, w.runAtOnce(inRegistry, false))
	if diff := cmp.Diff(want, w.tags(inLayout, w.runAtOnce(inLayout, false))); diff != "" || want["catalog:latest"] == "" {
		t.Errorf("(-registry +layout):\n%s", diff)
	}
}

func TestFailureKeepsItsChainAndIsRecorded(t *testing.T) {
	w := newWorld(t)
	w.Upstream.Delete(operand)
	target, _ := w.layout()
	p := w.pipeline(target, t.TempDir())
	if _, err := p.Run(t.Context()); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	_, failed, err := p.Workspace.Summary()
	if err != nil || len(failed) != 1 || failed[0].Stage != workspace.Discover || failed[0].Failures[0].Image != operand {
		t.Errorf("recorded %v, %v", failed, err)
	}
}

func TestCancelledRunSaysThatItWasStopped(t *testing.T) {
	w := newWorld(t)
	target, _ := w.layout()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.pipeline(target, t.TempDir()).Run(ctx); !errors.Is(err, context.Canceled) || !strings.HasPrefix(err.Error(), "stopped") {
		t.Errorf("got %v", err)
	}
}

func TestSignWithNoKeyDoesNotPassForDone(t *testing.T) {
	w := newWorld(t)
	w.config.Sign.Disabled = false
	target, _ := w.layout()
	p := w.pipeline(target, t.TempDir())
	if _, err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "private key") {
		t.Errorf("got %v", err)
	}
	if digest, err := p.Store.CatalogDigest(t.Context()); digest != "" || err != nil {
		t.Errorf("the catalog's tag is %q, %v", digest, err)
	}
}

func TestIndexIsMirroredWithoutTheAttestationsWhoseBlobsAreGone(t *testing.T) {
	for onMissing, run := range map[config.OnMissing]func(*world, store.Target, bool) *pipeline.Published{
		config.Fail: (*world).runByStage, config.Hold: (*world).runAtOnce, config.Skip: (*world).runAtOnce,
	} {
		t.Run(string(onMissing), func(t *testing.T) {
			w := newWorld(t)
			w.config.OnMissing = onMissing
			var children []oci.Descriptor
			var gone []string
			for n, system := range []string{"linux", "unknown", "unknown", "unknown"} {
				name := fmt.Sprint(operand, n)
				w.Upstream.PutImage(name, sandbox.Image{Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Size: 100}}})
				manifest, err := w.registry(registry.Options{}).Manifest(t.Context(), pipelinetest.Parse(t, name))
				expect.NoError(t, err)
				children = append(children, manifest.Descriptor())
				children[n].Platform = &v1.Platform{OS: system, Architecture: strings.Replace(system, "linux", "amd64", 1)}
				if n > 1 {
					gone = append(gone, manifest.Layers[0].Digest)
				}
			}
			index := oci.Index(types.OCIImageIndex, children)
			w.Upstream.PutManifest(operand, string(index.MediaType), index.Raw)
			w.Upstream.Wrap(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
				if slices.Contains(gone, path.Base(r.URL.Path)) {
					next = http.NotFoundHandler()
				}
				next.ServeHTTP(out, r)
			})
			target, _ := w.layout()

			published := run(w, target, false)

			expect.EqualFor(t, "findings", pipelinetest.Kinds(published.Packages[0].Bundles[0].Findings), []model.FindingKind{model.LostAttestation, model.NotInspected})
			mirrored, err := target.Manifest(t.Context(), w.config.Layout().Repository.Join("ghcr.io/app/operand").Tagged("stable"))
			expect.NoError(t, err)
			expect.EqualFor(t, "the mirror's index", mirrored.Manifests, children[:2])
			expect.EqualFor(t, "an idle run changes something", run(w, target, false).Changed, false)
			expect.EqualFor(t, "the catalog after a refresh", run(w, target, true).Catalog.Digest, published.Catalog.Digest)
		})
	}
}
