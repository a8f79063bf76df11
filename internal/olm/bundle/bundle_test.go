package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
)

// layer makes a tar archive. An entry is "name=content", "name->symlink", "name=>hardlink" or "directory/".
func layer(t *testing.T, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content))}
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header = tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header = tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if strings.HasSuffix(entry, "/") {
			header.Typeflag = tar.TypeDir
		}
		expect.NoError(t, w.WriteHeader(&header))
		_, err := io.WriteString(w, content[:header.Size])
		expect.NoError(t, err)
	}
	expect.NoError(t, w.Close())
	return out.Bytes()
}

func opener(blobs ...[]byte) bundle.Opener {
	return func(d oci.Descriptor) (io.ReadCloser, error) {
		at := slices.IndexFunc(blobs, func(blob []byte) bool { return int64(len(blob)) == d.Size && ref.Digest(blob) == d.Digest })
		if at < 0 {
			return nil, errNoBlob
		}
		return io.NopCloser(bytes.NewReader(blobs[at])), nil
	}
}

var errNoBlob = errors.New("no such blob")

const imageConfig = `{"config":{"Labels":{"channel":"stable"}}}`

func manifestOf(layers ...[]byte) *oci.Manifest {
	config := oci.Describe(types.DockerConfigJSON, []byte(imageConfig))
	content := oci.Content{MediaType: types.DockerManifestSchema2, Config: &config}
	for _, l := range layers {
		content.Layers = append(content.Layers, oci.Describe(types.DockerUncompressedLayer, l))
	}
	return oci.Build(content)
}

func read(ctx context.Context, layers ...[]byte) (*bundle.Bundle, error) {
	return bundle.Read(ctx, manifestOf(layers...), opener(append(layers, []byte(imageConfig))...))
}

func TestReadFlattensLayers(t *testing.T) {
	for name, c := range map[string]struct {
		layers [][]string
		want   []string
	}{
		"later layer wins":        {[][]string{{"m/", "m/a=1", "m/b=1"}, {"m/a=2"}}, []string{"m/a=2", "m/b=1"}},
		"paths are cleaned":       {[][]string{{"./", "./m/a=1", "/m//b=2"}}, []string{"m/a=1", "m/b=2"}},
		"whiteout of a file":      {[][]string{{"m/a=1", "m/ab=2"}, {"m/.wh.a="}}, []string{"m/ab=2"}},
		"whiteout of a directory": {[][]string{{"m/a=1", "m/d/b=2", "mm/c=3"}, {".wh.m="}}, []string{"mm/c=3"}},
		"opaque whiteout":         {[][]string{{"m/a=1", "n/b=2"}, {"m/c=3", "m/.wh..wh..opq="}}, []string{"m/c=3", "n/b=2"}},
		"whiteout in same layer":  {[][]string{{"m/a=1", "m/.wh.a="}}, []string{"m/a=1"}},
		"links become copies":     {[][]string{{"m/s->../d/a", "d/a=1", "m/h=>d/a"}}, []string{"d/a=1", "m/h=1", "m/s=1"}},
		"chain of links":          {[][]string{{"a->b", "b->c", "c->d", "d=1"}}, []string{"a=1", "b=1", "c=1", "d=1"}},
		"link to a lower layer":   {[][]string{{"a=1", "b=2"}, {"b->a"}}, []string{"a=1", "b=1"}},
		"link to a later layer":   {[][]string{{"a=1", "s->a", "h=>a"}, {"a=2"}}, []string{"a=2", "h=1", "s=2"}},
		"absolute link":           {[][]string{{"d/a=1", "manifests/s->/d/a"}}, []string{"d/a=1", "manifests/s=1"}},
		"linked directory":        {[][]string{{"d/a=1", "manifests->d"}}, []string{"d/a=1", "manifests/a=1"}},
		"file over a directory":   {[][]string{{"a/b=1", "c=2"}, {"a=3", "c/d=4"}}, []string{"a=3", "c/d=4"}},
		"deleted broken link":     {[][]string{{"manifests/a->b"}, {"manifests/.wh.a="}}, nil},
		"links of a base image":   {[][]string{{"bin->usr/bin", "usr/bin/", "etc/mtab->/proc/mounts", "x->../../y", "l->l"}, {"manifests/a=1", "metadata/b->c"}}, []string{"manifests/a=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var layers [][]byte
			for _, entries := range c.layers {
				layers = append(layers, layer(t, entries...))
			}
			b, err := read(t.Context(), layers...)
			expect.NoError(t, err)
			var got []string
			for name, data := range b.Files {
				got = append(got, name+"="+string(data))
			}
			slices.Sort(got)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if b.Labels["channel"] != "stable" || b.Family.Manifest != types.DockerManifestSchema2 {
				t.Errorf("got labels %v and family %v", b.Labels, b.Family)
			}
		})
	}
}

func TestReadRefusesInvalidAndOversizedLayers(t *testing.T) {
	numbered := func(count int, format string) (entries []string) {
		for n := range count {
			entries = append(entries, fmt.Sprintf(format, n, n+1))
		}
		return entries
	}
	mebibyte := "big=" + strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		layers [][]byte
		want   string
	}{
		"path outside":       {[][]byte{layer(t, "../a=1")}, "escapes its root"},
		"link outside":       {[][]byte{layer(t, "manifests/a->../../b")}, `"manifests/a" points to no file`},
		"dangling link":      {[][]byte{layer(t, "manifests/a->b")}, `"manifests/a" points to no file`},
		"dangling hard link": {[][]byte{layer(t, "manifests/a=>b")}, `"manifests/a" points to no file`},
		"cycle of links":     {[][]byte{layer(t, "manifests/a->b", "manifests/b->a")}, `"manifests/a" points to no file`},
		"long link chain":    {[][]byte{layer(t, append(numbered(41, "manifests/%d->%d"), "manifests/41=x")...)}, `"manifests/0" points to no file`},
		"truncated":          {[][]byte{layer(t, mebibyte)[:1000]}, "archive"},
		"many manifests":     {[][]byte{layer(t, numbered(bundle.MaxEntries+1, "manifests/%d=%d")...)}, "10000 files"},
		"many directories":   {[][]byte{layer(t, numbered(4000, "%d/"+strings.Repeat("d/", 60)+"f=%d")...)}, "200000 files"},
		"bytes of the links": {[][]byte{layer(t, append(numbered(65, "manifests/%d-%d->../big"), mebibyte)...)}, "64 MiB"},
	} {
		if _, err := read(t.Context(), c.layers...); !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an invalid image with %q", name, err, c.want)
		}
	}
}

func naming(manifests string) string {
	return "annotations:\n  operators.operatorframework.io.bundle.manifests.v1: " + manifests + "\n"
}

func TestReadLeavesOutABaseImageThatDoesNotFit(t *testing.T) {
	base := []string{"opt/big=" + strings.Repeat("x", bundle.MaxBytes)}
	for n := range bundle.MaxEntries {
		base = append(base, fmt.Sprintf("usr/%d=", n))
	}
	b, err := read(t.Context(), layer(t, base...), layer(t, "deploy/a=1", "metadata/annotations.yaml="+naming("deploy/"), "tests/b=2"))
	expect.NoError(t, err)
	want := map[string][]byte{"deploy/a": []byte("1"), "metadata/annotations.yaml": []byte(naming("deploy/")), "tests/b": []byte("2")}
	if len(b.Files) != len(want) || !cmp.Equal(want, b.Files) {
		t.Errorf("got %d files, with deploy/a as %q", len(b.Files), b.Files["deploy/a"])
	}
}

func TestDirsFollowTheAnnotations(t *testing.T) {
	for _, c := range []struct {
		files map[string]string
		want  bundle.Dirs
	}{
		{nil, bundle.Dirs{Manifests: "manifests", Metadata: "metadata"}},
		{map[string]string{"metadata/annotations.yaml": "a: ["}, bundle.Dirs{Manifests: "manifests", Metadata: "metadata"}},
		{map[string]string{"metadata/annotations.yaml": naming("/a/b/"), "usr/annotations.yaml": naming("c")}, bundle.Dirs{Manifests: "a/b", Metadata: "metadata"}},
		{map[string]string{"meta/annotations.yaml": naming("./")}, bundle.Dirs{Manifests: ".", Metadata: "meta"}},
	} {
		files := map[string][]byte{}
		for name, text := range c.files {
			files[name] = []byte(text)
		}
		if got := bundle.DirsOf(files); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.files, got, c.want)
		}
	}
}

func TestReadDoesNotBlameTheImageForOtherErrors(t *testing.T) {
	content := layer(t, "a=1")
	_, err := bundle.Read(t.Context(), manifestOf(content), opener([]byte(imageConfig)))
	if !errors.Is(err, errNoBlob) || errors.Is(err, oci.ErrInvalid) {
		t.Errorf("with a missing layer: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := read(ctx, content); !errors.Is(err, context.Canceled) || errors.Is(err, oci.ErrInvalid) {
		t.Errorf("when canceled: %v", err)
	}
}

func TestCheckSizeCountsAllBlobs(t *testing.T) {
	const room = bundle.MaxDownload - int64(len(imageConfig))
	for name, c := range map[string]struct {
		sizes   []int64
		refused bool
	}{
		"at the limit":    {[]int64{room - 1, 1}, false},
		"one byte over":   {[]int64{room, 1}, true},
		"sum overflows":   {[]int64{1<<63 - 1, 1<<63 - 1}, true},
		"most layers":     {make([]int64, oci.MaxLayers), false},
		"too many layers": {make([]int64, oci.MaxLayers+1), true},
	} {
		manifest := manifestOf()
		for _, size := range c.sizes {
			manifest.Layers = append(manifest.Layers, oci.Descriptor{MediaType: types.DockerLayer, Size: size})
		}
		if err := bundle.CheckSize(manifest); errors.Is(err, oci.ErrInvalid) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBuildDependsOnlyOnFilesAndLabels(t *testing.T) {
	build := func(layers ...[]byte) (*bundle.Bundle, *oci.Manifest, [][]byte) {
		b, err := read(t.Context(), layers...)
		expect.NoError(t, err)
		manifest, blobs, err := b.Build()
		expect.NoError(t, err)
		return b, manifest, blobs
	}
	b, manifest, blobs := build(layer(t, "metadata/b=2", "manifests/a=1"))
	if _, other, _ := build(layer(t, "manifests/a=0", "x=0"), layer(t, ".wh.x=", "manifests/a=1", "metadata/b=2")); other.Digest != manifest.Digest {
		t.Errorf("the same files gave %s and %s", manifest.Digest, other.Digest)
	}
	if _, other, _ := build(layer(t, "metadata/b=3", "manifests/a=1")); other.Digest == manifest.Digest {
		t.Error("other files gave the same digest")
	}
	again, err := bundle.Read(t.Context(), manifest, opener(blobs...))
	expect.NoError(t, err)
	if diff := cmp.Diff(b, again); diff != "" {
		t.Errorf("read back (-want +got):\n%s", diff)
	}
	if len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != types.DockerLayer {
		t.Errorf("layers: %+v", manifest.Layers)
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(blobs[0]))
	expect.NoError(t, err)
	var got []string
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		expect.NoError(t, err)
		got = append(got, fmt.Sprintf("%s %o %d:%d %d", header.Name, header.Mode, header.Uid, header.Gid, header.ModTime.Unix()))
	}
	want := []string{"manifests/ 755 0:0 0", "manifests/a 644 0:0 0", "metadata/ 755 0:0 0", "metadata/b 644 0:0 0"}
	if !slices.Equal(got, want) {
		t.Errorf("got entries %q, want %q", got, want)
	}
}

func TestCheckUnpackMeasuresAfterGzipAndBase64(t *testing.T) {
	// Random bytes do not compress, and base64 makes 768 KiB of them 1 MiB.
	random := func(kib int) []byte {
		data := make([]byte, kib<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return data
	}
	for name, c := range map[string]struct {
		files   map[string][]byte
		refused bool
	}{
		"just under":       {map[string][]byte{"manifests/a": random(767)}, false},
		"just over":        {map[string][]byte{"manifests/a": random(768)}, true},
		"sum of files":     {map[string][]byte{"manifests/a": random(400), "manifests/b": random(400)}, true},
		"compresses well":  {map[string][]byte{"manifests/a": make([]byte, 5<<20)}, false},
		"not in ConfigMap": {map[string][]byte{"tests/a": random(800), "metadata/annotations.yaml": random(800), "metadata/b": random(800)}, false},
		"named directory":  {map[string][]byte{"deploy/a": random(800), "metadata/annotations.yaml": []byte(naming("deploy/"))}, true},
	} {
		err := (&bundle.Bundle{Files: c.files}).CheckUnpack()
		_, advised := errors.AsType[fault.Adviser](err)
		if (err != nil) != c.refused || c.refused && (!advised || !strings.Contains(err.Error(), "1 MiB")) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFromObjectsMakesOneManifestOfEach(t *testing.T) {
	want := map[string][]byte{"manifests/object-0.json": []byte("a"), "manifests/object-1.json": []byte("b")}
	if diff := cmp.Diff(want, bundle.FromObjects([][]byte{[]byte("a"), []byte("b")}).Files); diff != "" {
		t.Error(diff)
	}
}
