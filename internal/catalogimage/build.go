package catalogimage

import (
	"io"
	"os"
	"path"

	"github.com/recatalog/recatalog/internal/oci"
)

// File is one file of the new configs.
type File struct {
	Name string // below the configs' folder
	From string // on disk
}

// PackageFile is where a package lies below the configs' folder.
func PackageFile(pkg string) string { return FolderName(pkg) + "/catalog.json" }

// LooseFile holds the blobs of no package. No FolderName is like it.
const LooseFile = "_other.json"

// WriteConfigs writes the layer of new configs.
func (b Base) WriteConfigs(w io.Writer, files []File) (oci.Layer, error) {
	writer := oci.NewLayerWriter(w)
	for _, file := range files {
		if err := addFile(writer, path.Join(b.ConfigsDir, file.Name), file.From); err != nil {
			return oci.Layer{}, err
		}
	}
	// opm builds its cache there, and the folder may have gone with the old cache's layer.
	if b.Serves() {
		if err := writer.Folder("tmp", 0o1777); err != nil {
			return oci.Layer{}, err
		}
	}
	return writer.Close()
}

func addFile(writer *oci.LayerWriter, name, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return writer.File(name, info.Size(), file)
}

// Image is one platform of a new catalog.
type Image struct {
	Manifest *oci.Manifest
	Config   []byte
}

// Build puts the configs' layer on each platform. root is the index, or the one platform's manifest.
func (b Base) Build(configs oci.Layer) (root *oci.Manifest, images []Image) {
	family := oci.FamilyOf(b.MediaType)
	var children []oci.Descriptor
	for _, p := range b.Platforms {
		manifest, config := family.Image(p.Platform, p.Config, append(p.Layers[:len(p.Layers):len(p.Layers)], configs))
		child := manifest.Descriptor()
		child.Platform = &p.Platform
		images, children = append(images, Image{manifest, config}), append(children, child)
	}
	if !b.MediaType.IsIndex() {
		return images[0].Manifest, images
	}
	return oci.Build(oci.Content{MediaType: family.Index, Manifests: children}), images
}
