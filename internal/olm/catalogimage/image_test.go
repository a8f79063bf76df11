package catalogimage_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

const configsLabel = "operators.operatorframework.io.index.configs.v1"

var opm = v1.Config{Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs", "--cache-dir=/var/cache"}, User: "1001",
	Labels: map[string]string{configsLabel: "/configs", "build-date": "Monday"}}

// upstream is an OCI layout that catalogs are pushed to.
type upstream struct {
	t *testing.T
	*layout.Layout
}

var name = ref.Image{Host: "example.com", Path: "catalog"}

func newUpstream(t *testing.T) upstream {
	target, err := layout.Open(t.TempDir())
	expect.NoError(t, err)
	return upstream{t, target}
}

func (u upstream) put(data []byte) {
	expect.NoError(u.t, u.PutBlob(u.t.Context(), name, oci.Describe("", data), bytes.NewReader(data), ""))
}

// layer stores a layer of "name=content" files and "name->target" symbolic links.
func (u upstream) layer(entries ...string) oci.Layer {
	var data bytes.Buffer
	writer := oci.NewLayerWriter(&data)
	for _, entry := range entries {
		if link, target, ok := strings.Cut(entry, "->"); ok {
			expect.NoError(u.t, writer.Copy(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}, nil))
			continue
		}
		file, content, _ := strings.Cut(entry, "=")
		expect.NoError(u.t, writer.File(file, int64(len(content)), strings.NewReader(content)))
	}
	layer, err := writer.Close()
	expect.NoError(u.t, err)
	u.put(data.Bytes())
	return layer
}

func (u upstream) image(arch string, config v1.Config, layers ...oci.Layer) oci.Descriptor {
	platform := v1.Platform{OS: "linux", Architecture: arch}
	manifest, blob := oci.FamilyOf(types.DockerManifestSchema2).Image(platform, config, layers)
	u.put(blob)
	expect.NoError(u.t, u.PutManifest(u.t.Context(), name, manifest))
	described := manifest.Descriptor()
	described.Platform = &platform
	return described
}

// reader reads the image that was pushed last.
func (u upstream) reader() catalogimage.Reader {
	return catalogimage.Reader{Source: u, Image: name, Blobs: blobdir.New(u.t.TempDir())}
}

func read(t *testing.T, r catalogimage.Reader) (*catalogimage.Result, map[string]string) {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{}
	result, err := r.Read(t.Context(), dir)
	expect.NoError(t, err)
	expect.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return result, files
}

// entries lists a layer's names and modes.
func entries(t *testing.T, layer io.Reader) (list []string) {
	expect.NoError(t, oci.Walk(t.Context(), layer, &oci.Limits{Bytes: 1 << 20, Entries: 99}, func(header *tar.Header, _ io.Reader) error {
		list = append(list, fmt.Sprintf("%s %o", header.Name, header.Mode))
		return nil
	}))
	return list
}

func TestReadSeparatesOpmFromConfigsAndCache(t *testing.T) {
	u := newUpstream(t)
	binary := u.layer("bin/opm=opm")
	image := u.image("amd64", opm, binary, u.layer("etc/passwd=root", "configs/a.json=a"), u.layer("configs/b/b.json=b"), u.layer("var/cache/db=x", "tmp/cache/db=x"))
	reader := u.reader()
	result, files := read(t, reader)
	expect.Equal(t, files, map[string]string{"a.json": "a", "b/b.json": "b"})
	expect.Equal(t, result.Digest, image.Digest)
	expect.Equal(t, result.BaseLayers, []string{binary.Digest})
	platform := result.Base.Platforms[0]
	expect.Equal(t, platform.Config, v1.Config{Entrypoint: opm.Entrypoint, Cmd: []string{"serve", "/configs"}, User: "1001", Labels: map[string]string{configsLabel: "/configs"}})
	if len(platform.Layers) != 2 || platform.Layers[0].Digest != binary.Digest {
		t.Fatalf("the base has the layers %v", platform.Layers)
	}
	filtered, err := reader.Blobs.Open(platform.Layers[1].Digest)
	expect.NoError(t, err)
	defer filtered.Close()
	expect.Equal(t, entries(t, filtered), []string{"etc 755", "etc/passwd 644"})
}

func TestReadAppliesLayersAsARuntimeDoes(t *testing.T) {
	u := newUpstream(t)
	u.image("amd64", opm,
		u.layer("configs/deleted=1", "configs/replaced=1", "configs/opaque/old=1", "configs-other/file=1"),
		u.layer("configs/link->replaced", "configs/.wh.deleted", "configs/replaced=2", "configs/opaque/new=2", "configs/opaque/.wh..wh..opq"))
	_, files := read(t, u.reader())
	expect.Equal(t, files, map[string]string{"replaced": "2", "link": "2", "opaque/new": "2"})
}

func TestReadRefusesWhatIsNotAFileBasedCatalog(t *testing.T) {
	sqlite := v1.Config{Labels: map[string]string{"operators.operatorframework.io.index.database.v1": "/index.db"}}
	for _, c := range []struct {
		config      v1.Config
		entry, want string
	}{
		{sqlite, "index.db=x", "it is a SQLite catalog"},
		{v1.Config{}, "bin/sh=x", "no files under /configs"},
		{opm, "configs/link->../bin/opm", "escapes the configs"},
		{opm, "configs->elsewhere", "escapes the configs"},
		{opm, "configs/link->missing", "points to no file"},
	} {
		u := newUpstream(t)
		u.image("amd64", c.config, u.layer(c.entry))
		_, err := u.reader().Read(t.Context(), t.TempDir())
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.entry, err, c.want)
		}
	}
}

func TestKnownBaseLayerIsKeptWithoutADownload(t *testing.T) {
	u := newUpstream(t)
	binary := u.layer("bin/opm=opm")
	u.image("amd64", opm, binary, u.layer("configs/a.json=a"))
	want, _ := read(t, u.reader())
	reader := u.reader()
	reader.IsBaseLayer = func(layer oci.Descriptor) bool { return layer.Digest == binary.Digest }
	got, _ := read(t, reader)
	expect.Equal(t, got, want)
	expect.Equal(t, reader.Blobs.Has(binary.Descriptor), false)
}

func TestUpstreamsOtherPackagesAndBuildDateDoNotChangeTheDigest(t *testing.T) {
	u := newUpstream(t)
	rebuild := func(date string) string {
		config := opm
		config.Labels = map[string]string{configsLabel: "/configs", "build-date": date}
		u.image("amd64", config, u.layer("bin/opm=opm", "configs/other.json="+date, "var/cache/db="+date))
		result, _ := read(t, u.reader())
		root, _ := result.Base.Build(u.layer("configs/ours.json=ours"))
		expect.Equal(t, root.MediaType, types.DockerManifestSchema2)
		return root.Digest
	}
	expect.Equal(t, rebuild("Tuesday"), rebuild("Monday"))
}

func TestRebuiltIndexHasTheChosenPlatformsAndOnlyTheNewConfigs(t *testing.T) {
	u := newUpstream(t)
	var children []oci.Descriptor
	for _, arch := range []string{"amd64", "arm64", "s390x"} {
		children = append(children, u.image(arch, opm, u.layer("bin/opm="+arch), u.layer("configs/old.json=old")))
	}
	expect.NoError(t, u.PutManifest(t.Context(), name, oci.Index(types.DockerManifestList, children)))
	reader := u.reader()
	reader.Platforms = []string{"linux/amd64", "linux/s390x"}
	result, _ := read(t, reader)

	var data bytes.Buffer
	configs, err := result.Base.WriteConfigs(&data, fstest.MapFS{"app/catalog.json": {Data: []byte("new"), Mode: 0o600}})
	expect.NoError(t, err)
	u.put(data.Bytes())
	expect.Equal(t, entries(t, &data), []string{"configs 755", "configs/app 755", "configs/app/catalog.json 644", "tmp 1777"})
	root, images := result.Base.Build(configs)
	if root.MediaType != types.DockerManifestList || len(root.Manifests) != 2 || len(images) != 2 {
		t.Fatalf("got %s", root.Raw)
	}
	for n, arch := range []string{"amd64", "s390x"} {
		manifest := images[n].Manifest
		expect.Equal(t, root.Manifests[n].Platform.String(), "linux/"+arch)
		expect.Equal(t, root.Manifests[n].Digest, manifest.Digest)
		expect.Equal(t, model.Convert(manifest.Layers, func(d oci.Descriptor) string { return d.Digest }), []string{u.layer("bin/opm=" + arch).Digest, configs.Digest})
		u.put(images[n].Config)
		expect.NoError(t, u.PutManifest(t.Context(), name, manifest))
	}
	expect.NoError(t, u.PutManifest(t.Context(), name, root))
	again, files := read(t, u.reader())
	expect.Equal(t, files, map[string]string{"app/catalog.json": "new"})
	expect.Equal(t, again.Base, result.Base)
}

func TestConfigsAtTheRootMakeADataOnlyCatalog(t *testing.T) {
	u := newUpstream(t)
	u.image("arm64", v1.Config{Labels: map[string]string{configsLabel: "/"}}, u.layer("a.json=a"))
	result, files := read(t, u.reader())
	expect.Equal(t, files, map[string]string{"a.json": "a"})
	expect.Equal(t, result.Base, catalogimage.DataOnly())
	expect.Equal(t, result.Base.Serves(), false)
}
