package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	fastgzip "github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits bounds an archive from upstream.
type Limits struct {
	Bytes   int64 // unpacked
	Entries int
}

// MaxDepth is the most parts that a path in an archive may have.
const MaxDepth = 64

// Visitor is called for each entry of an archive. The header's Name is clean and relative.
type Visitor func(header *tar.Header, content io.Reader) error

// Walk reads a tar archive, packed with gzip, zstd or not at all, to its very
// end. It takes what it reads from the budget, and refuses paths that lead outside.
func Walk(ctx context.Context, packed io.Reader, budget *Limits, visit Visitor) error {
	plain, done, err := unpack(packed)
	if err != nil {
		return Invalid(ReportUpstream, "the archive is broken: %w", err)
	}
	defer done()
	bounded := &boundedReader{ctx: ctx, r: plain, budget: budget}
	for archive := tar.NewReader(bounded); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err := io.Copy(io.Discard, bounded) // a checksum comes last
			return err
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return Broken(err)
		}
		if budget.Entries--; budget.Entries < 0 {
			return ErrTooMany
		}
		if header.Size > budget.Bytes {
			return ErrTooLarge
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if header.Name, err = cleanPath(header.Name); err != nil {
			return err
		}
		if header.Name == "." {
			continue
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}

// The errors of a spent budget; Explain adds its figures.
var (
	ErrTooLarge = errors.New("too large")
	ErrTooMany  = errors.New("too many files")
)

// Explain words a spent budget by the limits that it started from.
func (l Limits) Explain(what string, err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return Invalid(ReportUpstream, "%s unpacks to more than the limit of %d MiB", what, l.Bytes>>20)
	case errors.Is(err, ErrTooMany):
		return Invalid(ReportUpstream, "%s holds more than the limit of %d files", what, l.Entries)
	}
	return err
}

// Broken words an error from reading an archive.
func Broken(err error) error {
	if errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge) || errors.Is(err, context.Canceled) {
		return err
	}
	return Invalid(ReportUpstream, "the archive is broken: %w", err)
}

func cleanPath(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") || strings.ContainsRune(name, 0) {
		return "", Invalid(ReportUpstream, "the archive holds the path %.200q, which escapes its root", name)
	}
	name = path.Clean(strings.TrimLeft(name, "/"))
	if strings.Count(name, "/") >= MaxDepth {
		return "", Invalid(ReportUpstream, "the archive holds a path, %.80q, that is nested beyond the limit of %d folders", name, MaxDepth)
	}
	return name, nil
}

// LinkTarget is the path within the archive that a link leads to, or an error if it leads outside.
func LinkTarget(header *tar.Header) (string, error) {
	target := path.Clean(strings.TrimLeft(header.Linkname, "/"))
	if header.Typeflag == tar.TypeSymlink {
		target = path.Join(path.Dir(header.Name), header.Linkname)
	}
	if header.Typeflag == tar.TypeSymlink && path.IsAbs(header.Linkname) || target == ".." || strings.HasPrefix(target, "../") {
		return "", Invalid(ReportUpstream, "the link %.200q escapes to %.200q", header.Name, header.Linkname)
	}
	return target, nil
}

// Whiteout reads an entry that deletes from the layers below: one path, or all that lies in its own folder.
func Whiteout(name string) (deleted string, ok bool) {
	dir, base := path.Split(name)
	if base == ".wh..wh..opq" {
		return path.Clean(dir), true
	}
	base, ok = strings.CutPrefix(base, ".wh.")
	return path.Join(dir, base), ok
}

// Within says whether name is dir or lies below it.
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

func unpack(packed io.Reader) (plain io.Reader, done func(), err error) {
	buffered := bufio.NewReaderSize(packed, 32<<10)
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		plain, err = fastgzip.NewReader(buffered)
		return plain, func() {}, err
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, nil, err
		}
		return decoder, decoder.Close, nil
	}
	return buffered, func() {}, nil
}

type boundedReader struct {
	ctx    context.Context
	r      io.Reader
	budget *Limits
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	if b.budget.Bytes -= int64(n); b.budget.Bytes < 0 {
		return 0, ErrTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = Broken(err)
	}
	return n, err
}

// LayerWriter writes a reproducible layer. It packs with the standard library,
// whose output, unlike faster packers', is the same on every processor.
type LayerWriter struct {
	archive       *tar.Writer
	zip           *gzip.Writer
	out           *bufio.Writer
	plain, packed hash.Hash
	size          counter
	folders       map[string]bool
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// A packer's tables are over a megabyte, which is more than most bundles.
var packers = sync.Pool{New: func() any {
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return zip
}}

// NewLayerWriter writes a layer to w.
func NewLayerWriter(w io.Writer) *LayerWriter {
	l := &LayerWriter{plain: sha256.New(), packed: sha256.New(), folders: map[string]bool{".": true}, zip: packers.Get().(*gzip.Writer)}
	l.out = bufio.NewWriterSize(io.MultiWriter(w, l.packed, &l.size), 32<<10)
	l.zip.Reset(l.out)
	l.archive = tar.NewWriter(io.MultiWriter(l.zip, l.plain))
	return l
}

// Folder adds a folder and its parents, unless they are there.
func (l *LayerWriter) Folder(name string, mode int64) error {
	if l.folders[name] {
		return nil
	}
	l.folders[name] = true
	if err := l.Folder(path.Dir(name), 0o755); err != nil {
		return err
	}
	return l.Copy(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}, nil)
}

// File adds a file that everyone may read, since OLM's pods do not run as root.
func (l *LayerWriter) File(name string, size int64, content io.Reader) error {
	if err := l.Folder(path.Dir(name), 0o755); err != nil {
		return err
	}
	return l.Copy(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}, content)
}

// Copy adds another layer's entry as it is, but for its times.
func (l *LayerWriter) Copy(from *tar.Header, content io.Reader) error {
	header := tar.Header{Typeflag: from.Typeflag, Name: from.Name, Linkname: from.Linkname, Size: from.Size, Mode: from.Mode,
		Uid: from.Uid, Gid: from.Gid, Devmajor: from.Devmajor, Devminor: from.Devminor, ModTime: time.Unix(0, 0)}
	if header.Typeflag == tar.TypeDir {
		header.Name += "/"
	}
	if err := l.archive.WriteHeader(&header); err != nil {
		return fmt.Errorf("packing %s: %w", from.Name, err)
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
	packers.Put(l.zip)
	sum := func(h hash.Hash) string { return "sha256:" + hex.EncodeToString(h.Sum(nil)) }
	return Layer{Descriptor{MediaType: types.OCILayer, Size: int64(l.size), Digest: sum(l.packed)}, sum(l.plain)}, err
}
