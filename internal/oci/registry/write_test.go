package registry_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
)

func TestRefusedManifestNamesTheFix(t *testing.T) {
	config := oci.Describe(types.DockerConfigJSON, []byte("{}"))
	foreign := oci.Describe(types.DockerForeignLayer, []byte("windows"))
	foreign.URLs = []string{"https://layers.example.com/windows"}
	docker := func(layers ...oci.Descriptor) *oci.Manifest {
		return oci.Build(oci.Content{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: &config, Layers: layers})
	}
	for name, c := range map[string]struct {
		manifest    *oci.Manifest
		habit       habit
		says        string
		unavailable bool
	}{
		"distribution and foreign layers": {docker(foreign), nil, "images.platforms", false},
		"a 400 for foreign layers":        {docker(foreign), answer(400, "MANIFEST_INVALID"), "images.platforms", false},
		"an outage and foreign layers":    {docker(foreign), answer(503, "UNAVAILABLE"), "run again", true},
		"a 500 for another manifest":      {docker(), answer(500, "UNKNOWN"), "run again", true},
		"zot and Docker's types":          {docker(), answer(415, "MANIFEST_INVALID"), `http.compat: ["docker2s2"]`, false},
		"a 415 for OCI's types":           {oci.Artifact(""), answer(415, "MANIFEST_INVALID"), "check that host's log", false},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, image := newMirror(t)
			client := newClientWithRetries(t, s, registry.Options{Mirror: true, Push: true}, 8)
			expect.NoError(t, client.PutBlob(t.Context(), image, config, strings.NewReader("{}"), ""))
			if c.habit != nil {
				s.Mirror.Wrap(c.habit)
			}
			err := client.PutManifest(t.Context(), image, c.manifest)
			if !strings.Contains(described(err), c.says) || errors.Is(err, store.ErrUnavailable) != c.unavailable {
				t.Errorf("got %s", described(err))
			}
			if puts := count(&s.Mirror.Server, http.MethodPut, "/manifests/"); !c.unavailable && puts > 2 {
				t.Errorf("%d PUTs", puts)
			}
		})
	}
}
