package lock_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gzipped(t testing.TB, text string) []byte {
	t.Helper()
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, err := io.WriteString(zip, text)
	must(t, errors.Join(err, zip.Close()))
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
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[ref.Image](): // which is stored as one string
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
	must(t, err)
	got, err := lock.Unpack(blobs[0])
	must(t, err)
	if diff := cmp.Diff(full(), got); diff != "" {
		t.Errorf("(-packed +unpacked):\n%s", diff)
	}
}

// The golden files were encoded from the types of the release that defined format 1. Do not regenerate them.
func TestFormat1IsAsReleased(t *testing.T) {
	for name, pub := range map[string]*model.Publication{"v1-full.json": full(), "v1-sparse.json": sparse()} {
		t.Run(name, func(t *testing.T) {
			golden, err := os.ReadFile(filepath.Join("testdata", name))
			must(t, err)
			_, blobs, err := lock.Pack(pub)
			must(t, err)
			zip, err := gzip.NewReader(bytes.NewReader(blobs[0]))
			must(t, err)
			written, err := io.ReadAll(zip)
			must(t, err)
			var indented bytes.Buffer
			must(t, json.Indent(&indented, written, "", "  "))
			if diff := cmp.Diff(string(golden), indented.String()); diff != "" {
				t.Errorf("(-released +written):\n%s", diff)
			}
			read, err := lock.Unpack(gzipped(t, string(golden)))
			must(t, err)
			if diff := cmp.Diff(pub, read); diff != "" {
				t.Errorf("(-released +read):\n%s", diff)
			}
		})
	}
}

func TestArtifactIsReproducibleAndListsItsBlobs(t *testing.T) {
	manifest, blobs, err := lock.Pack(full())
	must(t, err)
	again, _, err := lock.Pack(full())
	must(t, err)
	if again.Digest != manifest.Digest {
		t.Errorf("got %s, then %s", manifest.Digest, again.Digest)
	}
	layer := oci.Describe("application/vnd.recatalog.lock.v1+json+gzip", blobs[0])
	if manifest.ArtifactType != "application/vnd.recatalog.lock.v1" || !cmp.Equal(manifest.Layers, []oci.Descriptor{layer}) || manifest.Config.Digest != ref.Digest(blobs[1]) {
		t.Errorf("got %s", manifest.Raw)
	}
}

func TestLaterFormatSaysToUpgrade(t *testing.T) {
	for _, text := range []string{`{"version":2}`, `{"version":2,"packages":{"app":{}}}`, `{"packages":7,"version":2}`} {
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
	golden, err := os.ReadFile("testdata/v1-full.json")
	must(f, err)
	for _, seed := range []string{string(golden), `{"version":2}`, `{"version":1,"packages":[{"bundles":[null]}],"tags":{}}`} {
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
		must(t, err)
		again, err := lock.Unpack(blobs[0])
		must(t, err)
		if diff := cmp.Diff(pub, again, cmpopts.EquateEmpty()); diff != "" || pub.Count() != again.Count() {
			t.Errorf("(-read +read again):\n%s", diff)
		}
	})
}
