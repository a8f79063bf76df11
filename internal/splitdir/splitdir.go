// Package splitdir reads and writes a directory's files, each in numbered parts if it is over a size.
// The directory is untrusted: no link in it is followed to the outside. It may be on FAT32 or exFAT, which have no modes.
package splitdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Dir is safe for concurrent use. Its names are relative, with slashes.
type Dir struct {
	Path     string
	PartSize int64 // the most bytes to write to one file; 0 for no limit. Reading does not need it
}

// Part is one file on disk.
type Part struct {
	Name string
	Size int64
}

func partName(name string, n int) string { return fmt.Sprintf("%s.%03d", name, n+1) }

// PartsFor lists the files that Write makes of so many bytes.
func (d Dir) PartsFor(name string, size int64) (parts []Part) {
	if d.PartSize <= 0 || size <= d.PartSize {
		return []Part{{name, size}}
	}
	for ; size > 0; size -= d.PartSize {
		parts = append(parts, Part{partName(name, len(parts)), min(size, d.PartSize)})
	}
	return parts
}

// Parts lists the files that hold a name now, or returns fs.ErrNotExist.
func (d Dir) Parts(name string) (parts []Part, err error) {
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	whole, wholeErr := d.stat(root, name)
	if !errors.Is(wholeErr, fs.ErrNotExist) {
		return []Part{whole}, wholeErr
	}
	for {
		part, err := d.stat(root, partName(name, len(parts)))
		switch {
		case err == nil:
			parts = append(parts, part)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case len(parts) == 0:
			return nil, wholeErr
		default:
			return parts, nil
		}
	}
}

// stat refuses what is not a regular file, since opening a FIFO would block.
func (d Dir) stat(root *os.Root, name string) (Part, error) {
	info, err := root.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		return Part{}, d.pathError("read", name, err)
	}
	return Part{name, info.Size()}, nil
}

// pathError names the whole path, which os.Root leaves out.
func (d Dir) pathError(op, name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: d.Join(name), Err: err}
}

// Join is a name as a path for people.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, filepath.FromSlash(name)) }

// Open reads a name's parts as one file.
func (d Dir) Open(name string) (io.ReadSeekCloser, error) {
	parts, err := d.Parts(name)
	if err != nil {
		return nil, err
	}
	return &reader{dir: d, parts: parts}, nil
}

// ErrTooLarge is ReadFile's error for a file over its limit.
var ErrTooLarge = errors.New("over the limit")

// ReadFile reads a name of at most limit bytes.
func (d Dir) ReadFile(name string, limit int64) ([]byte, error) {
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is %w of %d MiB", d.Join(name), ErrTooLarge, limit>>20)
	}
	return data, err
}

// Remove deletes a name's parts, if it has any.
func (d Dir) Remove(name string) error {
	for {
		parts, err := d.Parts(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if err := d.remove(parts); err != nil {
			return err
		}
	}
}

func (d Dir) remove(parts []Part) error {
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, part := range parts {
		if err := root.Remove(part.Name); err != nil {
			return d.pathError("remove", part.Name, err)
		}
	}
	return nil
}

// reader has one part open at a time.
type reader struct {
	dir    Dir
	parts  []Part
	offset int64

	file  *os.File
	index int   // of the part that offset is in
	start int64 // of that part
}

func (r *reader) Read(p []byte) (n int, err error) {
	for r.index < len(r.parts) && r.offset >= r.start+r.parts[r.index].Size {
		_ = r.Close() // it was only read
		r.start, r.index = r.start+r.parts[r.index].Size, r.index+1
	}
	if r.index == len(r.parts) {
		return 0, io.EOF
	}
	part := r.parts[r.index]
	if r.file == nil {
		r.file, err = os.OpenInRoot(r.dir.Path, part.Name)
		if err != nil {
			return 0, r.dir.pathError("read", part.Name, err)
		}
	}
	at := r.offset - r.start
	n, err = r.file.ReadAt(p[:min(int64(len(p)), part.Size-at)], at)
	r.offset += int64(n)
	return n, err
}

// Seek takes only io.SeekStart.
func (r *reader) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart || offset < 0 {
		return r.offset, errors.ErrUnsupported
	}
	r.offset, r.index, r.start = offset, 0, 0
	return offset, r.Close()
}

func (r *reader) Close() error {
	if r.file == nil {
		return nil
	}
	defer func() { r.file = nil }()
	return r.file.Close()
}
