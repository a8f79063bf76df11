package lock_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// The golden files were encoded from the types of the release that defined format 1. Do not regenerate them.
func TestFormat1ArrivesWholeAndIsWrittenAsItWas(t *testing.T) {
	for name, want := range map[string]*model.Publication{"v1-full.json": fullV1(), "v1-sparse.json": sparseV1()} {
		t.Run(name, func(t *testing.T) {
			got := unpack(t, golden(t, name))
			expect.Equal(t, got, want)
			expect.Equal(t, stored(t, got), golden(t, name))
		})
	}
}

func TestUnchangedLockKeepsTheArtifactOfFormat1(t *testing.T) {
	manifest, blobs, err := lock.Pack(unpack(t, golden(t, "v1-full.json")))
	expect.NoError(t, err)
	released := oci.Artifact("application/vnd.recatalog.lock.v1", oci.Describe("application/vnd.recatalog.lock.v1+json+gzip", blobs[0]))
	expect.Equal(t, string(manifest.Raw), string(released.Raw))
	number, catalog := lock.Peek(manifest)
	expect.Equal(t, number, 1)
	expect.Equal(t, catalog, "")
}

func TestSuccessorOfFormat1HasFormat2AndLosesNothing(t *testing.T) {
	pub := unpack(t, golden(t, "v1-full.json"))
	pub.Serial = serial()
	text := stored(t, pub)
	if !strings.Contains(text, `"version": 2,`) {
		t.Errorf("got %s", text)
	}
	expect.Equal(t, unpack(t, text), pub)
}

func TestMigrationDerivesWhatIsPending(t *testing.T) {
	pub := unpack(t, `{"version": 1,
		"findings": [{"kind": "missing", "value": "example.com/extra:v1"}, {"kind": "warning", "value": "example.com/present:v1"}],
		"packages": [{
			"findings": [
				{"kind": "missing", "value": "https://example.com/crds.tgz"},
				{"kind": "missing", "value": "example.com/extra:v1"},
				{"kind": "missing", "value": "no reference"}],
			"bundles": [{"left": [
				{"source": "example.com/unconfirmed:v1", "again": true},
				{"source": "example.com/not-found:v1"},
				{"url": "https://example.com/crds.tgz", "again": true},
				{"url": "https://example.com/later.tgz", "again": true}]}]}]}`)

	image := func(path string) ref.Image { return ref.Image{Host: "example.com", Path: path, Tag: "v1"} }
	expect.Equal(t, pub.Pending, []model.Pending{
		{Image: image("extra")}, {URL: "https://example.com/crds.tgz"}, {Image: image("unconfirmed")}, {URL: "https://example.com/later.tgz"}})
}

// The time for each package should not grow with their number.
func BenchmarkMigration(b *testing.B) {
	for _, size := range []int{1000, 10000} {
		pub := &model.Publication{}
		for n := range size {
			pub.Packages = append(pub.Packages, model.Package{Findings: []model.Finding{{Kind: model.Missing, Value: fmt.Sprint("example.com/image:v", n)}}})
		}
		document := lock.Encode(pub)
		document.Version = 1
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if migrated, err := document.Decode(); err != nil || len(migrated.Pending) != size {
					b.Fatalf("want %d pending reads, got the error %v", size, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/package")
		})
	}
}
