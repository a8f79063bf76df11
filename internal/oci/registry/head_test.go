package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestRefusedHeadIsRememberedForTheHost(t *testing.T) {
	for _, status := range []int{400, 403, 404, 405, 501} {
		s := sandbox.New(t)
		want := s.Upstream.PutImage("quay.io/app:v1", sandbox.Image{})
		s.Upstream.Wrap(noHead(status))
		client := newClient(t, s, registry.Options{})
		for range 3 {
			if got, err := client.Resolve(t.Context(), ref.Image{Host: "quay.io", Path: "app", Tag: "v1"}); got != want {
				t.Errorf("%d: got %q, %v", status, got, err)
			}
		}
		if heads := count(&s.Upstream.Server, http.MethodHead, ""); heads != 1 {
			t.Errorf("%d: %d HEADs", status, heads)
		}
	}
}

func TestWorkingHeadCostsUpstreamNoPull(t *testing.T) {
	s := sandbox.New(t)
	s.Upstream.PutImage("quay.io/app:v1", sandbox.Image{})
	_, err := newClient(t, s, registry.Options{}).Resolve(t.Context(), ref.Image{Host: "quay.io", Path: "app", Tag: "v1"})
	expect.NoError(t, err)
	if stats := s.Upstream.Stats(); stats.Requests != 3 || count(&s.Upstream.Server, http.MethodGet, "/manifests/") != 0 {
		t.Errorf("the requests are %v", stats.Log)
	}
}

func TestAbsenceIsNeitherAskedTwiceNorTakenAsProofThatHeadWorks(t *testing.T) {
	for _, refused := range []bool{false, true} {
		s, client, image := newMirror(t)
		config := oci.Describe("", []byte(oci.ArtifactConfig))
		expect.NoError(t, client.PutBlob(t.Context(), image, config, strings.NewReader(oci.ArtifactConfig), ""))
		expect.NoError(t, client.PutManifest(t.Context(), image, oci.Artifact("")))
		if refused {
			s.Mirror.Wrap(noHead(http.StatusNotFound))
		}
		s.Mirror.ResetStats()
		for range 2 {
			for n := range 9 {
				_, err := client.Resolve(t.Context(), image.Tagged(fmt.Sprint("absent", n)))
				for _, err := range []error{err, client.StatBlob(t.Context(), image, ref.Digest([]byte{byte(n)}))} {
					if !errors.Is(err, store.ErrNotFound) {
						t.Errorf("got %v", err)
					}
				}
			}
			_, err := client.Resolve(t.Context(), image)
			expect.NoError(t, err)
			expect.NoError(t, client.StatBlob(t.Context(), image, config.Digest))
		}
		for _, kind := range []string{"/manifests/", "/blobs/"} {
			if got := count(&s.Mirror.Server, "", kind); got != 22 {
				t.Errorf("HEAD refused: %t; 20 look-ups of %s took %d requests", refused, kind, got)
			}
		}
	}
}
