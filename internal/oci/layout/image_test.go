package layout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func TestOpenImageReadsWhatOtherToolsWrite(t *testing.T) {
	const refName, containerd, wholeIndex = "org.opencontainers.image.ref.name", "io.containerd.image.name", "index.json"
	a, b := oci.Artifact("a", oci.Describe("", nil)), oci.Artifact("b", oci.Describe("", nil))
	entry := func(m *oci.Manifest, architecture string, annotations ...string) oci.Descriptor {
		d := m.Descriptor()
		d.Annotations = map[string]string{}
		for n := 0; n < len(annotations); n += 2 {
			d.Annotations[annotations[n]] = annotations[n+1]
		}
		if architecture != "" {
			d.Platform = &v1.Platform{OS: "linux", Architecture: architecture}
		}
		return d
	}
	type entries = []oci.Descriptor
	skopeo := entries{entry(a, "", refName, "v1"), entry(b, "", refName, "v2")}
	crane := entries{entry(a, "amd64", refName, "quay.io/a:v1"), entry(b, "arm64", refName, "quay.io/b:v2")}
	buildx := entries{entry(a, "", refName, "v1", containerd, "quay.io/a:v1"), entry(b, "", refName, "v1", containerd, "quay.io/b:v1")}
	for name, c := range map[string]struct {
		entries              entries
		entry, want, refusal string
	}{
		"one entry":             {entries: entries{entry(a, "amd64")}, want: a.Digest},
		"two tags of one image": {entries: entries{entry(a, "amd64", refName, "v1"), entry(a, "amd64", refName, "latest")}, want: a.Digest},
		"with its signature":    {entries: entries{entry(b, "", "kind", "dev.cosignproject.cosign/sigs"), entry(a, "")}, want: a.Digest},
		"a tag":                 {entries: skopeo, entry: ":v2", want: b.Digest},
		"a digest":              {entries: skopeo, entry: "@" + b.Digest, want: b.Digest},
		"a full name's tag":     {entries: crane, entry: ":v2", want: b.Digest},
		"a full name":           {entries: buildx, entry: ":quay.io/b:v1", want: b.Digest},
		"platforms":             {entries: entries{entry(a, "amd64"), entry(b, "arm64")}, want: wholeIndex},
		"no tag":                {entries: skopeo, refusal: "has 2 images; put one of these after its path: :v1, :v2"},
		"a wrong tag":           {entries: skopeo[:1], entry: ":v3", refusal: `no image named "v3"`},
		"a wrong digest":        {entries: skopeo, entry: "@" + ref.Digest(nil), refusal: ":v1, :v2"},
		"a shared tag":          {entries: buildx, entry: ":v1", refusal: ":quay.io/a:v1, :quay.io/b:v1"},
		"named platforms":       {entries: crane, refusal: ":quay.io/a:v1, :quay.io/b:v2"},
		"no names":              {entries: entries{entry(a, "amd64"), entry(b, "amd64")}, refusal: "@" + a.Digest + ", @" + b.Digest},
	} {
		t.Run(name, func(t *testing.T) {
			dir, index := t.TempDir(), oci.Index(types.OCIImageIndex, c.entries)
			expect.NoError(t, os.MkdirAll(filepath.Dir(blobFile(dir, a.Digest)), 0o755))
			for path, m := range map[string]*oci.Manifest{filepath.Join(dir, "index.json"): index, blobFile(dir, a.Digest): a, blobFile(dir, b.Digest): b} {
				expect.NoError(t, os.WriteFile(path, m.Raw, 0o600))
			}

			image, err := layout.OpenImage(t.Context(), dir, c.entry)

			if c.refusal != "" {
				if !fault.IsUsage(err) || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v, want a usage error with %q", err, c.refusal)
				}
				return
			}
			expect.NoError(t, err)
			manifest, err := image.Manifest(t.Context(), ref.Image{Digest: image.Digest})
			expect.NoError(t, err)
			if want := strings.Replace(c.want, wholeIndex, index.Digest, 1); manifest.Digest != want {
				t.Errorf("got %s, want %s", manifest.Digest, want)
			}
		})
	}
}
