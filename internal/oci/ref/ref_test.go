package ref_test

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// TestMain fixes the seed, so that a failure repeats; -rapid.seed tries others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestImagePath(t *testing.T) {
	mirror := ref.Prefix{Host: "mirror.example.com", Path: "olm"}
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct {
		image string
		depth int
		want  string
	}{
		{"busybox", 0, "docker.io/library/busybox"},
		{"docker.io/busybox:1", 0, "docker.io/library/busybox"},
		{"index.docker.io/org/app", 0, "docker.io/org/app"},
		{"registry.hub.docker.com/nginx", 0, "docker.io/library/nginx"},
		{"oci://Quay.io/org/app:v1" + digest, 0, "quay.io/org/app"},
		{"host.example:5000/app", 0, "host.example-5000/app"},
		{"quay.io/org/app", 4, "quay.io/org/app"},
		// These are stored in users' registries, and so must never change.
		{"quay.io/org/app", 3, "quay.io/org-app-" + ref.Hex(ref.Digest([]byte("quay.io/org/app")))[:10]},
		{"quay.io/org/app", 2, "quay.io-org-app-" + ref.Hex(ref.Digest([]byte("quay.io/org/app")))[:10]},
	} {
		image, err := ref.Parse(c.image)
		if got := (ref.Layout{Repository: mirror, PullAs: mirror, MaxDepth: c.depth}).ImagePath(image); err != nil || got != c.want {
			t.Errorf("%s at depth %d: got %s, %v; want %s", c.image, c.depth, got, err, c.want)
		}
	}
}

func TestPathsAreLegalAndDistinct(t *testing.T) {
	mirror := ref.Prefix{Host: "mirror.example.com", Path: "olm"}
	names := rapid.StringMatching(`(a\.io|b\.io|a\.io:5000|\[fe80::1\]:5000)(/(x|y|x-y|y_z|x{60})){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		layout := ref.Layout{Repository: mirror, PullAs: mirror, MaxDepth: rapid.SampledFrom([]int{0, 2, 3, 4}).Draw(t, "depth")}
		owners := map[string]string{}
		claim := func(name, path string) {
			whole := mirror.Join(path)
			if _, err := ref.Parse(whole.Name()); err != nil || len(whole.Name()) > 255 || layout.MaxDepth > 0 && strings.Count(whole.Path, "/") >= layout.MaxDepth {
				t.Fatalf("%q lands at %s: %v", name, whole, err)
			}
			if owner, taken := owners[path]; taken && owner != name {
				t.Fatalf("%q and %q both land at %s", owner, name, path)
			}
			owners[path] = name
		}
		for _, name := range rapid.SliceOfN(names, 2, 30).Draw(t, "images") {
			if image, err := ref.Parse(name); err == nil {
				claim(name, layout.ImagePath(image))
			}
		}
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[aA./é -]{1,4}`), 2, 30).Draw(t, "packages") {
			claim(name, layout.BundlePath(name))
		}
	})
}
