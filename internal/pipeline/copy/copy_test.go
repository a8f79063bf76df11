package copy_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/copy"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operand  = "ghcr.io/etcd/operand:v1"
	operator = "quay.io/etcd/operator:v1.0.0"
	fileURL  = "https://example.com/rules.txt"
)

// newEnv has two versions of one package, which share operand: an index.
func newEnv(t *testing.T) *pipelinetest.Env {
	e := pipelinetest.New(t,
		sandbox.Operator{Package: "etcd", Version: "1.0.0", Related: []string{operand}},
		sandbox.Operator{Package: "etcd", Version: "1.1.0", Replaces: "1.0.0", Related: []string{operand}})
	e.Upstream.PutIndex(operand, "amd64", "arm64")
	return e
}

func addFile(e *pipelinetest.Env) {
	e.Upstream.PutFile(fileURL, []byte("rules"))
	e.Config.Packages = []config.Package{{Name: "etcd", Recipe: config.Recipe{Files: []config.File{{URL: fileURL}}}}}
}

func inMirror(name string) string { return pipelinetest.Repository + "/" + name }

func copyAll(t *testing.T, e *pipelinetest.Env, discovered *workspace.Plan) (copy.Result, error) {
	return e.CopyStage().Run(t.Context(), discovered, workspace.Unsharded())
}

// checkCopied checks each manifest's keep tag, and each image's own.
func checkCopied(t *testing.T, e *pipelinetest.Env, discovered *workspace.Plan) {
	t.Helper()
	for _, image := range discovered.Publication.Contents() {
		for _, digest := range image.Digests() {
			expect.EqualFor(t, "keep tag in "+image.Path, e.Mirror.Digest(inMirror(image.Path+":"+ref.KeepTag(digest))), digest)
		}
	}
	for _, tag := range discovered.Tags {
		expect.EqualFor(t, "tag in "+tag.Path, e.Mirror.Digest(inMirror(tag.Path+":"+tag.Tag)), tag.Digest)
	}
}

func TestCopiesImagesAndFilesAndThenHasNothingToDo(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	addFile(e)
	discovered := e.Discover()
	e.Upstream.ClearCalls()

	result, err := copyAll(t, e, discovered)
	expect.NoError(t, err)

	expect.EqualFor(t, "images", result.Images, 3)
	expect.EqualFor(t, "files", len(discovered.Files), 1)
	checkCopied(t, e, discovered)
	expect.EqualFor(t, "the index", e.Mirror.Digest(inMirror(operand)), e.Upstream.Digest(operand))
	expect.EqualFor(t, "reads of what discover stored", e.Upstream.Calls(pipelinetest.Resolve, pipelinetest.Manifest, pipelinetest.File), nil)

	e.Upstream.ClearCalls()
	e.Mirror.ClearCalls()
	_, err = copyAll(t, e, discovered)
	expect.NoError(t, err)
	expect.EqualFor(t, "calls upstream in a rerun", e.Upstream.Calls(), nil)
	expect.EqualFor(t, "writes in a rerun", e.Mirror.Writes(), nil)
}

func TestSharedBlobIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	sizes := map[string]int64{}
	for _, name := range []string{operand, operator, "quay.io/etcd/operator:v1.1.0"} {
		for _, blob := range e.Upstream.PutImage(name, "a shared base", name).Blobs() {
			sizes[blob.Digest] = blob.Size
		}
	}
	discovered := e.Discover()
	e.Upstream.ClearCalls()

	result, err := copyAll(t, e, discovered)
	expect.NoError(t, err)

	var read []string
	var total int64
	for _, call := range e.Upstream.Calls(pipelinetest.Blob) {
		digest := pipelinetest.Parse(t, call.Name).Digest
		read = append(read, digest)
		total += sizes[digest]
	}
	expect.EqualFor(t, "blobs read", slices.Sorted(slices.Values(read)), slices.Sorted(maps.Keys(sizes)))
	expect.EqualFor(t, "bytes", result.Bytes, total)
	checkCopied(t, e, discovered)
}

func TestSmallBlobsAreReadFromMemoryUntilTheyAreForgotten(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	noise := make([]byte, 40<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	image := e.Upstream.PutImage(operand, string(noise))
	discovered := e.Discover()
	stage := e.CopyStage()
	copied, forget := stage.RememberSmallBlobs()
	_, err := stage.Run(t.Context(), discovered, workspace.Unsharded())
	expect.NoError(t, err)
	requestsFor := func(blob oci.Descriptor) int {
		e.Mirror.ClearCalls()
		data, err := store.BlobBytes(t.Context(), copied, pipelinetest.Parse(t, inMirror(operand)), blob, blob.Size)
		expect.NoError(t, err)
		expect.Equal(t, ref.Digest(data), blob.Digest)
		return len(e.Mirror.Calls())
	}

	expect.EqualFor(t, "requests for the config", requestsFor(*image.Config), 0)
	expect.EqualFor(t, "requests for a larger layer", requestsFor(image.Layers[0]), 1)
	forget()
	expect.EqualFor(t, "requests for the config, afterwards", requestsFor(*image.Config), 1)
}

func TestShardsPartitionThePlanByRepository(t *testing.T) {
	t.Parallel()
	for count, want := range map[int][]int{2: {1, 2}, 3: {1, 2, 0}} { // images by shard; the index outweighs two plain images
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			e := newEnv(t)
			addFile(e)
			discovered := e.Discover()
			var images []int
			owners := map[string]int{}
			for index := 1; index <= count; index++ {
				e.Mirror.ClearCalls()
				result, err := e.CopyStage().Run(t.Context(), discovered, workspace.Shard{Index: index, Count: count})
				expect.NoError(t, err)
				images = append(images, result.Images)
				for _, call := range e.Mirror.Calls(pipelinetest.Tags, pipelinetest.Resolve, pipelinetest.PutManifest) {
					repo := pipelinetest.Parse(t, call.Name).Name()
					if owner := owners[repo]; owner != 0 && owner != index {
						t.Errorf("shards %d and %d both work on %s", owner, index, repo)
					}
					owners[repo] = index
				}
			}
			expect.EqualFor(t, "images by shard", images, want)
			checkCopied(t, e, discovered)
		})
	}
}

func TestTagThatWasTakenAfterDiscoverIsNotMoved(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	discovered := e.Discover()
	theirs := e.Mirror.PutImage(inMirror(operator)).Digest

	_, err := copyAll(t, e, discovered)

	failure := pipelinetest.OneFailure(t, err)
	expect.Contains(t, failure.Cause, "v1.0.0", theirs)
	expect.Contains(t, failure.Next, "discover")
	expect.EqualFor(t, "the tag", e.Mirror.Digest(inMirror(operator)), theirs)
}

func TestTagThatThePlanMovesIsLeftToPublish(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	old := e.Upstream.Digest(operator)
	e.Publish()
	next := e.Upstream.PutImage(operator, "rebuilt upstream").Digest
	e.Refresh = true

	_, err := copyAll(t, e, e.Discover())
	expect.NoError(t, err)

	expect.EqualFor(t, "the tag", e.Mirror.Digest(inMirror(operator)), old)
	expect.EqualFor(t, "the new image", e.Mirror.Digest(inMirror(operator+"@"+next)), next)
}

func TestFailureNamesItsBundlesAndStopsNoOtherImage(t *testing.T) {
	t.Parallel()
	for class, advice := range map[error]string{store.ErrUnavailable: "run again", store.ErrNotFound: "images.substitute"} {
		t.Run(class.Error(), func(t *testing.T) {
			t.Parallel()
			e := newEnv(t)
			e.Config.Network.Concurrency = 1 // so that other images start after the failure
			discovered := e.Discover()
			e.Upstream.Fail(pipelinetest.Blob, "ghcr.io/etcd/operand@", class)

			_, err := copyAll(t, e, discovered)

			failure := pipelinetest.OneFailure(t, err)
			expect.EqualFor(t, "image", failure.Image, operand+"@"+e.Upstream.Digest(operand))
			expect.EqualFor(t, "bundles", failure.Bundles, []string{"etcd.v1.0.0", "etcd.v1.1.0"})
			expect.Contains(t, failure.Next, advice)
			expect.ErrorIs(t, err, class)
			expect.EqualFor(t, "the failed image", e.Mirror.Digest(inMirror(operand)), "")
			for _, name := range []string{operator, "quay.io/etcd/operator:v1.1.0"} {
				expect.EqualFor(t, name, e.Mirror.Digest(inMirror(name)), e.Upstream.Digest(name))
			}
		})
	}
}

func TestRunReportsAnEarlyFailureWithoutTryingAgain(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	discovered := e.Discover()
	stage := e.CopyStage()
	e.Upstream.Fail(pipelinetest.Blob, "", store.ErrUnavailable)
	err := stage.Image(t.Context(), discovered.Copies[0])
	expect.ErrorIs(t, err, store.ErrUnavailable)
	e.Upstream.Fail(pipelinetest.Blob, "", nil)

	_, err = stage.Run(t.Context(), discovered, workspace.Unsharded())

	expect.EqualFor(t, "image", pipelinetest.OneFailure(t, err).Image, discovered.Copies[0].From.String())
}
