package oci

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// LayerWriter writes a reproducible layer. It compresses with the standard library,
// whose output, unlike that of faster compressors, is the same on every processor.
type LayerWriter struct {
	archive                  *tar.Writer
	zip                      *gzip.Writer
	out                      *bufio.Writer
	uncompressed, compressed *Digester
	dirs                     map[string]bool
}

// A compressor's tables are over a megabyte, which is more than most bundles.
var compressors = sync.Pool{New: func() any {
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return zip
}}

// NewLayerWriter writes a layer to w.
func NewLayerWriter(w io.Writer) *LayerWriter {
	l := &LayerWriter{uncompressed: NewDigester(), compressed: NewDigester(), dirs: map[string]bool{".": true}, zip: compressors.Get().(*gzip.Writer)}
	l.out = bufio.NewWriterSize(io.MultiWriter(w, l.compressed), 32<<10)
	l.zip.Reset(l.out)
	l.archive = tar.NewWriter(io.MultiWriter(l.zip, l.uncompressed))
	return l
}

// Dir adds a directory and its parents, unless they are there.
func (l *LayerWriter) Dir(name string, mode int64) error {
	if l.dirs[name] {
		return nil
	}
	l.dirs[name] = true
	if err := l.Dir(path.Dir(name), 0o755); err != nil {
		return err
	}
	return l.Copy(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}, nil)
}

// File adds a file that everyone may read, since OLM's pods do not run as root.
func (l *LayerWriter) File(name string, size int64, content io.Reader) error {
	if err := l.Dir(path.Dir(name), 0o755); err != nil {
		return err
	}
	return l.Copy(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}, content)
}

// Copy adds another layer's entry unchanged, except for its times.
func (l *LayerWriter) Copy(from *tar.Header, content io.Reader) error {
	header := tar.Header{Typeflag: from.Typeflag, Name: from.Name, Linkname: from.Linkname, Size: from.Size, Mode: from.Mode,
		Uid: from.Uid, Gid: from.Gid, Devmajor: from.Devmajor, Devminor: from.Devminor, ModTime: time.Unix(0, 0)}
	if header.Typeflag == tar.TypeDir {
		header.Name += "/"
	}
	if err := l.archive.WriteHeader(&header); err != nil {
		return fmt.Errorf("writing %s: %w", from.Name, err)
	}
	if header.Typeflag != tar.TypeReg {
		return nil
	}
	_, err := io.Copy(l.archive, content)
	return err
}

// Close ends the layer and describes it.
func (l *LayerWriter) Close() (Layer, error) {
	err := errors.Join(l.archive.Close(), l.zip.Close(), l.out.Flush())
	compressors.Put(l.zip)
	layer := Layer{l.compressed.Descriptor(), l.uncompressed.Descriptor().Digest}
	layer.MediaType = types.OCILayer
	return layer, err
}
