package ref_test

import (
	"testing"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// FuzzParse checks that an image's text parses to the same image, as it must in a lock.
func FuzzParse(f *testing.F) {
	for _, seed := range append([]string{"MyOrg/app:1", "Docker.io/busybox", "INDEX.docker.io/a/b", "a_b.c/d"}, seeds...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		image, err := ref.Parse(text)
		if err != nil {
			return
		}
		if image.Digest != "" && !ref.IsDigest(image.Digest) {
			t.Errorf("%q has the digest %q", text, image.Digest)
		}
		if again, err := ref.Parse(image.String()); err != nil || again != image {
			t.Errorf("%q is %#v, but its text is %#v (%v)", text, image, again, err)
		}
	})
}
