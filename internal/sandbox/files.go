package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Files is a tree of files: their contents by path, with slashes and none in front.
type Files map[string]string

// ReadFiles reads a whole tree, such as os.DirFS(dir).
func ReadFiles(t T, tree fs.FS) Files {
	t.Helper()
	files := Files{}
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[name] = string(data)
		return err
	}))
	return files
}

// Write puts the files below dir, and returns dir.
func (f Files) Write(t T, dir string) string {
	t.Helper()
	for name, data := range f {
		file := filepath.Join(dir, filepath.FromSlash(name))
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(data), 0o600))
	}
	return dir
}

// Tarball packs the files as a .tar.gz, each directory before its files.
func (f Files) Tarball(t T) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	check(t, f.writeTar(zipped))
	check(t, zipped.Close())
	return out.Bytes()
}

// CSV returns the text of a bundle's ClusterServiceVersion, or "" if there is none.
func (f Files) CSV() string {
	for _, name := range f.names() {
		if strings.HasPrefix(name, "manifests/") && csvKind.MatchString(f[name]) {
			return f[name]
		}
	}
	return ""
}

func (f Files) names() []string { return slices.Sorted(maps.Keys(f)) }

// writeTar makes what is in a bin directory executable, and tmp writable by all.
func (f Files) writeTar(w io.Writer) error {
	entries := maps.Clone(f)
	for name := range f {
		for n, c := range name {
			if c == '/' {
				entries[name[:n+1]] = ""
			}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range entries.names() {
		header := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(entries[name]))}
		switch {
		case name == "tmp/":
			header.Typeflag, header.Mode = tar.TypeDir, 0o1777
		case strings.HasSuffix(name, "/"):
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		case path.Base(path.Dir(name)) == "bin":
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, entries[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}
