package mirror_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// registry is an OCI layout that, like a registry, keeps each repository's blobs apart. It records its writes.
type registry struct {
	store.Target
	tagsErr  error
	readOnly string // a repository that refuses writes

	mu       sync.Mutex
	blobs    map[[2]string]bool // by path and digest
	writes   []string
	listings int
	resolves int
	stats    int
}

var errDenied = errors.New("denied")

func newRegistry(t *testing.T) *registry {
	target, err := layout.Open(t.TempDir())
	expect.NoError(t, err)
	return &registry{Target: target, blobs: map[[2]string]bool{}}
}

// newRun is a Mirror that remembers nothing.
func (r *registry) newRun() *mirror.Mirror {
	r.writes, r.listings, r.resolves, r.stats = nil, 0, 0, 0
	return mirror.New(r, ref.Layout{Repository: ref.Prefix{Host: "mirror.example.com", Path: "olm"}}, 2)
}

func (*registry) Remote() {}

func (r *registry) Tags(ctx context.Context, repo ref.Image) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listings++
	if r.tagsErr != nil {
		return nil, r.tagsErr
	}
	return r.Target.Tags(ctx, repo)
}

func (r *registry) Resolve(ctx context.Context, image ref.Image) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resolves++
	return r.Target.Resolve(ctx, image)
}

func (r *registry) StatBlob(_ context.Context, repo ref.Image, digest string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats++
	if !r.blobs[[2]string{repo.Path, digest}] {
		return store.ErrNotFound
	}
	return nil
}

func (r *registry) PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if repo.Path == r.readOnly {
		return errDenied
	}
	how := "upload"
	if r.blobs[[2]string{mountFrom, blob.Digest}] {
		how = "mount"
	}
	r.writes = append(r.writes, how)
	r.blobs[[2]string{repo.Path, blob.Digest}] = true
	return r.Target.PutBlob(ctx, repo, blob, content, mountFrom)
}

func (r *registry) PutManifest(ctx context.Context, image ref.Image, manifest *oci.Manifest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if image.Path == r.readOnly {
		return errDenied
	}
	r.writes = append(r.writes, "manifest")
	return r.Target.PutManifest(ctx, image, manifest)
}

var (
	layer = oci.Describe("application/octet-stream", []byte("layer"))
	image = oci.Artifact("", layer)
)

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

func openLayer() (io.ReadSeekCloser, error) { return nopCloser{strings.NewReader("layer")}, nil }

func notUpstream() (io.ReadSeekCloser, error) { return nil, errDenied }

func putImage(t *testing.T, m *mirror.Mirror, path string) {
	t.Helper()
	expect.NoError(t, m.PutImage(t.Context(), path, image, []byte("layer"), []byte(oci.ArtifactConfig)))
}

func TestBlobWantedByManyRepositoriesIsOpenedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(t)
		m, release := r.newRun(), make(chan struct{})
		var opened atomic.Int64
		var copies sync.WaitGroup
		for _, path := range []string{"a", "b", "c", "a", "b", "c"} {
			copies.Go(func() {
				err := m.PutBlob(t.Context(), path, layer, func() (io.ReadSeekCloser, error) {
					opened.Add(1)
					<-release
					return openLayer()
				})
				if err != nil || r.StatBlob(t.Context(), m.Repo(path), layer.Digest) != nil {
					t.Errorf("%s lacks the blob: %v", path, err)
				}
			})
		}
		synctest.Wait()
		close(release)
		copies.Wait()
		expect.Equal(t, opened.Load(), 1)
		expect.Equal(t, r.writes, []string{"upload", "mount", "mount"})
	})
}

func TestOneImagesFailureDoesNotFailAnotherWithTheSameBlob(t *testing.T) {
	// If the host is down, trying again for each image would only repeat the retries.
	for failure, want := range map[error]error{errDenied: nil, store.ErrUnavailable: store.ErrUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			m := newRegistry(t).newRun()
			fail, first, second := make(chan error), make(chan error, 1), make(chan error, 1)
			go func() {
				first <- m.PutBlob(t.Context(), "a", layer, func() (io.ReadSeekCloser, error) { return nil, <-fail })
			}()
			synctest.Wait()
			go func() { second <- m.PutBlob(t.Context(), "b", layer, openLayer) }()
			synctest.Wait()
			fail <- failure
			a, b := <-first, <-second
			if !errors.Is(a, failure) || !errors.Is(b, want) {
				t.Errorf("got %v and %v, want %v and %v", a, b, failure, want)
			}
		})
	}
}

func TestMountHintsSpareADownloadAndAreChecked(t *testing.T) {
	r := newRegistry(t)
	expect.NoError(t, r.newRun().PutBlob(t.Context(), "old", layer, openLayer))
	short := []string{mirror.ShortDigest(layer.Digest)}

	m := r.newRun()
	m.AddMountHints(&model.Publication{MountHints: map[string][]string{"deleted": short, "old": short}})
	expect.NoError(t, m.PutBlob(t.Context(), "a", layer, notUpstream))
	expect.Equal(t, r.writes, []string{"mount"})

	m = r.newRun()
	m.AddMountHints(&model.Publication{MountHints: map[string][]string{"deleted": short}})
	expect.NoError(t, m.PutBlob(t.Context(), "b", layer, openLayer))
	expect.Equal(t, r.writes, []string{"upload"})

	putImage(t, m, "old")
	m = r.newRun() // a blob that is found in place is a hint too
	expect.NoError(t, m.PutBlob(t.Context(), "old", layer, notUpstream))
	expect.NoError(t, m.PutBlob(t.Context(), "c", layer, notUpstream))
	expect.Equal(t, r.writes, []string{"mount"})
}

func TestOnlyASmallBlobOfARepositoryWithNoTagsIsSentUnasked(t *testing.T) {
	r := newRegistry(t)
	put := func(path, content string) (stats, writes int) {
		open := func() (io.ReadSeekCloser, error) { return nopCloser{strings.NewReader(content)}, nil }
		expect.NoError(t, r.newRun().PutBlob(t.Context(), path, oci.Describe("", []byte(content)), open))
		return r.stats, len(r.writes)
	}
	check := func(what, path, content string, wantStats, wantWrites int) {
		t.Helper()
		stats, writes := put(path, content)
		expect.EqualFor(t, what, []int{stats, writes}, []int{wantStats, wantWrites})
	}
	large := strings.Repeat("x", 256<<10+1)
	check("a small blob", "a", "layer", 0, 1)
	check("a large one", "a", large, 1, 1)
	check("the large one after an interruption", "a", large, 1, 0)

	gone := func() (io.ReadSeekCloser, error) { return nil, store.ErrNotFound }
	expect.NoError(t, r.newRun().PutBlob(t.Context(), "a", layer, gone))
	expect.ErrorIs(t, r.newRun().PutBlob(t.Context(), "b", layer, gone), store.ErrNotFound)

	r.tagsErr = errors.ErrUnsupported
	check("the small one, with no list of tags", "a", "layer", 1, 0)
	r.tagsErr = nil
	putImage(t, r.newRun(), "a")
	check("the small one, beside a tag", "a", "layer", 1, 0)
}

func TestImageIsWrittenOnceWithItsKeepTagLast(t *testing.T) {
	r := newRegistry(t)
	m := r.newRun()
	for _, path := range []string{"a", "a", "b"} {
		putImage(t, m, path)
	}
	expect.Equal(t, r.writes, []string{"upload", "upload", "manifest", "mount", "mount", "manifest"})
	expect.Equal(t, m.WasReadBack("a", ref.KeepTag(image.Digest)), true)
	digest, err := r.Resolve(t.Context(), ref.Image{Host: "mirror.example.com", Path: "olm/a", Tag: "d-" + ref.Hex(image.Digest)})
	expect.NoError(t, err)
	expect.Equal(t, digest, image.Digest)

	m = r.newRun()
	putImage(t, m, "a")
	has, err := m.HasManifest(t.Context(), "a", oci.Artifact("other").Digest)
	expect.NoError(t, err)
	if has || m.WasReadBack("a", ref.KeepTag(image.Digest)) || len(r.writes) > 0 || r.listings != 1 || r.resolves > 0 {
		t.Errorf("a rerun wrote %q, listed %d times and resolved %d tags; has another image: %v", r.writes, r.listings, r.resolves, has)
	}
}

func TestIncompleteImageGetsNoTagAndCanBeRetried(t *testing.T) {
	r := newRegistry(t)
	m := r.newRun()
	err := m.PutManifest(t.Context(), "a", image, func() error { return errDenied })
	if !errors.Is(err, errDenied) || len(r.writes) > 0 {
		t.Errorf("got %v, and the writes %q", err, r.writes)
	}
	putImage(t, m, "a")
	expect.Equal(t, m.WasReadBack("a", ref.KeepTag(image.Digest)), true)
}

func TestRecheckRepairsOnlyWhatWasLost(t *testing.T) {
	r := newRegistry(t)
	putImage(t, r.newRun(), "a")
	rerun := func(recheck bool) []string {
		m := r.newRun()
		m.Recheck = recheck
		putImage(t, m, "a")
		return r.writes
	}
	delete(r.blobs, [2]string{"olm/a", layer.Digest})
	expect.Equal(t, rerun(false), nil)
	expect.Equal(t, rerun(true), []string{"upload"})
	expect.Equal(t, r.blobs[[2]string{"olm/a", layer.Digest}], true)
	expect.Equal(t, rerun(true), nil)

	expect.NoError(t, r.newRun().Tag(t.Context(), "a", ref.KeepTag(image.Digest), oci.Artifact("another image"), true))
	expect.Equal(t, rerun(false), nil)
	expect.Equal(t, rerun(true), []string{"manifest"})
}

func TestStoreThatListsNoTagsIsAskedForEach(t *testing.T) {
	r := newRegistry(t)
	r.tagsErr = errors.ErrUnsupported
	putImage(t, r.newRun(), "a")
	expect.Equal(t, r.writes, []string{"upload", "upload", "manifest"})
	m := r.newRun()
	putImage(t, m, "a")
	expect.Equal(t, r.writes, nil)
	expect.Equal(t, r.resolves, 1)
	tags, err := m.Tags(t.Context(), "a")
	expect.NoError(t, err)
	expect.Equal(t, tags.Lacks("any"), false)
}

func TestUnavailableMirrorIsNotTakenForEmpty(t *testing.T) {
	r := newRegistry(t)
	r.tagsErr = store.ErrUnavailable
	_, err := r.newRun().HasManifest(t.Context(), "a", image.Digest)
	if !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestMissingRepositories(t *testing.T) {
	r := newRegistry(t)
	putImage(t, r.newRun(), "a")
	const prefix = "mirror.example.com/olm/"
	for _, c := range []struct {
		tagsErr, wantErr error
		want             []string
	}{
		{nil, nil, []string{prefix + "b", prefix + "c"}},
		{store.ErrNoAccess, nil, []string{prefix + "a", prefix + "b", prefix + "c"}},
		{errors.ErrUnsupported, nil, []string{}},
		{store.ErrUnavailable, store.ErrUnavailable, []string{}},
	} {
		r.tagsErr = c.tagsErr
		got, err := r.newRun().MissingRepositories(t.Context(), []string{"c", "a", "b"})
		if !errors.Is(err, c.wantErr) || !slices.Equal(got, c.want) {
			t.Errorf("when listing gives %v: got %q, %v", c.tagsErr, got, err)
		}
	}
}

func TestOnlyATagThatCannotMoveIsBlamedOnImmutableTags(t *testing.T) {
	r := newRegistry(t)
	r.readOnly = "olm/a"
	for _, exists := range []bool{true, false} {
		err := r.newRun().Tag(t.Context(), "a", "latest", image, exists)
		if !errors.Is(err, errDenied) || strings.Contains(fault.Of(err)[0].Next, "immutable") != exists {
			t.Errorf("exists %v: got %v", exists, err)
		}
	}
}
