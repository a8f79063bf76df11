package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
)

// Ref names an image for go-containerregistry's remote package, which then needs
// no options. It is for what these methods do not offer, such as forging a lock.
func (m *Mirror) Ref(image string) name.Reference {
	m.t.Helper()
	if !strings.HasPrefix(image, m.Host+"/") {
		image = m.Repository + "/" + image
	}
	parsed, err := name.ParseReference(m.directHost + strings.TrimPrefix(image, m.Host))
	check(m.t, err)
	return parsed
}

// Digest returns what an image's name resolves to, or "" if the mirror lacks it.
func (m *Mirror) Digest(image string) string {
	m.t.Helper()
	found, err := m.puller.Head(context.Background(), m.Ref(image))
	if m.absent(err) {
		return ""
	}
	return found.Digest.String()
}

// Tags lists a repository's tags, sorted.
func (m *Mirror) Tags(repository string) []string {
	m.t.Helper()
	tags, err := remote.List(m.Ref(repository).Context())
	if m.absent(err) {
		return nil
	}
	return slices.Sorted(slices.Values(tags))
}

// Repositories lists every repository's path, with no host.
func (m *Mirror) Repositories() []string {
	m.t.Helper()
	paths, err := remote.Catalog(context.Background(), m.Ref(Published).Context().Registry)
	check(m.t, err)
	return paths
}

// Delete removes a tag, or with a digest in the name the manifest.
func (m *Mirror) Delete(image string) {
	m.t.Helper()
	check(m.t, remote.Delete(m.Ref(image)))
}

// Image returns an image; of an index, the first.
func (m *Mirror) Image(image string) v1.Image {
	m.t.Helper()
	found, err := remote.Get(m.Ref(image))
	check(m.t, err)
	if found.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(found.Manifest))
		check(m.t, err)
		found, err = remote.Get(m.Ref(image).Context().Digest(index.Manifests[0].Digest.String()))
		check(m.t, err)
	}
	result, err := found.Image()
	check(m.t, err)
	return result
}

// Files returns the regular files that a container of the image would see.
func (m *Mirror) Files(image string) Files {
	m.t.Helper()
	flat := mutate.Extract(m.Image(image))
	defer flat.Close()
	files := Files{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(m.t, err)
		if header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			check(m.t, err)
			files[path.Clean("/" + header.Name)[1:]] = string(data)
		}
	}
}

// Configs returns the files of the directory that a catalog image's label names.
func (m *Mirror) Configs(image string) Files {
	m.t.Helper()
	config, err := m.Image(image).ConfigFile()
	check(m.t, err)
	dir := strings.Trim(config.Config.Labels[configsLabel], "/")
	if dir == "" {
		m.t.Fatalf("sandbox: %s has no label %s", image, configsLabel)
	}
	configs := Files{}
	for file, data := range m.Files(image) {
		if below, ok := strings.CutPrefix(file, dir+"/"); ok {
			configs[below] = data
		}
	}
	return configs
}

// Catalog returns a catalog image's blobs, bundles sorted by name, once opm's own code has found them valid.
func (m *Mirror) Catalog(image string) *declcfg.DeclarativeConfig {
	m.t.Helper()
	tree := fstest.MapFS{}
	for file, data := range m.Configs(image) {
		tree[file] = &fstest.MapFile{Data: []byte(data)}
	}
	catalog, err := declcfg.LoadFS(context.Background(), tree, declcfg.WithConcurrency(1))
	check(m.t, err)
	_, err = declcfg.ConvertToModel(*catalog)
	check(m.t, err)
	slices.SortFunc(catalog.Bundles, func(a, b declcfg.Bundle) int { return strings.Compare(a.Name, b.Name) })
	return catalog
}

// Bundle returns the files of a bundle of the Published catalog, such as "etcd.v1.0.0".
func (m *Mirror) Bundle(bundle string) Files {
	m.t.Helper()
	bundles := m.Catalog(Published).Bundles
	n := slices.IndexFunc(bundles, func(b declcfg.Bundle) bool { return b.Name == bundle })
	if n < 0 {
		m.t.Fatalf("sandbox: the published catalog has no bundle %s", bundle)
	}
	return m.Files(bundles[n].Image)
}

// absent says whether err is a 404, and fails the test on any other.
func (m *Mirror) absent(err error) bool {
	m.t.Helper()
	if failure, ok := errors.AsType[*transport.Error](err); ok && failure.StatusCode == http.StatusNotFound {
		return true
	}
	check(m.t, err)
	return false
}
