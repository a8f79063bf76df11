package preload_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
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
	expect.NoError(t, err)
	return mirror.New(target, ref.Layout{Repository: ref.Prefix{Host: "mirror.example.com"}}, 1)
}

// mirrored stores a tarball of one file and the given links.
func mirrored(t *testing.T, m *mirror.Mirror, name string, links ...string) (file model.File, archive string) {
	var data bytes.Buffer
	writer := oci.NewLayerWriter(&data)
	expect.NoError(t, writer.File(name, 2, strings.NewReader("{}")))
	for _, link := range links {
		expect.NoError(t, writer.Copy(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: name}, nil))
	}
	layer, err := writer.Close()
	expect.NoError(t, err)
	expect.NoError(t, m.PutBytes(t.Context(), ref.FilesPath, data.Bytes()))
	file = artifact.Describe(upstream, layer.Descriptor)
	file.Tarball = true
	return file, data.String()
}

func cached(t *testing.T, out string) map[string]string {
	files, cache := map[string]string{}, os.DirFS(filepath.Join(out, "cache"))
	expect.NoError(t, fs.WalkDir(cache, ".", func(name string, entry fs.DirEntry, err error) error {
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
	expect.Equal(t, preload.Key(" abc\n"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
}

func TestTarballIsCachedUnderBothURLsAndReplacesTheOldEntry(t *testing.T) {
	m, out := newMirror(t), t.TempDir()
	old, oldArchive := mirrored(t, m, "crds/old.yaml")
	current, archive := mirrored(t, m, "crds/new.yaml")
	_, err := preload.Write(t.Context(), m, nil, &model.Publication{Files: []model.File{old}}, settings(config.Fail), out, blobdir.New(t.TempDir()))
	expect.NoError(t, err)

	pub := &model.Publication{Files: []model.File{old, {URL: "https://example.com/not-a-tarball"}, current},
		Packages: []model.Package{{Bundles: []*model.Bundle{{Downloads: []model.Download{{File: current}}}}}}}
	entries, err := preload.Write(t.Context(), m, nil, pub, settings(config.Fail), out, blobdir.New(t.TempDir()))
	expect.NoError(t, err)
	want := model.Convert([]string{old.ServedAt(baseURL), upstream, baseURL + "/" + current.SHA256 + "/crds.tgz"},
		func(url string) preload.Entry { return preload.Entry{Key: preload.Key(url), URL: url} })
	expect.Equal(t, entries, want)
	expect.Equal(t, cached(t, out), map[string]string{
		want[0].Key + "/crds.tar.gz": oldArchive, want[0].Key + "/crds/old.yaml": "{}",
		want[1].Key + "/crds.tar.gz": archive, want[1].Key + "/crds/new.yaml": "{}",
		want[2].Key + "/crds.tar.gz": archive, want[2].Key + "/crds/new.yaml": "{}",
	})
}

func settings(onMissing config.OnMissing) *config.Config {
	return &config.Config{OnMissing: onMissing, Files: config.Files{BaseURL: baseURL}}
}

func TestArchiveThatCannotBeUnpackedStopsNoOther(t *testing.T) {
	m := newMirror(t)
	good, _ := mirrored(t, m, "crds/good.yaml")
	for _, names := range [][]string{{"crd.yaml", "link.yaml"}, {"crds.tar.gz/in-the-archives-place.yaml"}} {
		odd, _ := mirrored(t, m, names[0], names[1:]...)
		odd.URL = "https://example.com/odd.tgz"
		retired := &model.Publication{Files: []model.File{odd, good}}
		inUse := &model.Publication{Files: retired.Files, Packages: []model.Package{{Bundles: []*model.Bundle{{Downloads: []model.Download{{File: odd}}}}}}}
		for _, c := range []struct {
			pub       *model.Publication
			onMissing config.OnMissing
			want      error
		}{{retired, config.Fail, nil}, {inUse, config.Hold, nil}, {inUse, config.Fail, oci.ErrInvalid}} {
			out := t.TempDir()
			entries, err := preload.Write(t.Context(), m, nil, c.pub, settings(c.onMissing), out, blobdir.New(t.TempDir()))
			if !errors.Is(err, c.want) || len(entries) != 2 || len(cached(t, out)) != 4 {
				t.Errorf("%v under %s: got %v, %v", names, c.onMissing, entries, err)
			}
		}
	}
}

func TestTwoWritersTakeTurnsAndLeaveAnUnchangedEntryInPlace(t *testing.T) {
	m, out := newMirror(t), t.TempDir()
	file, _ := mirrored(t, m, "crds/a.yaml")
	write := func() {
		if _, err := preload.Write(t.Context(), m, nil, &model.Publication{Files: []model.File{file}}, settings(config.Fail), out, blobdir.New(t.TempDir())); err != nil {
			t.Error(err)
		}
	}
	write()
	before, err := os.Stat(filepath.Join(out, "cache", preload.Key(upstream)))
	expect.NoError(t, err)
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(write)
	}
	writers.Wait()
	after, err := os.Stat(filepath.Join(out, "cache", preload.Key(upstream)))
	expect.NoError(t, err)
	expect.Equal(t, os.SameFile(before, after), true)
	expect.Equal(t, len(cached(t, out)), 4)
}
