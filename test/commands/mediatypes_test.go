package commands

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/sandbox"
)

type pushedManifest struct {
	ArtifactType string
	Config       v1.Descriptor
	Layers       []v1.Descriptor
}

// refuseManifests answers 400 to each pushed manifest that accepts turns down.
func refuseManifests(accepts func(pushedManifest) bool) handler {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			var body bytes.Buffer
			var manifest pushedManifest
			_, err := body.ReadFrom(r.Body)
			if err != nil || json.Unmarshal(body.Bytes(), &manifest) != nil || !accepts(manifest) {
				registryError(rw, http.StatusBadRequest, "MANIFEST_INVALID")
				return
			}
			r.Body = io.NopCloser(&body)
		}
		next.ServeHTTP(rw, r)
	}
}

func TestRegistriesThatLimitMediaTypesTakeAPublication(t *testing.T) {
	layerTypes := []types.MediaType{types.OCILayer, types.OCIUncompressedLayer, types.DockerLayer, "application/vnd.dev.cosign.simplesigning.v1+json"}
	registries := map[string]func(*world, pushedManifest) bool{
		"Quay": func(w *world, m pushedManifest) bool {
			if m.Config.MediaType != types.DockerConfigJSON {
				return true
			}
			var config v1.ConfigFile
			data, err := os.ReadFile(w.Mirror.BlobFile(m.Config.Digest.String()))
			return err == nil && json.Unmarshal(data, &config) == nil && len(config.History) >= max(len(m.Layers), 1)
		},
		"Quay 3.11": func(_ *world, m pushedManifest) bool {
			return m.Config.MediaType == "" || m.Config.MediaType.IsConfig() &&
				!slices.ContainsFunc(m.Layers, func(layer v1.Descriptor) bool { return !slices.Contains(layerTypes, layer.MediaType) })
		},
		"GitLab": func(_ *world, m pushedManifest) bool { return m.ArtifactType == "" },
	}
	for name, accepts := range registries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/bases/a.yaml": "a"}.Tarball(t))
			w.offerOne(withTarball("1.0.0"))
			w.Mirror.Wrap(refuseManifests(func(m pushedManifest) bool { return accepts(w, m) }))
			w.configure("")
			lacks(t, w.run().ok().stderr, "could not record")
			w.command("verify").ok("1 bundle", "1 file")
			w.command("preload", "--out", t.TempDir()).ok(tarballURL)
			w.command("check").ok("No change")
		})
	}
}
