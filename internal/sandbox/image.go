package sandbox

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Image describes an image. The zero Image is an OCI index for linux/amd64 and
// linux/arm64, each with a base layer that all such images share and one of its own.
type Image struct {
	Platforms []string  // os/arch[/variant]; just one gives a plain manifest
	Index     bool      // an index even for one platform
	Docker    bool      // Docker's media types in place of OCI's
	Layers    []Layer   // lowest first
	Seed      string    // gives the same name other content, as when a tag moves
	Config    v1.Config // labels, entrypoint and so on
}

// Layer contains Files, or Tar, or else Size random bytes.
type Layer struct {
	Files Files
	Tar   []byte // an archive as it is, for links, whiteouts and bad paths

	// Random content differs by platform, and is streamed to disk, so it may be large.
	Size int64
	Seed string // layers of one seed and size are one blob; empty for the image's own
}

type layerKey struct {
	seed string
	size int64
}

type storedLayer struct {
	digest, diffID v1.Hash
	size           int64
}

// PutImage builds an image and returns its digest. With no tag in name, it gets none.
func (u *Upstream) PutImage(name string, image Image) string {
	u.t.Helper()
	if image.Platforms == nil {
		image.Platforms = []string{"linux/amd64", "linux/arm64"}
	}
	if image.Layers == nil {
		image.Layers = []Layer{{Seed: "base", Size: 4096}, {Size: 1024}}
	}
	image.Seed += parse(u.t, name).String()
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: image.mediaType(types.OCIImageIndex, types.DockerManifestList)}
	for _, text := range image.Platforms {
		platform, err := v1.ParsePlatform(text)
		check(u.t, err)
		child := u.putLayers(name, image, platform)
		data := marshal(u.t, child)
		if len(image.Platforms) == 1 && !image.Index {
			return u.PutManifest(name, string(child.MediaType), data)
		}
		digest := u.PutManifest(parse(u.t, name).Name(), string(child.MediaType), data)
		index.Manifests = append(index.Manifests, v1.Descriptor{MediaType: child.MediaType, Digest: hashOf(digest), Size: int64(len(data)), Platform: platform})
	}
	return u.PutManifest(name, string(index.MediaType), marshal(u.t, index))
}

// PutBlob stores data in name's repository, for a manifest of the caller's own, and returns its digest.
func (u *Upstream) PutBlob(name string, data []byte) string {
	u.t.Helper()
	digest, size := u.store(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	u.edit(name, func(r *repository, _ ref.Image) { r.blobs[digest.String()] = size })
	return digest.String()
}

func (i Image) mediaType(oci, docker types.MediaType) types.MediaType {
	if i.Docker {
		return docker
	}
	return oci
}

// putLayers stores one platform's layers and config, and returns its manifest.
func (u *Upstream) putLayers(name string, image Image, platform *v1.Platform) v1.Manifest {
	u.t.Helper()
	m := v1.Manifest{SchemaVersion: 2, MediaType: image.mediaType(types.OCIManifestSchema1, types.DockerManifestSchema2), Layers: []v1.Descriptor{}}
	config := v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant, Config: image.Config, RootFS: v1.RootFS{Type: "layers"}}
	for n, layer := range image.Layers {
		layer.Seed = cmp.Or(layer.Seed, image.Seed+"#"+strconv.Itoa(n)) + " " + platform.String()
		stored := u.storeLayer(layer)
		u.edit(name, func(r *repository, _ ref.Image) { r.blobs[stored.digest.String()] = stored.size })
		m.Layers = append(m.Layers, v1.Descriptor{MediaType: image.mediaType(types.OCILayer, types.DockerLayer), Digest: stored.digest, Size: stored.size})
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, stored.diffID)
		config.History = append(config.History, v1.History{CreatedBy: "sandbox"})
	}
	data := marshal(u.t, config)
	m.Config = v1.Descriptor{MediaType: image.mediaType(types.OCIConfigJSON, types.DockerConfigJSON), Digest: hashOf(u.PutBlob(name, data)), Size: int64(len(data))}
	return m
}

func (u *Upstream) storeLayer(layer Layer) storedLayer {
	u.t.Helper()
	switch {
	case layer.Files != nil:
		return u.compress(gzip.BestSpeed, layer.Files.writeTar)
	case layer.Tar != nil:
		return u.compress(gzip.BestSpeed, func(w io.Writer) error {
			_, err := w.Write(layer.Tar)
			return err
		})
	}
	key := layerKey{layer.Seed, layer.Size}
	u.state.RLock()
	stored, ok := u.layers[key]
	u.state.RUnlock()
	if !ok {
		stored = u.compress(gzip.NoCompression, key.writeRandom)
		u.state.Lock()
		defer u.state.Unlock()
		u.layers[key] = stored
	}
	return stored
}

func (k layerKey) writeRandom(w io.Writer) error {
	seed := sha256.Sum256([]byte(k.seed))
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: "noise-" + hex.EncodeToString(seed[:8]), Mode: 0o644, Size: k.size}); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, rand.NewChaCha8(seed), k.size); err != nil {
		return err
	}
	return archive.Close()
}

func (u *Upstream) compress(level int, write func(io.Writer) error) (stored storedLayer) {
	u.t.Helper()
	plain := sha256.New()
	stored.digest, stored.size = u.store(func(w io.Writer) error {
		zipped, err := gzip.NewWriterLevel(w, level)
		if err != nil {
			return err
		}
		return errors.Join(write(io.MultiWriter(zipped, plain)), zipped.Close())
	})
	stored.diffID = sumOf(plain)
	return stored
}

// store streams a blob to disk.
func (u *Upstream) store(write func(io.Writer) error) (v1.Hash, int64) {
	u.t.Helper()
	file, err := os.CreateTemp(u.blobDir, "partial-")
	check(u.t, err)
	defer file.Close()
	hasher := sha256.New()
	buffered := bufio.NewWriter(file)
	check(u.t, errors.Join(write(io.MultiWriter(buffered, hasher)), buffered.Flush()))
	size, err := file.Seek(0, io.SeekCurrent)
	check(u.t, err)
	digest := sumOf(hasher)
	check(u.t, os.Rename(file.Name(), u.blobFile(digest.String())))
	return digest, size
}

func (u *Upstream) blobFile(digest string) string { return filepath.Join(u.blobDir, ref.Hex(digest)) }

func hashOf(digest string) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: ref.Hex(digest)} }

func sumOf(h hash.Hash) v1.Hash { return hashOf(hex.EncodeToString(h.Sum(nil))) }
