package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	fastgzip "github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/recatalog/recatalog/internal/fault"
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

// Walk reads a tar archive, compressed with gzip, zstd or not at all, to its very
// end. It takes what it reads from the budget, and refuses paths that lead outside.
func Walk(ctx context.Context, compressed io.Reader, budget *Limits, visit Visitor) error {
	plain, done, err := decompress(compressed)
	if err != nil {
		return ArchiveError(err)
	}
	defer done()
	bounded := &boundedReader{ctx: ctx, r: plain, budget: budget}
	for archive, afterEntry := tar.NewReader(bounded), budget.Bytes; ; {
		header, err := archive.Next()
		budget.Bytes = min(budget.Bytes, afterEntry) // a sparse file's holes count too, though they are not in the stream
		if errors.Is(err, io.EOF) {
			_, err := io.Copy(io.Discard, bounded) // a checksum comes last
			return err
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return ArchiveError(err)
		}
		budget.Entries--
		if budget.Entries < 0 {
			return ErrTooMany
		}
		if header.Size > budget.Bytes {
			return ErrTooLarge
		}
		afterEntry = budget.Bytes - header.Size
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		header.Name, err = cleanPath(header.Name)
		if err != nil {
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

// The errors of an exceeded budget; Explain adds its figures.
var (
	ErrTooLarge = errors.New("too large")
	ErrTooMany  = errors.New("too many files")
)

// Explain describes an exceeded budget by the limits that it started from.
func (l Limits) Explain(what string, err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return Invalid(ReportUpstream, "%s unpacks to more than the limit of %d MiB", what, l.Bytes>>20)
	case errors.Is(err, ErrTooMany):
		return Invalid(ReportUpstream, "%s holds more than the limit of %d files", what, l.Entries)
	}
	return err
}

// ArchiveError describes an error from reading an archive.
func ArchiveError(err error) error {
	if errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge) || errors.Is(err, context.Canceled) || fault.IsLocal(err) {
		return err
	}
	return Invalid(ReportUpstream, "the archive is corrupt: %w", err)
}

func cleanPath(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") || strings.ContainsRune(name, 0) {
		return "", Invalid(ReportUpstream, "the archive holds the path %.200q, which escapes its root", name)
	}
	name = path.Clean(strings.TrimLeft(name, "/"))
	if strings.Count(name, "/") >= MaxDepth {
		return "", Invalid(ReportUpstream, "the archive holds a path, %.80q, that is nested over the limit of %d directories", name, MaxDepth)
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

// Whiteout reads an entry that deletes from the layers below: one path, or all that is in its own directory.
func Whiteout(name string) (deleted string, ok bool) {
	dir, base := path.Split(name)
	if base == ".wh..wh..opq" {
		return path.Clean(dir), true
	}
	base, ok = strings.CutPrefix(base, ".wh.")
	return path.Join(dir, base), ok
}

// Within says whether name is dir or is below it.
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// decompressor has buffers that are larger than most bundles.
type decompressor struct {
	buffered *bufio.Reader
	gzip     fastgzip.Reader
}

var decompressors = sync.Pool{New: func() any { return &decompressor{buffered: bufio.NewReaderSize(nil, 32<<10)} }}

func decompress(compressed io.Reader) (plain io.Reader, done func(), err error) {
	reused := decompressors.Get().(*decompressor)
	buffered, done := reused.buffered, func() {
		reused.buffered.Reset(nil)
		decompressors.Put(reused)
	}
	buffered.Reset(compressed)
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return &reused.gzip, done, reused.gzip.Reset(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, nil, err
		}
		return decoder, decoder.Close, nil
	}
	return buffered, done, nil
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
	b.budget.Bytes -= int64(n)
	if b.budget.Bytes < 0 {
		return 0, ErrTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = ArchiveError(err)
	}
	return n, err
}
