package lock_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var update = flag.Bool("update", false, "rewrite the golden files of format 2; only for a new field")

func gzipped(t testing.TB, text string) []byte {
	t.Helper()
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, err := io.WriteString(zip, text)
	expect.NoError(t, errors.Join(err, zip.Close()))
	return out.Bytes()
}

func zeroFields(path string, v reflect.Value) (zero []string) {
	switch kind := v.Kind(); {
	case v.IsZero() || (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		return []string{path}
	case kind == reflect.Pointer:
		return zeroFields(path, v.Elem())
	case kind == reflect.Slice:
		return zeroFields(path+"[0]", v.Index(0))
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[ref.Image]() && v.Type() != reflect.TypeFor[time.Time](): // each is stored as one string
		for field, value := range v.Fields() {
			zero = append(zero, zeroFields(path+"."+field.Name, value)...)
		}
	}
	return zero
}

func TestEveryFieldOfTheModelRoundTrips(t *testing.T) {
	if zero := zeroFields("Publication", reflect.ValueOf(full())); len(zero) > 0 {
		t.Fatalf("set %v in the fixture, and store them in the lock", zero)
	}
	_, blobs, err := lock.Pack(full())
	expect.NoError(t, err)
	got, err := lock.Unpack(blobs[0])
	expect.NoError(t, err)
	if diff := cmp.Diff(full(), got); diff != "" {
		t.Errorf("(-packed +unpacked):\n%s", diff)
	}
}

// stored is the JSON that Pack writes, indented as the golden files are.
func stored(t *testing.T, pub *model.Publication) string {
	t.Helper()
	_, blobs, err := lock.Pack(pub)
	expect.NoError(t, err)
	zip, err := gzip.NewReader(bytes.NewReader(blobs[0]))
	expect.NoError(t, err)
	written, err := io.ReadAll(zip)
	expect.NoError(t, err)
	var indented bytes.Buffer
	expect.NoError(t, json.Indent(&indented, written, "", "  "))
	return indented.String()
}

func golden(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	expect.NoError(t, err)
	return string(text)
}

func unpack(t *testing.T, text string) *model.Publication {
	t.Helper()
	pub, err := lock.Unpack(gzipped(t, text))
	expect.NoError(t, err)
	return pub
}

func TestFormat2IsAsItsGoldenFiles(t *testing.T) {
	for name, pub := range map[string]*model.Publication{"v2-full.json": full(), "v2-sparse.json": sparse()} {
		t.Run(name, func(t *testing.T) {
			if *update {
				expect.NoError(t, os.WriteFile(filepath.Join("testdata", name), []byte(stored(t, pub)), 0o644))
			}
			expect.Equal(t, stored(t, pub), golden(t, name))
			expect.Equal(t, unpack(t, golden(t, name)), pub)
		})
	}
}

func TestArtifactIsReproducibleAndPortable(t *testing.T) {
	manifest, blobs, err := lock.Pack(full())
	expect.NoError(t, err)
	again, _, err := lock.Pack(full())
	expect.NoError(t, err)
	expect.Equal(t, again.Digest, manifest.Digest)
	expect.Equal(t, manifest.ArtifactType, "")
	expect.Equal(t, manifest.Layers, []oci.Descriptor{oci.Describe(types.OCILayer, blobs[0])})
	expect.Equal(t, *manifest.Config, oci.Describe(types.OCIConfigJSON, blobs[1]))
	number, catalog := lock.Peek(manifest)
	expect.Equal(t, number, 7)
	expect.Equal(t, catalog, "sha256:catalog")
}

func TestPeekFindsNoNumberInWhatIsNotALock(t *testing.T) {
	numbered := func(kind, number string) *oci.Manifest {
		return oci.PortableArtifact(kind, map[string]string{"recatalog.io/number": number})
	}
	for _, manifest := range []*oci.Manifest{oci.Artifact("other"), numbered("run", "1"), numbered("lock", "-1"), numbered("lock", "one")} {
		if number, _ := lock.Peek(manifest); number != 0 {
			t.Errorf("got %d for %s", number, manifest.Raw)
		}
	}
}

func TestFingerprintIgnoresOnlyTheSerial(t *testing.T) {
	fingerprint := func(change func(*model.Publication)) string {
		pub := full()
		change(pub)
		got, err := lock.Fingerprint(pub)
		expect.NoError(t, err)
		return got
	}
	unchanged := fingerprint(func(*model.Publication) {})
	expect.Equal(t, fingerprint(func(pub *model.Publication) { pub.Serial = model.Serial{Number: 1} }), unchanged)
	if fingerprint(func(pub *model.Publication) { pub.Pending = nil }) == unchanged {
		t.Error("a change of what is pending does not show")
	}
}

func TestLaterFormatSaysToUpgrade(t *testing.T) {
	for _, text := range []string{`{"version":3}`, `{"version":3,"packages":{"app":{}}}`, `{"packages":7,"version":3}`} {
		_, err := lock.Unpack(gzipped(t, text))
		if err == nil || errors.Is(err, oci.ErrInvalid) || fault.Of(err)[0].Next != "upgrade recatalog" {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWhatIsNotALockIsInvalid(t *testing.T) {
	for name, layer := range map[string][]byte{
		"empty":            nil,
		"not compressed":   []byte(`{"version":1}`),
		"cut short":        gzipped(t, `{"version":1}`)[:14],
		"not JSON":         gzipped(t, "version: 1"),
		"no version":       gzipped(t, `{"packages":[]}`),
		"a negative one":   gzipped(t, `{"version":-1}`),
		"no number":        gzipped(t, `{"version":2,"time":"2026-01-02T03:04:05Z"}`),
		"no time":          gzipped(t, `{"version":2,"number":1}`),
		"a wrong type":     gzipped(t, `{"version":1,"packages":7}`),
		"a malformed name": gzipped(t, `{"version":1,"catalog":{"destination":"no name"}}`),
	} {
		_, err := lock.Unpack(layer)
		if !errors.Is(err, oci.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzUnpack checks that a lock is refused for a stated reason, or else can be used and written again with no loss.
func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{golden(f, "v1-full.json"), golden(f, "v2-full.json"), `{"version":3}`, `{"version":2,"number":1,"pending":[{}]}`, `{"version":1,"packages":[{"bundles":[null]}],"tags":{}}`} {
		f.Add(seed, true)
	}
	f.Add(string(gzipped(f, `{"version":1}`)), false)
	f.Fuzz(func(t *testing.T, text string, compress bool) {
		layer := []byte(text)
		if compress {
			layer = gzipped(t, text)
		}
		pub, err := lock.Unpack(layer)
		if err != nil {
			if !errors.Is(err, oci.ErrInvalid) && fault.Of(err)[0].Next != "upgrade recatalog" {
				t.Fatalf("an error of no class: %v", err)
			}
			return
		}
		_, blobs, err := lock.Pack(pub)
		expect.NoError(t, err)
		again, err := lock.Unpack(blobs[0])
		expect.NoError(t, err)
		if diff := cmp.Diff(pub, again, cmpopts.EquateEmpty()); diff != "" || pub.Count() != again.Count() {
			t.Errorf("(-read +read again):\n%s", diff)
		}
	})
}
