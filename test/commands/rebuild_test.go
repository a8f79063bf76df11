package commands

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestFixturesComeOutClosed(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("versions: all")
	w.run().ok("3 packages, 7 bundles")
	for _, bundle := range w.Mirror.Catalog(sandbox.Published).Bundles {
		for _, related := range bundle.RelatedImages {
			if !strings.HasPrefix(related.Image, w.Mirror.Repository+"/") || w.Mirror.Digest(related.Image) == "" {
				t.Errorf("%s names %s, which the mirror lacks", bundle.Name, related.Image)
			}
		}
		expect.NoError(t, validate.Image(w.Mirror.Image(bundle.Image)))
	}
	expect.NoError(t, validate.Image(w.Mirror.Image(sandbox.Published)))
	expect.Contains(t, w.output("images.txt"), w.pinned("docker.io/library/postgres:17.2")+"\n")
	expect.Contains(t, w.output("catalogsource.yaml"), w.Mirror.Repository+"/catalog:latest")
	expect.Contains(t, w.output("clustercatalog.yaml"), "kind: ClusterCatalog")
	expect.Contains(t, w.output("subscriptions/ledger-operator.yaml"), "kind: Subscription")
	expect.Contains(t, w.output("report.html"), "keysmith-operator")
	w.command("verify").ok("Verification passed", "7 bundles")
}

func TestOnlyReferencesDifferInARebuiltBundle(t *testing.T) {
	w := newWorld(t)
	operator, operand := "quay.io/app/operator:v1.0.0", "ghcr.io/app/operand:1"
	bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{operand, operator},
		Extra: sandbox.Files{"manifests/odd.yaml": "# kept\r\nkind:   Secret\r\n", "tests/scorecard/config.yaml": "image: quay.io/x/scorecard:1\n"}})
	w.offer(bundle)
	w.run().ok()
	got := w.Mirror.Bundle("app.v1.0.0")
	expect.Contains(t, got.CSV(), w.pinned(operator), w.pinned(operand))
	restore := strings.NewReplacer(w.pinned(operator), operator, w.pinned(operand), operand)
	for name := range got {
		got[name] = restore.Replace(got[name])
	}
	expect.EqualFor(t, "the bundle with its old names put back", got, bundle.Files)
}

func TestCatalogsCopiesOfTheBundleAreRewrittenToo(t *testing.T) {
	for _, objects := range []bool{false, true} {
		t.Run(fmt.Sprint("objects=", objects), func(t *testing.T) {
			w := newWorld(t)
			image := "quay.io/app/operator:v1.0.0"
			bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Annotations: map[string]string{"containerImage": image}})
			w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: []sandbox.Bundle{bundle}, Objects: objects})
			w.run().ok()
			entry := w.Mirror.Catalog(sandbox.Published).Bundles[0]
			expect.Contains(t, entry.Image, w.Mirror.Repository+"/bundles/app@sha256:")
			whole, err := json.Marshal(entry)
			expect.NoError(t, err)
			text := string(whole) + strings.Join(entry.Objects, "\n")
			expect.Contains(t, text, `"containerImage":"`+w.Mirror.Repository+"/"+image+`"`, w.pinned(image))
			lacks(t, text, `"quay.io/`)
		})
	}
}

func TestBundleWithNoImageIsRewrittenInTheCatalog(t *testing.T) {
	w := newWorld(t)
	bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0"})
	bundle.Image = ""
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: []sandbox.Bundle{bundle}, Objects: true})
	w.run().ok()
	expect.Contains(t, w.Mirror.Catalog(sandbox.Published).Bundles[0].CsvJSON, w.pinned("quay.io/app/operator:v1.0.0"))
	w.command("verify").ok()
}

func TestMalformedRelatedImagesAreFindings(t *testing.T) {
	w := newWorld(t)
	good, odd := w.Upstream.PutPackage("good", "1.0.0")[0], w.Upstream.PutPackage("odd", "1.0.0")[0]
	w.Upstream.PutImage("quay.io/odd/tagless:latest", sandbox.Image{})
	w.Upstream.PutImage("quay.io/odd/wasm:v1", sandbox.Image{})
	files := sandbox.Catalog{Bundles: []sandbox.Bundle{good, odd}}.Files(t)
	before, after, found := strings.Cut(files["odd/catalog.json"], `"relatedImages":[`)
	expect.EqualFor(t, "the fixture has relatedImages", found, true)
	files["odd/catalog.json"] = before + `"relatedImages":[{"name":"a","image":""},{"name":"b","image":"quay.io/odd/tagless"},` +
		`{"name":"c","image":"oci://quay.io/odd/wasm:v1"},{"name":"d","image":"not an image"},` + after
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Extra: files})
	w.run().ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"good.v1.0.0", "odd.v1.0.0"})
	expect.EqualFor(t, "invalid values", w.findings(model.Invalid), []string{"odd.v1.0.0", "not an image"})
	expect.Contains(t, w.output("report.json"), "relatedImages[3].image")
	expect.Contains(t, w.Mirror.Configs(sandbox.Published)["odd/catalog.json"], `"`+w.pinned("quay.io/odd/wasm:v1"), `"`+w.pinned("quay.io/odd/tagless:latest"))
}

func TestCopyKeepsOddBytesAndEveryPlatform(t *testing.T) {
	w := newWorld(t)
	const repo = "quay.io/app/odd"
	var children []string
	for _, arch := range []string{"amd64", "s390x"} {
		config, layer := fmt.Sprintf(`{"architecture":%q}`, arch), "not even a tar "+arch
		manifest := fmt.Sprintf("{ \"schemaVersion\" : 2,\n\t\"config\":{\"mediaType\":%q,\"size\":%d,\"digest\":%q},  \"layers\":[{\"mediaType\":%q,\"size\":%d,\"digest\":%q}] }\n\n",
			types.OCIConfigJSON, len(config), w.Upstream.PutBlob(repo, []byte(config)), types.OCIUncompressedLayer, len(layer), w.Upstream.PutBlob(repo, []byte(layer)))
		children = append(children, fmt.Sprintf(`{"mediaType":%q, "size":%d, "digest":%q, "platform":{"os":"linux","architecture":%q}}`,
			types.OCIManifestSchema1, len(manifest), w.Upstream.PutManifest(repo, string(types.OCIManifestSchema1), []byte(manifest)), arch))
	}
	index := "{\"manifests\" : [\n" + strings.Join(children, " ,\n") + "],   \"schemaVersion\":2}"
	w.Upstream.PutManifest(repo+":1", string(types.OCIImageIndex), []byte(index))
	w.offerOne(sandbox.Operator{Image: repo + ":1"})
	for _, stage := range []string{"discover", "copy", "rewrite", "publish"} { // by way of the workspace
		w.stage(stage).ok()
	}
	got, err := remote.Get(w.Mirror.Ref(repo + ":1"))
	expect.NoError(t, err)
	expect.EqualFor(t, "the index", string(got.Manifest), index)
	w.command("verify").ok()
}

func TestOutputsKeepToOneFamilyOfMediaTypes(t *testing.T) {
	for docker, want := range map[bool]string{true: "application/vnd.docker.", false: "application/vnd.oci."} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0"})
			w.Upstream.PutImage(bundle.Image, sandbox.Image{Docker: docker, Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Files: bundle.Files}}})
			w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Docker: docker, Config: catalogConfig(), Layers: catalogLayers(t, bundle)})
			w.run().ok()
			names := []string{sandbox.Published, w.Mirror.Catalog(sandbox.Published).Bundles[0].Image}
			for n := 0; n < len(names); n++ {
				got, err := remote.Get(w.Mirror.Ref(names[n]))
				expect.NoError(t, err)
				manifest := decode[struct {
					MediaType         string
					Config            *v1.Descriptor
					Layers, Manifests []v1.Descriptor
				}](t, string(got.Manifest))
				expect.Contains(t, manifest.MediaType, want)
				expect.EqualFor(t, "types of the family in "+names[n], strings.Count(string(got.Manifest), want), strings.Count(string(got.Manifest), `"mediaType"`))
				for _, child := range manifest.Manifests {
					names = append(names, "catalog@"+child.Digest.String())
				}
			}
			expect.EqualFor(t, "manifests: the index, two platforms and the bundle", len(names), 4)
		})
	}
}

func catalogConfig() v1.Config {
	return v1.Config{Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs", "--cache-dir", "/var/opm"}, User: "1001",
		Labels: map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"}}
}

// catalogLayers is one layer that mixes opm, the configs and a cache.
func catalogLayers(t *testing.T, bundles ...sandbox.Bundle) []sandbox.Layer {
	files := sandbox.Files{"bin/opm": "opm", "bin/grpc_health_probe": "probe", "var/opm/digest": fmt.Sprint(len(bundles))}
	for name, text := range (sandbox.Catalog{Bundles: bundles}).Files(t) {
		files["configs/"+name] = text
	}
	return []sandbox.Layer{{Files: files}}
}

func TestCatalogKeepsOpmAndLosesOldConfigsAndCache(t *testing.T) {
	w := newWorld(t)
	app, other := w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("other", "1.0.0")[0]
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Config: catalogConfig(), Layers: catalogLayers(t, app, other)})
	w.configure(unsigned + "packages: [app]")
	w.run().ok()
	first, files := w.published(), w.Mirror.Files(sandbox.Published)
	delete(files, "configs/app/catalog.json")
	expect.EqualFor(t, "the other files", files, sandbox.Files{"bin/opm": "opm", "bin/grpc_health_probe": "probe"})
	config, err := w.Mirror.Image(sandbox.Published).ConfigFile()
	expect.NoError(t, err)
	want := catalogConfig()
	want.Cmd = []string{"serve", "/configs"}
	expect.EqualFor(t, "the config", config.Config, want)

	// Upstream is built again, and only what we do not select has changed.
	rebuilt := catalogConfig()
	rebuilt.Labels["build-date"] = "tomorrow"
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Config: rebuilt, Layers: catalogLayers(t, app)})
	w.run().ok("The catalog has not changed")
	expect.EqualFor(t, "the catalog's digest", w.published(), first)
	w.command("check").ok("No change")
}

func TestLaterLayersDeleteConfigs(t *testing.T) {
	w := newWorld(t)
	layers := catalogLayers(t, w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("gone", "1.0.0")[0])
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Config: catalogConfig(), Layers: append(layers, sandbox.Layer{Files: sandbox.Files{"configs/.wh.gone": ""}})})
	w.run().ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0"})
}

func TestDirectorySourceGivesADataOnlyCatalog(t *testing.T) {
	w := newWorld(t)
	catalog := sandbox.Catalog{Bundles: w.Upstream.PutPackage("app", "1.0.0"), Extra: sandbox.Files{"notes.yaml": "schema: example.notes\ntext: kept\n"}}
	catalog.Files(t).Write(t, filepath.Join(w.Dir, "my-catalog"))
	w.configure(unsigned + "source: {catalog: my-catalog}")
	w.run().ok()
	expect.Contains(t, w.output("catalogsource.yaml"), "extractContent")
	expect.EqualFor(t, "files in the image", len(w.Mirror.Files(sandbox.Published)), 2)
	expect.EqualFor(t, "blobs of other schemas", len(w.Mirror.Catalog(sandbox.Published).Others), 1)
	w.command("check").ok("No change")
	expect.NoError(t, os.Remove(filepath.Join(w.Dir, "my-catalog", "notes.yaml")))
	w.command("check").ok("the upstream catalog has changed")
}

func TestRunNeedsNoConfigFile(t *testing.T) {
	w := newWorld(t)
	w.offer(append(w.Upstream.PutPackage("app", "1.0.0"), w.Upstream.PutPackage("other", "1.0.0")...)...)
	expect.NoError(t, os.Remove(w.config))
	run := w.process("run", "--from", sandbox.CatalogImage, "--to", w.Mirror.Repository, "--package", "app", "--key", w.Key().Private)
	run.Env = append(run.Env, "SSL_CERT_DIR="+w.Dir)
	if out, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0"})
	_, err := os.Stat(filepath.Join(w.Dir, ".recatalog", "publish", "report.json"))
	expect.NoError(t, err)
}

func TestStagesAndShardsGiveTheDigestOfOneRun(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("")
	w.run().ok()
	whole := w.published()
	w.Mirror.Empty()

	// As in the Pipeline, only sign has the private key.
	w.workspace = ""
	w.configure(fmt.Sprintf("sign: {key: absent.key, publicKeys: [%q]}", w.Key().Public))
	w.stage("copy").exits(1, "run recatalog discover first")
	w.stage("discover").ok()
	w.stage("copy", "--shard", "1/3").ok()
	w.stage("copy", "--shard", "3/3").ok()
	w.stage("rewrite").exits(1, "copy --shard 2/3")
	w.stage("copy", "--shard", "2/3").ok()
	w.stage("sign", "--key", w.Key().Private).exits(1, "run recatalog rewrite first")
	w.Proxy.Deny("*")
	w.stage("rewrite").ok()
	w.stage("publish").exits(1, "run recatalog sign first")
	w.stage("sign").exits(2, "absent.key")
	w.stage("summary").ok("The sign stage failed")
	w.stage("sign", "--key", w.Key().Private).ok()
	expect.EqualFor(t, "the tag before publish", w.published(), "")
	digestFile := filepath.Join(t.TempDir(), "digest")
	w.stage("publish", "--result", "IMAGE_DIGEST="+digestFile).ok()
	expect.EqualFor(t, "the digest", w.published(), whole)
	written, err := os.ReadFile(digestFile)
	expect.NoError(t, err)
	expect.EqualFor(t, "the result", string(written), whole)

	w.Mirror.ResetStats()
	for _, stage := range []string{"copy", "rewrite", "sign", "publish"} {
		w.stage(stage, "--key", w.Key().Private).ok()
	}
	w.wroteNothing()
	w.stage("summary").ok("will work offline", whole)
}

func TestStageRefusesAnotherConfigsFiles(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.stage("discover").ok()
	w.configure(unsigned + "network: {noProxy: [inside.example.com]}")
	w.stage("copy").ok()
	w.configure(unsigned + "versions: all")
	w.stage("rewrite").exits(1, "another config", "discover again")
	w.configure(unsigned)
	expect.NoError(t, os.WriteFile(filepath.Join(w.workspace, "discover", "plan.json"), []byte(`{"version": 99}`), 0o644))
	w.stage("rewrite").exits(1, "format 99")
}

func TestPublishConfirmsPresenceAndSignatures(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure("")
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	const repo = "quay.io/app/operator"
	digest := w.Upstream.Digest(repo + ":v1.0.0")
	w.Mirror.Delete(repo + ":" + ref.SignatureTag(digest))
	w.stage("publish").exits(1, digest, "unsigned", "app.v1.0.0")
	w.stage("sign").ok("Wrote 1 signature.")
	w.Mirror.Delete(repo + "@" + digest)
	w.stage("publish").exits(1, digest, "missing")
	expect.EqualFor(t, "the tag", w.published(), "")
	w.stage("copy").ok()
	w.stage("publish").ok()
}

func TestPublishRefusesATagThatAnotherRunMoved(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.offer(bundles[0])
	for _, stage := range []string{"discover", "copy", "rewrite"} {
		w.stage(stage).ok()
	}
	slow := w.workspace
	w.offer(bundles...)
	w.run().ok()
	w.workspace = slow
	w.stage("publish").exits(1, "another run has published")
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0"})
}

func TestFailedRunListsFailuresAndTheRerunCopiesOnlyWhatIsMissing(t *testing.T) {
	w := newWorld(t)
	app, db := w.Upstream.PutPackage("app", "1.0.0", "1.1.0"), w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
	w.offer(app[0], db[0])
	w.run().ok()
	before := w.published()
	w.offer(append(app, db...)...)
	undo := w.Upstream.Wrap(refuse("", "/operand/blobs/", http.StatusInternalServerError, "UNKNOWN"))
	failures := w.run("--output", "json").exits(1).failures()
	expect.EqualFor(t, "the tag", w.published(), before)
	expect.EqualFor(t, "failures", len(failures), 2)
	for n, pkg := range []string{"app", "db"} {
		expect.Contains(t, failures[n].Image, "ghcr.io/"+pkg+"/operand:v1.1.0")
		expect.EqualFor(t, "its bundles", failures[n].Bundles, []string{pkg + ".v1.1.0"})
		expect.Contains(t, failures[n].Cause+failures[n].Next, "ghcr.io answered 500", "run again")
	}
	w.stage("summary").ok("The copy stage failed", "ghcr.io/db/operand")
	undo()
	w.run().ok()
	expect.EqualFor(t, "downloads of operators, which had arrived", asked(w.Upstream.Stats(), "", "/operator/blobs/"), 0)
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "db.v1.1.0"})
}

func TestClusterMayKnowTheMirrorByAnotherName(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure(unsigned + "destination: {pullAs: cache.example.com/ops}")
	w.run().ok()
	entry := w.Mirror.Catalog(sandbox.Published).Bundles[0]
	pushed, renamed := strings.CutPrefix(entry.Image, "cache.example.com/ops/")
	expect.EqualFor(t, "the catalog uses the cluster's name", renamed, true)
	csv := w.Mirror.Files(pushed).CSV()
	expect.Contains(t, csv, "cache.example.com/ops/quay.io/app/operator:v1.0.0@sha256:")
	lacks(t, csv+w.output("catalogsource.yaml")+w.output("images.txt"), w.Mirror.Host)
	w.command("verify").ok()
}
