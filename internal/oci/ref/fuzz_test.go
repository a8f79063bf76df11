package ref_test

import (
	"strings"
	"testing"

	"github.com/distribution/reference"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

var seeds = []string{
	"busybox", " docker://registry-1.docker.io/library/busybox:1 ", "index.docker.io/a/b", "localhost/a", "[::1]:5000/a__b/c--d.e",
	"Registry.Example.com:5000/a/b/c:V1@sha256:" + strings.Repeat("a", 64), "example.com/" + strings.Repeat("long/", 47) + "a",
}

// FuzzImagePath checks that every image lands in a repository that registries and runtimes accept.
func FuzzImagePath(f *testing.F) {
	for n, seed := range seeds {
		f.Add(seed, uint8(n))
	}
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		image, err := ref.Parse(text)
		if err != nil {
			return
		}
		layout := ref.Layout{Repository: ref.Prefix{Host: "mirror.example.com", Path: "olm"}, PullAs: ref.Prefix{Host: "pull.mirror.example.com:5000"}}
		if room > 0 {
			layout.MaxDepth = layout.Repository.Depth() + int(room)
		}
		path := layout.ImagePath(image)
		for _, prefix := range []ref.Prefix{layout.Repository, layout.PullAs} {
			name := prefix.Join(path).Name()
			if named, err := reference.ParseNamed(name); err != nil || named.Name() != name || len(name) > 255 {
				t.Errorf("%q lands in %q, of %d characters (%v)", text, name, len(name), err)
			}
		}
		if depth := strings.Count(path, "/") + 1; room > 0 && depth > int(room) {
			t.Errorf("%q lands in %q, with room for %d parts", text, path, room)
		}
	})
}
