package blobdir_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

func describe(text string) oci.Descriptor { return oci.Describe("", []byte(text)) }

// source answers each request for a blob with its next answer.
type source struct {
	store.Source
	answers []string
}

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

func (s *source) Blob(_ context.Context, _ ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	answer := s.answers[0]
	s.answers = s.answers[1:]
	return store.Checked(nopCloser{strings.NewReader(answer)}, blob, "the source", "")
}

func TestBlobIsStoredUnderItsDigest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	blobs, want := blobdir.New(dir), describe("layer")
	got, err := blobs.Write(func(w io.Writer) error {
		_, err := io.WriteString(w, "layer")
		return err
	})
	expect.NoError(t, err)
	data, err := os.ReadFile(filepath.Join(dir, ref.Hex(want.Digest)))
	expect.NoError(t, err)
	if got.Digest != want.Digest || got.Size != 5 || string(data) != "layer" || !blobs.Has(want) {
		t.Errorf("got %+v, holding %q", got, data)
	}
	want.Size++
	if blobs.Has(want) {
		t.Error("a file that is cut short counts as the blob")
	}
}

func TestFetchRetriesCorruptBytesAndDownloadsOnce(t *testing.T) {
	blobs, from := blobdir.New(t.TempDir()), &source{answers: []string{"LAYER", "layer", "spare"}}
	for range 2 {
		expect.NoError(t, blobs.Fetch(t.Context(), from, ref.Image{}, describe("layer")))
	}
	if len(from.answers) != 1 || !blobs.Has(describe("layer")) {
		t.Errorf("answers left: %q", from.answers)
	}
}

func TestCorruptDownloadLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	err := blobdir.New(dir).Fetch(t.Context(), &source{answers: []string{"LAYER", "lay", ""}}, ref.Image{}, describe("layer"))
	if left, _ := os.ReadDir(dir); !errors.Is(err, store.ErrCorrupt) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestManifestIsCheckedAgainstItsDigest(t *testing.T) {
	dir := t.TempDir()
	blobs, want := blobdir.New(dir), oci.Artifact("application/a")
	_, err := blobs.Manifest(want.Digest)
	if !errors.Is(err, fs.ErrNotExist) || fault.Of(err)[0].Next != "run recatalog discover again" {
		t.Errorf("a missing one: got %v", err)
	}
	expect.NoError(t, blobs.Put(bytes.NewReader(want.Raw)))
	got, err := blobs.Manifest(want.Digest)
	expect.NoError(t, err)
	if got.Digest != want.Digest {
		t.Errorf("got %s", got.Raw)
	}
	expect.NoError(t, os.WriteFile(filepath.Join(dir, ref.Hex(want.Digest)), oci.Artifact("application/b").Raw, 0o644))
	blobs = blobdir.New(dir) // as the next process sees it
	_, err = blobs.Manifest(want.Digest)
	if err == nil || !strings.Contains(err.Error(), "is corrupt") || blobs.Has(want.Descriptor()) {
		t.Errorf("an altered one: got %v", err)
	}
}

func TestPruneKeepsOnlyWhatThisRunUsed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "blobs")
	earlier, now := blobdir.New(dir), blobdir.New(dir)
	expect.NoError(t, earlier.Prune()) // the directory is not there yet
	expect.NoError(t, earlier.Put(strings.NewReader("reused")))
	expect.NoError(t, earlier.Put(strings.NewReader("stale")))
	expect.NoError(t, now.Fetch(t.Context(), &source{}, ref.Image{}, describe("reused")))
	expect.NoError(t, now.Put(strings.NewReader("new")))
	expect.NoError(t, now.Prune())
	for text, want := range map[string]bool{"reused": true, "new": true, "stale": false} {
		if got := now.Has(describe(text)); got != want {
			t.Errorf("%s: kept %v", text, got)
		}
	}
}
