package oci_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// archive makes a tar archive in which each file holds its own name.
func archive(t testing.TB, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, name := range names {
		expect.NoError(t, writer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(name))}))
		_, err := io.WriteString(writer, name)
		expect.NoError(t, err)
	}
	expect.NoError(t, writer.Close())
	return out.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, err := zip.Write(data)
	expect.NoError(t, errors.Join(err, zip.Close()))
	return out.Bytes()
}

func zstded(t testing.TB, data []byte) []byte {
	t.Helper()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	expect.NoError(t, err)
	return encoder.EncodeAll(data, nil)
}

func walk(ctx context.Context, data []byte, budget *oci.Limits) (map[string]string, error) {
	files := map[string]string{}
	err := oci.Walk(ctx, bytes.NewReader(data), budget, func(header *tar.Header, content io.Reader) error {
		data, err := io.ReadAll(content)
		files[header.Name] = string(data)
		return err
	})
	return files, err
}

func TestWalkCleansNamesAndSpendsItsBudgetInAnyCompression(t *testing.T) {
	plain := archive(t, ".", "./a", "/b//c", "..d")
	for _, data := range [][]byte{plain, gzipped(t, plain), zstded(t, plain)} {
		budget := oci.Limits{Bytes: int64(len(plain)), Entries: 4}
		files, err := walk(t.Context(), data, &budget)
		expect.NoError(t, err)
		expect.Equal(t, files, map[string]string{"a": "./a", "b/c": "/b//c", "..d": "..d"})
		expect.Equal(t, budget, oci.Limits{})
	}
}

func TestWalkRefusesBadArchives(t *testing.T) {
	badChecksum := gzipped(t, archive(t, "a"))
	badChecksum[len(badChecksum)-5] ^= 1
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"a path above the root": {archive(t, "a/../../b"), oci.ErrInvalid},
		"a path too deep":       {archive(t, strings.Repeat("d/", oci.MaxDepth)+"a"), oci.ErrInvalid},
		"not an archive":        {[]byte("<html>"), oci.ErrInvalid},
		"a bad checksum":        {badChecksum, oci.ErrInvalid},
		"too many files":        {archive(t, "a", "b", "c"), oci.ErrTooMany},
		"too much padding":      {gzipped(t, append(archive(t, "a"), make([]byte, 1<<20)...)), oci.ErrTooLarge},
	} {
		limits := oci.Limits{Bytes: 1 << 20, Entries: 2}
		_, err := walk(t.Context(), c.data, new(limits))
		if !errors.Is(err, c.want) || !errors.Is(limits.Explain("the bundle", err), oci.ErrInvalid) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestCancelledWalkDoesNotBlameTheArchive(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := walk(ctx, archive(t, "a"), &oci.Limits{Bytes: 1 << 20, Entries: 1})
	if !errors.Is(err, context.Canceled) || errors.Is(err, oci.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestLinksStayInsideTheArchive(t *testing.T) {
	for _, c := range []struct {
		kind       byte
		link, want string
	}{
		{tar.TypeSymlink, "b", "dir/b"}, {tar.TypeSymlink, "../b", "b"}, {tar.TypeSymlink, "../../b", ""}, {tar.TypeSymlink, "/b", ""},
		{tar.TypeLink, "b", "b"}, {tar.TypeLink, "/dir/b", "dir/b"}, {tar.TypeLink, "../b", ""},
	} {
		got, err := oci.LinkTarget(&tar.Header{Typeflag: c.kind, Name: "dir/a", Linkname: c.link})
		if got != c.want || errors.Is(err, oci.ErrInvalid) != (c.want == "") {
			t.Errorf("type %c to %s: got %q, %v", c.kind, c.link, got, err)
		}
	}
}

func TestWhiteout(t *testing.T) {
	for name, want := range map[string]string{"a/.wh.b": "a/b", "a/.wh..wh..opq": "a", ".wh..wh..opq": ".", "a/b.wh.c": ""} {
		if got, ok := oci.Whiteout(name); ok != (want != "") || ok && got != want {
			t.Errorf("%s: got %q, %v", name, got, ok)
		}
	}
	expect.Equal(t, []bool{oci.Within("a/b", "a"), oci.Within("a", "a"), oci.Within("a", "."), oci.Within("ab", "a")}, []bool{true, true, true, false})
}

func TestLayerIsReproducibleAndWorldReadable(t *testing.T) {
	write := func(modified time.Time) ([]byte, oci.Layer) {
		var out bytes.Buffer
		writer := oci.NewLayerWriter(&out)
		expect.NoError(t, writer.File("a/b/c", 1, strings.NewReader("c")))
		expect.NoError(t, writer.File("a/d", 1, strings.NewReader("d")))
		expect.NoError(t, writer.Copy(&tar.Header{Typeflag: tar.TypeSymlink, Name: "e", Linkname: "a/d", Mode: 0o777, ModTime: modified}, nil))
		layer, err := writer.Close()
		expect.NoError(t, err)
		return out.Bytes(), layer
	}
	data, layer := write(time.Unix(1e9, 0))
	_, later := write(time.Unix(2e9, 0))
	expect.Equal(t, later, layer)
	zip, err := gzip.NewReader(bytes.NewReader(data))
	expect.NoError(t, err)
	plain, err := io.ReadAll(zip)
	expect.NoError(t, err)
	expect.Equal(t, layer, oci.Layer{Descriptor: oci.Describe("application/vnd.oci.image.layer.v1.tar+gzip", data), DiffID: ref.Digest(plain)})
	var entries []string
	expect.NoError(t, oci.Walk(t.Context(), bytes.NewReader(data), &oci.Limits{Bytes: 1 << 20, Entries: 9}, func(header *tar.Header, _ io.Reader) error {
		entries = append(entries, fmt.Sprintf("%s %o", header.Name, header.Mode))
		return nil
	}))
	expect.Equal(t, entries, []string{"a 755", "a/b 755", "a/b/c 644", "a/d 644", "e 777"})
}

// FuzzWalk checks that no visited path escapes, and that the budget holds.
func FuzzWalk(f *testing.F) {
	plain := archive(f, "a/b", "/c")
	for _, seed := range [][]byte{plain, gzipped(f, plain), zstded(f, plain)} {
		f.Add(seed, "./d//e", uint16(8192), uint8(3))
		f.Add(seed, "d/../../e", uint16(2048), uint8(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, name string, maxBytes uint16, maxEntries uint8) {
		// Few mutations of data get past a header's checksum, so a name goes into a valid header too.
		var named bytes.Buffer
		_ = tar.NewWriter(&named).WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Format: tar.FormatGNU})
		for _, input := range [][]byte{data, named.Bytes()} {
			var read, entries int64
			err := oci.Walk(t.Context(), bytes.NewReader(input), &oci.Limits{Bytes: int64(maxBytes), Entries: int(maxEntries)}, func(header *tar.Header, content io.Reader) error {
				if name := header.Name; !filepath.IsLocal(name) || name != path.Clean(name) || name == "." || strings.Count(name, "/") >= oci.MaxDepth {
					t.Errorf("visited %q", name)
				}
				n, err := io.Copy(io.Discard, content)
				read, entries = read+n, entries+1
				if err != nil {
					return oci.ArchiveError(err)
				}
				return nil
			})
			if read > int64(maxBytes) || entries > int64(maxEntries) {
				t.Errorf("read %d bytes of %d allowed, and %d entries of %d", read, maxBytes, entries, maxEntries)
			}
			if err != nil && !errors.Is(oci.Limits{}.Explain("it", err), oci.ErrInvalid) {
				t.Errorf("an error of no class: %v", err)
			}
		}
	})
}

func TestHolesOfSparseFilesCountAgainstTheBudget(t *testing.T) {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, name := range []string{"a", "b"} {
		// The writer drops GNU's sparse records, so they get their real names afterwards.
		expect.NoError(t, writer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: 1, PAXRecords: map[string]string{
			"GNU.SPARSE.major": "0", "GNU.SPARSE.minor": "1", "GNU.SPARSE.numblocks": "1", "GNU.SPARSE.map": "0,1", "GNU.SPARSE.size": "600000"}}))
		_, err := io.WriteString(writer, name)
		expect.NoError(t, err)
	}
	expect.NoError(t, writer.Close())
	files, err := walk(t.Context(), bytes.ReplaceAll(out.Bytes(), []byte("SPARSE"), []byte("sparse")), &oci.Limits{Bytes: 1 << 20, Entries: 10})
	if !errors.Is(err, oci.ErrTooLarge) || len(files) != 1 || len(files["a"]) != 600000 {
		t.Errorf("got %d files and %v", len(files), err)
	}
}
