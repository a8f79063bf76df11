package oci

import (
	"maps"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Family is Docker's media types or OCI's. Several registries refuse an image that mixes them.
type Family struct{ Index, Manifest, Config, Gzip, Tar types.MediaType }

// FamilyOf is the family of a manifest's or an index's type.
func FamilyOf(t types.MediaType) Family {
	if t == types.DockerManifestSchema2 || t == types.DockerManifestList {
		return Family{types.DockerManifestList, types.DockerManifestSchema2, types.DockerConfigJSON, types.DockerLayer, types.DockerUncompressedLayer}
	}
	return Family{types.OCIImageIndex, types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer, types.OCIUncompressedLayer}
}

// Layer is a layer with the digest of its uncompressed form.
type Layer struct {
	Descriptor
	DiffID string
}

// Image builds a manifest and a config that hold nothing of the build, so
// that the same layers give the same digest.
func (f Family) Image(platform v1.Platform, config v1.Config, layers []Layer) (manifest *Manifest, configBlob []byte) {
	type rootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	}
	root := rootFS{Type: "layers"}
	type step struct {
		Created   string `json:"created"`
		CreatedBy string `json:"created_by"`
	}
	var history []step
	var descriptors []Descriptor
	for _, layer := range layers {
		mediaType := layer.MediaType
		switch mediaType {
		case types.DockerLayer, types.OCILayer:
			mediaType = f.Gzip
		case types.DockerUncompressedLayer, types.OCIUncompressedLayer:
			mediaType = f.Tar
		}
		descriptors = append(descriptors, Descriptor{MediaType: mediaType, Size: layer.Size, Digest: layer.Digest})
		root.DiffIDs = append(root.DiffIDs, layer.DiffID)
		if f.Config == types.DockerConfigJSON { // Quay refuses a Docker config without an entry for each layer
			history = append(history, step{"1970-01-01T00:00:00Z", "recatalog"})
		}
	}
	configBlob = mustJSON(struct {
		Architecture string    `json:"architecture"`
		OS           string    `json:"os"`
		Variant      string    `json:"variant,omitempty"`
		Config       v1.Config `json:"config"`
		RootFS       rootFS    `json:"rootfs"`
		History      []step    `json:"history,omitempty"`
	}{platform.Architecture, platform.OS, platform.Variant, config, root, history})
	described := Describe(f.Config, configBlob)
	return Build(Content{MediaType: f.Manifest, Config: &described, Layers: descriptors}), configBlob
}

// ArtifactConfig is the config of every signature, lock and file. It has an
// image's type, which all registries take, and one blob serves a whole repository.
const ArtifactConfig = `{"architecture":"","os":"","config":{},"rootfs":{"type":"layers","diff_ids":[]}}`

// KindAnnotation says which of recatalog's artifacts a manifest is.
const KindAnnotation = "recatalog.io/kind"

// PortableArtifact builds a manifest that every registry takes. GitLab refuses an artifactType
// that it does not know, and Quay a layer type, so the layers must have an image's types.
func PortableArtifact(kind string, annotations map[string]string, layers ...Descriptor) *Manifest {
	content := Artifact("", layers...).Content
	content.Annotations = map[string]string{KindAnnotation: kind}
	maps.Copy(content.Annotations, annotations)
	return Build(content)
}

// Artifact builds a manifest of blobs that are not an image's layers.
func Artifact(artifactType string, layers ...Descriptor) *Manifest {
	config := Describe(types.OCIConfigJSON, []byte(ArtifactConfig))
	return Build(Content{MediaType: types.OCIManifestSchema1, ArtifactType: artifactType, Config: &config, Layers: layers})
}
