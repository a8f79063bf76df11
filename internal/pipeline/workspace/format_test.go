package workspace_test

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
)

var update = flag.Bool("update", false, "rewrite the golden files of format 2; only for a new field")

func digest(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }

var started = time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC)

// fullPlan has a value in each of its own fields. The publication's are the lock's to test.
func fullPlan(t *testing.T) *workspace.Plan {
	p := planOfFormat1(t)
	p.Started, p.ResetLock, p.Files[0].Encoding, p.Previous.Fingerprint = started, true, "gzip", digest("0")
	p.FromOriginals, p.RolledBack, p.Previous.NewestLock = []string{"etcd"}, true, digest("3")
	p.Attachments = []workspace.AttachmentCopy{{Attachment: model.Attachment{Path: p.Copies[0].Path, Subject: digest("5"), Kind: model.SBOM, Digest: digest("7")}, From: p.Copies[0].From.At(digest("7"))}}
	p.Previous.Effects = map[string]map[string]model.Effects{"etcd": {"etcd.v1.0.0": {"source": digest("2")}}}
	p.Previous.Changes.Reinstall = p.Previous.Changes.Rebuilt
	p.Previous.Serial = model.Serial{Number: 6, Time: started.Add(-time.Hour), Predecessor: digest("1")}
	p.Publication.Serial = model.Serial{Number: 7, Time: started, Predecessor: p.Previous.LockDigest}
	return p
}

// planOfFormat1 has a value in each field that format 1 stores.
func planOfFormat1(t *testing.T) *workspace.Plan {
	catalog := model.Catalog{Destination: pipelinetest.Parse(t, "mirror.example.com/olm/catalog:latest"), Path: "catalog", Digest: digest("1"), Children: []string{digest("2")},
		ConfigsDir: "/configs", DataOnly: true, CacheDir: "/tmp/cache", Uncached: digest("3"), BaseLayers: []string{digest("4")}}
	image := model.Image{Path: "quay.io/etcd/operator", Digest: digest("5"), Children: []string{digest("6")}, Foreign: true, Platforms: []string{"linux/amd64"}}
	ids := func(name string) []model.BundleID { return []model.BundleID{{Package: "etcd", Bundle: name}} }
	return &workspace.Plan{
		ConfigHash: config.Defaults().PlanHash(), Changed: true, Refresh: true,
		Publication: &model.Publication{Rules: 1, ConfigHash: digest("7"), Source: model.Source{Catalog: "quay.io/operators/catalog:latest", Digest: digest("8")},
			Catalog: catalog, PullAs: "inner.example.com/olm", Packages: []model.Package{{Name: "etcd", Held: true}}, Images: []model.Image{image}},
		Previous: workspace.Previous{CatalogDigest: digest("9"), LockDigest: digest("a"), Catalog: catalog,
			Bundles: map[string]map[string]string{"etcd": {"etcd.v1.0.0": digest("b")}},
			Changes: model.Changes{Previous: digest("c"), Added: ids("etcd.v1.0.0"), Rebuilt: ids("etcd.v0.9.0"), Dropped: ids("etcd.v0.8.0")}},
		Reused:  map[string]bool{"catalog@" + digest("9"): true, "bundles/etcd@" + digest("b"): true},
		Signers: []string{"a-key"},
		Copies:  []workspace.ImageCopy{{Image: image, From: pipelinetest.Parse(t, "quay.io/etcd/operator:v1@"+digest("d")), FromMirror: true}},
		Files:   []model.File{{URL: "https://example.com/crds.tgz?a=1&b=2", Name: "crds.tgz", SHA256: ref.Hex(digest("e")), Size: 42, Artifact: digest("f"), Tarball: true}},
		Tags:    []workspace.Tag{{Path: image.Path, Tag: "v1", Digest: image.Digest, Move: true}},
		Base: catalogimage.Base{MediaType: types.OCIImageIndex, ConfigsDir: "configs", Platforms: []catalogimage.Platform{{
			Platform: v1.Platform{OS: "linux", Architecture: "amd64"}, Config: v1.Config{Entrypoint: []string{"/bin/opm"}},
			Layers: []oci.Layer{{Descriptor: oci.Descriptor{MediaType: types.OCILayer, Size: 7, Digest: digest("4")}, DiffID: digest("0")}},
		}}},
	}
}

// emptyFields lists the fields of this package's types that have no value.
func emptyFields(path string, value reflect.Value) (empty []string) {
	switch {
	case value.IsZero():
		return []string{path}
	case value.Kind() == reflect.Slice:
		return emptyFields(path, value.Index(0))
	case value.Kind() == reflect.Struct && value.Type().PkgPath() == reflect.TypeFor[workspace.Plan]().PkgPath():
		for field, content := range value.Fields() {
			if field.IsExported() {
				empty = append(empty, emptyFields(path+"."+field.Name, content)...)
			}
		}
	}
	return empty
}

func TestPlanSurvivesItsFile(t *testing.T) {
	t.Parallel()
	w, want := workspace.Workspace{Dir: t.TempDir()}, fullPlan(t)
	expect.EqualFor(t, "fields that the fixture lacks", emptyFields("Plan", reflect.ValueOf(*want)), nil)
	expect.NoError(t, w.WritePlan(want))

	got, err := w.ReadPlan(config.Defaults())
	expect.NoError(t, err)

	expect.EqualFor(t, "plan", got, want, cmp.AllowUnexported(workspace.Plan{}))
}

// The first release wrote these files. Do not regenerate them.
func TestFormat1StillOpens(t *testing.T) {
	t.Parallel()
	w := workspace.Workspace{Dir: sandbox.ReadFiles(t, os.DirFS("testdata/format-1")).Write(t, t.TempDir())}
	expect.NoError(t, os.Chtimes(w.Path(workspace.Discover, "plan.json"), started, started))
	want := planOfFormat1(t)
	want.Started, want.Previous.Serial.Number, want.Publication.Number = started, 1, 1

	got, err := w.ReadPlan(config.Defaults())
	expect.NoError(t, err)

	expect.EqualFor(t, "plan", got, want, cmpopts.IgnoreUnexported(workspace.Plan{}))
	rewritten, err := w.Rewritten(got)
	expect.NoError(t, err)
	expect.EqualFor(t, "publication", rewritten, want.Publication)
	expect.NoError(t, w.Signed(got))
	expect.EqualFor(t, "next step", stepAfterCopy(w, got), "run recatalog copy --shard 2/2 first")
	text, _, err := w.Summary()
	expect.NoError(t, err)
	expect.Contains(t, text, "The sign stage failed", "check the name")
}

func TestFilesHaveFormat2(t *testing.T) {
	t.Parallel()
	w, p := workspace.Workspace{Dir: t.TempDir()}, fullPlan(t)
	failures := fault.List{{Image: "quay.io/etcd/operator:v1", Bundles: []string{"etcd.v1.0.0"}, Cause: "not found", Next: "check the name"}}
	expect.NoError(t, w.WritePlan(p))
	finishPublish(t, w, p)
	expect.NoError(t, w.FinishCopy(p, workspace.Shard{Index: 1, Count: 2}, nil))
	expect.NoError(t, w.RecordFailures(workspace.Copy, workspace.Shard{Index: 2, Count: 2}, failures))
	expect.NoError(t, w.FinishRewrite(p, p.Publication))
	expect.NoError(t, w.FinishSign(p))
	expect.NoError(t, w.RecordFailures(workspace.Sign, workspace.Unsharded(), failures))

	got := sandbox.ReadFiles(t, os.DirFS(w.Dir))

	const golden = "testdata/format-2"
	if *update {
		got.Write(t, golden)
	}
	expect.EqualFor(t, "files", got, sandbox.ReadFiles(t, os.DirFS(golden)))
}

func finishPublish(t *testing.T, w workspace.Workspace, p *workspace.Plan) {
	t.Helper()
	staged, err := w.StageOutputs(p, "Published a new catalog.\n", nil)
	expect.NoError(t, err)
	expect.NoError(t, staged.Commit())
}

func TestUnusablePlanIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ text, cause, next string }{
		"later format": {`{"version": 3, "copies": "of another type"}`, "has format 3, and this recatalog reads up to 2", "the same recatalog"},
		"no version":   {`{}`, "it has no version", "discover again"},
		"cut short":    {`{"version": 1, "con`, "is corrupt", "discover again"},
		"no lock":      {`{"version": 1, "config": "` + config.Defaults().PlanHash() + `"}`, "plan.json", "discover again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := workspace.Workspace{Dir: sandbox.Files{"discover/plan.json": c.text}.Write(t, t.TempDir())}

			_, err := w.ReadPlan(config.Defaults())

			expect.Contains(t, pipelinetest.OneFailure(t, err).String(), c.cause, c.next)
		})
	}
}
