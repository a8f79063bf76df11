package layout

import (
	"os"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/splitdir"
)

func TestBlobsThatDoNotSuitFAT32GoBelowParts(t *testing.T) {
	dir := splitdir.Dir{Path: t.TempDir(), PartSize: 4}
	l := New(dir)
	l.inBlobs.Store(maxInBlobs - 1)
	for _, c := range [][2]string{{"too large", PartsDir}, {"fits", BlobsDir}, {"full", PartsDir}} {
		blob := oci.Describe("", []byte(c[0]))
		expect.NoError(t, l.PutBytes(t.Context(), []byte(c[0])))
		data, err := store.BlobBytes(t.Context(), New(splitdir.Dir{Path: dir.Path}), fileImage(""), blob, 100)
		if name := l.Locate(blob.Digest); err != nil || string(data) != c[0] || !strings.HasPrefix(name, c[1]) {
			t.Errorf("%s: got %q and %v at %s", c[0], data, err, name)
		}
	}
}

func TestBlobIsIntactOnlyWithItsBytesAndWithinTheLimit(t *testing.T) {
	dir, blob := splitdir.Dir{Path: t.TempDir()}, oci.Describe("", []byte("a layer"))
	expect.NoError(t, New(dir).PutBytes(t.Context(), []byte("a layer")))
	expect.Equal(t, New(dir).IsIntact(t.Context(), blob.Digest), true)
	expect.Equal(t, New(splitdir.Dir{Path: dir.Path, PartSize: 4}).IsIntact(t.Context(), blob.Digest), false)
	for _, crashed := range []string{"", "A LAYER"} {
		expect.NoError(t, os.WriteFile(dir.Join(blobPath(blob.Digest)), []byte(crashed), 0o644))
		expect.EqualFor(t, crashed, New(dir).IsIntact(t.Context(), blob.Digest), false)
	}
}
