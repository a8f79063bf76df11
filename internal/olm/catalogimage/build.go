package catalogimage

import (
	"archive/tar"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/recatalog/recatalog/internal/oci"
)

// PackageFile is where a package is stored in the configs' directory.
func PackageFile(pkg string) string { return DirName(pkg) + "/catalog.json" }

// OthersFile holds the blobs of no package. No DirName is like it.
const OthersFile = "_other.json"

// WriteConfigs writes the layer of new configs.
func (b Base) WriteConfigs(w io.Writer, configs fs.FS) (oci.Layer, error) {
	writer := oci.NewLayerWriter(w)
	err := fs.WalkDir(configs, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return writer.Dir(path.Join(b.ConfigsDir, name), 0o755)
		}
		return copyFile(writer, &tar.Header{Name: path.Join(b.ConfigsDir, name), Mode: 0o644}, configs, name)
	})
	if err != nil {
		return oci.Layer{}, err
	}
	// opm builds its cache there, and the directory may have gone with the old cache's layer.
	if b.Serves() {
		if err := writer.Dir("tmp", 0o1777); err != nil {
			return oci.Layer{}, err
		}
	}
	return writer.Close()
}

func copyFile(writer *oci.LayerWriter, header *tar.Header, files fs.FS, name string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	return writer.Copy(header, file)
}

// Image is one platform of a new catalog.
type Image struct {
	Manifest *oci.Manifest
	Config   []byte
}

// Build puts new layers on each platform. root is the index, or the one platform's manifest.
func (b Base) Build(layers ...oci.Layer) (root *oci.Manifest, images []Image) {
	family := oci.FamilyOf(b.MediaType)
	var children []oci.Descriptor
	for _, p := range b.Platforms {
		manifest, config := family.Image(p.Platform, p.Config, slices.Concat(p.Layers, layers))
		child := manifest.Descriptor()
		child.Platform = &p.Platform
		images = append(images, Image{manifest, config})
		children = append(children, child)
	}
	if !b.MediaType.IsIndex() {
		return images[0].Manifest, images
	}
	return oci.Build(oci.Content{MediaType: family.Index, Manifests: children}), images
}
