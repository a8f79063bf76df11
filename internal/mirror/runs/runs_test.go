package runs_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	repository = pipelinetest.Repository + "/runs"
	own, other = "catalog:latest", "certified:v4"
	tag        = "quay.io/etcd/operator:v1.0.0"
)

func run(e *pipelinetest.Env, catalog, digest string) runs.Run {
	return runs.Run{Catalog: catalog, Started: e.Now(), Tags: map[string]string{tag: digest}}
}

func record(t *testing.T, e *pipelinetest.Env, all ...runs.Run) {
	t.Helper()
	for _, r := range all {
		expect.NoError(t, runs.Record(t.Context(), e.Store().Mirror, r))
	}
}

func readOthers(t *testing.T, e *pipelinetest.Env, published time.Time) (others *runs.Others, warnings string) {
	t.Helper()
	ctx, log := logged(t)
	others, err := runs.ReadOthers(ctx, e.Store(), published)
	expect.NoError(t, err)
	return others, log.String()
}

func logged(t *testing.T) (context.Context, *bytes.Buffer) {
	var log bytes.Buffer
	return logging.NewContext(t.Context(), slog.New(slog.NewTextHandler(&log, nil))), &log
}

// those lists the digests for which test holds of tag.
func those(test func(tag, digest string) bool, digests ...string) (passed []string) {
	for _, digest := range digests {
		if test(tag, digest) {
			passed = append(passed, digest)
		}
	}
	return passed
}

func TestRunIsRecordedOnce(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	r := run(e, own, "digest")
	record(t, e, r)
	expect.EqualFor(t, "manifests", len(e.Mirror.Calls(pipelinetest.PutManifest)), 1)
	e.Mirror.ClearCalls()

	record(t, e, r)

	expect.EqualFor(t, "writes of a later stage", e.Mirror.Writes(), nil)
}

func TestOwnRunsSinceThePublicationAreUnfinished(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	earlier, published := run(e, own, "earlier"), run(e, own, "published")
	record(t, e, earlier, published, run(e, own, "failed"), run(e, own, "killed"))

	others, _ := readOthers(t, e, published.Started)

	expect.EqualFor(t, "left behind", those(others.LeftBehind, "earlier", "published", "failed", "killed"), []string{"failed", "killed"})
	expect.EqualFor(t, "named by others", those(others.Names, "published", "killed"), nil)
}

func TestAnotherCatalogNamesTheTagsOfItsLastRun(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	record(t, e, run(e, other, "earlier"), run(e, other, "last"))
	e.Mirror.PutImage(repository + ":not-a-record")

	others, warnings := readOthers(t, e, time.Time{})

	expect.EqualFor(t, "named", those(others.Names, "earlier", "last"), []string{"last"})
	expect.EqualFor(t, "left behind", those(others.LeftBehind, "earlier", "last"), nil)
	expect.EqualFor(t, "warnings", warnings, "")
}

func TestAnotherCatalogNamesTheTagsOfItsLock(t *testing.T) {
	t.Parallel()
	for catalog, isRecorded := range map[string]bool{other: true, "catalog:sibling": false} {
		e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0"})
		e.Config.Destination.Catalog = catalog
		e.Publish()
		if isRecorded {
			record(t, e, runs.Run{Catalog: catalog, Started: e.Now()})
		}
		e.Config.Destination.Catalog = own

		others, _ := readOthers(t, e, time.Time{})

		digest := e.Upstream.Digest(tag)
		expect.EqualFor(t, "named by "+catalog, those(others.Names, digest, "another"), []string{digest})
	}
}

func TestAnotherCatalogKeepsItsTagsWhileItsOwnIsDeleted(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0"})
	e.Publish()
	e.Mirror.Remove(pipelinetest.CatalogTag)
	e.Config.Destination.Catalog = "catalog:sibling"

	others, _ := readOthers(t, e, time.Time{})

	digest := e.Upstream.Digest(tag)
	expect.EqualFor(t, "named", those(others.Names, digest, "another"), []string{digest})
}

func TestUnreadableRecordKeepsEveryTagInPlace(t *testing.T) {
	t.Parallel()
	const name = repository + ":run-0123456789abcdef-1767225600000-0123456789ab"
	for what, layers := range map[string][]string{
		"not JSON":        {"text"},
		"a later format":  {`{"version": 2}`},
		"a wrong type":    {`{"version": 1, "tags": []}`},
		"two layers":      {`{"version": 1}`, "{}"},
		"no catalog":      {`{"version": 1}`},
		"a wrong catalog": {`{"version": 1, "catalog": "certified:v4"}`},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t)
			e.Mirror.PutImage(name, layers...)

			others, warnings := readOthers(t, e, time.Time{})

			expect.EqualFor(t, "named", others.Names(tag, "any"), true)
			expect.Contains(t, warnings, "no image tag is moved", name)
		})
	}
}

// distribution lists a tag as soon as it has made its folder.
func TestRecordThatIsStillBeingStoredIsPassedOver(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	record(t, e, run(e, own, "failed"), run(e, other, "last"))
	e.Mirror.ClearCalls()
	record(t, e, run(e, own, "starting"), run(e, other, "starting"))
	for _, put := range e.Mirror.Calls(pipelinetest.PutManifest) {
		e.Mirror.Fail(pipelinetest.Manifest, put.Name, store.ErrNotFound)
	}

	others, warnings := readOthers(t, e, time.Time{})

	expect.EqualFor(t, "left behind", those(others.LeftBehind, "failed", "starting"), []string{"failed"})
	expect.EqualFor(t, "named by others", those(others.Names, "last", "starting"), []string{"last"})
	expect.EqualFor(t, "warnings", warnings, "")
}

func TestOversizedRecordIsNotDownloaded(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	layer := oci.Describe(types.OCIUncompressedLayer, []byte("{}"))
	layer.Size = 1 << 30
	e.Mirror.Put(repository+":run-0123456789abcdef-1767225600000-0123456789ab", oci.PortableArtifact("run", nil, layer), []byte("{}"), []byte(oci.ArtifactConfig))

	others, _ := readOthers(t, e, time.Time{})

	expect.EqualFor(t, "named", others.Names(tag, "any"), true)
	expect.EqualFor(t, "downloads", e.Mirror.Calls(pipelinetest.Blob), nil)
}

func TestRefusedRecordIsAWarning(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	e.Mirror.Fail(pipelinetest.PutBlob, repository, store.ErrCreateRepository)
	ctx, log := logged(t)

	expect.NoError(t, runs.Record(ctx, e.Store().Mirror, run(e, own, "digest")))

	expect.Contains(t, log.String(), "could not record itself in "+repository, "allow pushes there")
	expect.EqualFor(t, "warnings", strings.Count(log.String(), "\n"), 1)
}

func TestOutageIsAnError(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t)
	record(t, e, run(e, other, "digest"))
	e.Mirror.Fail(pipelinetest.PutManifest, repository, store.ErrUnavailable)
	e.Mirror.Fail(pipelinetest.Manifest, repository, store.ErrUnavailable)

	expect.ErrorIs(t, runs.Record(t.Context(), e.Store().Mirror, run(e, own, "digest")), store.ErrUnavailable)
	_, err := runs.ReadOthers(t.Context(), e.Store(), time.Time{})
	expect.ErrorIs(t, err, store.ErrUnavailable)
}
