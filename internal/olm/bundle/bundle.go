// Package bundle reads the files of a bundle image, and builds a new image from them.
package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"runtime"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/flate"
	"github.com/operator-framework/operator-registry/pkg/lib/encoding"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
)

// Limits on a bundle's files. The largest real one unpacks to 7 MB, and has 106 files.
const (
	MaxBytes   = 64 << 20
	MaxEntries = 10_000
)

// Limits on the whole image, which may be built on a base image.
const (
	MaxDownload     = 1 << 30
	maxImageBytes   = 2 << 30
	maxImageEntries = 200_000
)

// MaxParallel is how many bundles to parse at a time. The largest take 100 MB each, so more cores must not mean more memory.
func MaxParallel() int { return min(runtime.GOMAXPROCS(0), 4) }

// Bundle is a bundle image's content.
type Bundle struct {
	Files  map[string][]byte
	Labels map[string]string
	Family oci.Family
}

// Opener opens one of an image's blobs.
type Opener func(oci.Descriptor) (io.ReadCloser, error)

// CheckSize refuses an image that is over the limits before any of it is fetched.
func CheckSize(manifest *oci.Manifest) error {
	var size int64
	for _, blob := range manifest.Blobs() {
		size += min(blob.Size, MaxDownload+1)
		if size > MaxDownload || len(manifest.Layers) > oci.MaxLayers {
			return oci.Invalid(oci.ReportUpstream, "the bundle image is over the limit of %d MiB in %d layers", MaxDownload>>20, oci.MaxLayers)
		}
	}
	return nil
}

// Read flattens an image's layers. A link becomes a copy of its file. What lies outside
// the bundle's Dirs is left out if it does not fit within the limits, or is no file.
func Read(ctx context.Context, manifest *oci.Manifest, open Opener) (*Bundle, error) {
	b := &Bundle{Files: map[string][]byte{}, Family: oci.FamilyOf(manifest.MediaType)}
	content, err := open(*manifest.Config)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(content, oci.MaxConfig))
	if err := errors.Join(err, content.Close()); err != nil {
		return nil, err
	}
	config, err := oci.ParseConfig(data)
	if err != nil {
		return nil, err
	}
	b.Labels = config.Config.Labels
	im, err := listLayers(ctx, manifest.Layers, open)
	if err != nil {
		return nil, err
	}
	files, err := im.choose(ctx)
	if err != nil {
		return nil, err
	}
	if err := im.load(ctx, maps.Values(files)); err != nil {
		return nil, err
	}
	for name, f := range files {
		b.Files[name] = f.data
	}
	return b, nil
}

// Build makes a one-layer image, which is the same for the same files and labels.
func (b *Bundle) Build() (manifest *oci.Manifest, blobs [][]byte, err error) {
	var compressed bytes.Buffer
	writer := oci.NewLayerWriter(&compressed)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if err := writer.File(name, int64(len(b.Files[name])), bytes.NewReader(b.Files[name])); err != nil {
			return nil, nil, err
		}
	}
	layer, err := writer.Close()
	if err != nil {
		return nil, nil, err
	}
	// A bundle holds no program, and runtimes accept a single manifest whatever platform it names.
	manifest, config := b.Family.Image(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{Labels: b.Labels}, []oci.Layer{layer})
	return manifest, [][]byte{compressed.Bytes(), config}, nil
}

// unpackLimit is the size of the ConfigMap that OLM unpacks a bundle into.
const unpackLimit = 1 << 20

// CheckUnpack refuses a bundle that OLM could not unpack. It measures as opm does: each file after gzip and base64.
func (b *Bundle) CheckUnpack() error {
	var counted [][]byte
	raw := 0
	dirs := DirsOf(b.Files)
	for name, data := range b.Files {
		// Of the metadata OLM copies only the annotations, which become the ConfigMap's own.
		if path.Dir(name) == dirs.Manifests && path.Base(name) != annotationsFile {
			counted = append(counted, data)
			raw += len(data) + 64
		}
	}
	// Base64 adds a third. Within these margins it fits however opm's compressor does, which takes several times as long.
	if raw < unpackLimit*7/10 || quicklyPacked(counted) < unpackLimit/2 {
		return nil
	}
	size := 0
	for _, data := range counted {
		compressed, err := encoding.GzipBase64Encode(data)
		if err != nil {
			return err
		}
		size += len(compressed)
	}
	if size > unpackLimit {
		return fault.Advise(fmt.Errorf("the bundle takes %d bytes after gzip and base64, over OLM's 1 MiB limit (%d) for unpacking", size, unpackLimit),
			"shorten destination.repository or destination.pullAs, set pin: none for the package, or leave this version out")
	}
	return nil
}

var quickCompressors = sync.Pool{New: func() any {
	zip, _ := flate.NewWriter(nil, flate.BestSpeed)
	return zip
}}

func quicklyPacked(files [][]byte) int {
	var packed bytes.Buffer
	zip := quickCompressors.Get().(*flate.Writer)
	defer quickCompressors.Put(zip)
	size := 0
	for _, data := range files {
		packed.Reset()
		zip.Reset(&packed)
		_, _ = zip.Write(data) // into memory
		_ = zip.Close()
		size += packed.Len() + 64
	}
	return size
}

// FromObjects is the content of a bundle that has no image, which OLM installs from the catalog's copies.
func FromObjects(objects [][]byte) *Bundle {
	b := &Bundle{Files: map[string][]byte{}}
	for n, object := range objects {
		b.Files[fmt.Sprintf("manifests/object-%d.json", n)] = object
	}
	return b
}
