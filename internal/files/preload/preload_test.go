package preload_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/files/preload"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const (
	baseURL  = "http://files.example.com"
	upstream = "https://example.com/crds.tgz"
)

func newMirror(t *testing.T) *mirror.Mirror {
	target, err := layout.Open(t.TempDir())
	must(t, err)
	return mirror.New(target, ref.Layout{Repository: ref.Prefix{Host: "mirror.example.com"}}, 1)
}

// mirrored stores a tarball of one file and the given links.
func mirrored(t *testing.T, m *mirror.Mirror, name string, links ...string) (file model.File, archive string) {
	var data bytes.Buffer
	writer := oci.NewLayerWriter(&data)
	must(t, writer.File(name, 2, strings.NewReader("{}")))
	for _, link := range links {
		must(t, writer.Copy(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: name}, nil))
	}
	layer, err := writer.Close()
	must(t, err)
	must(t, m.PutBytes(t.Context(), ref.FilesPath, data.Bytes()))
	file = artifact.Describe(upstream, layer.Descriptor)
	file.Tarball = true
	return file, data.String()
}

func cached(t *testing.T, out string) map[string]string {
	files, cache := map[string]string{}, os.DirFS(filepath.Join(out, "cache"))
	must(t, fs.WalkDir(cache, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(cache, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func TestKeyIsTheSHA256OfTheTrimmedURL(t *testing.T) {
	equal(t, preload.Key(" abc\n"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
}

func TestTarballIsCachedUnderBothURLsAndReplacesTheOldEntry(t *testing.T) {
	m, out := newMirror(t), t.TempDir()
	old, oldArchive := mirrored(t, m, "crds/old.yaml")
	current, archive := mirrored(t, m, "crds/new.yaml")
	_, err := preload.Write(t.Context(), m, &model.Publication{Files: []model.File{old}}, baseURL, out, blobdir.New(t.TempDir()))
	must(t, err)

	pub := &model.Publication{Files: []model.File{old, {URL: "https://example.com/not-a-tarball"}, current},
		Packages: []model.Package{{Bundles: []*model.Bundle{{Downloads: []model.Download{{File: current}}}}}}}
	entries, err := preload.Write(t.Context(), m, pub, baseURL, out, blobdir.New(t.TempDir()))
	must(t, err)
	want := model.Convert([]string{old.ServedAt(baseURL), upstream, baseURL + "/" + current.SHA256 + "/crds.tgz"},
		func(url string) preload.Entry { return preload.Entry{Key: preload.Key(url), URL: url} })
	equal(t, entries, want)
	equal(t, cached(t, out), map[string]string{
		want[0].Key + "/crds.tar.gz": oldArchive, want[0].Key + "/crds/old.yaml": "{}",
		want[1].Key + "/crds.tar.gz": archive, want[1].Key + "/crds/new.yaml": "{}",
		want[2].Key + "/crds.tar.gz": archive, want[2].Key + "/crds/new.yaml": "{}",
	})
}

func TestArchiveWithALinkLeavesNoPartialEntry(t *testing.T) {
	m, out := newMirror(t), t.TempDir()
	file, _ := mirrored(t, m, "crd.yaml", "link.yaml")
	_, err := preload.Write(t.Context(), m, &model.Publication{Files: []model.File{file}}, baseURL, out, blobdir.New(t.TempDir()))
	if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), "link.yaml") {
		t.Errorf("got %v", err)
	}
	equal(t, cached(t, out), map[string]string{})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
