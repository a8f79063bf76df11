package splitdir

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/atomicfile"
)

const partialPrefix = ".partial-"

// IsPartial says whether a file's name is that of an unfinished Write.
func IsPartial(name string) bool { return strings.HasPrefix(path.Base(name), partialPrefix) }

// Write replaces a name with what write writes, and syncs it. Its parts appear only once all are complete.
func (d Dir) Write(name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(d.Path, 0o755); err != nil {
		return atomicfile.Unwritable(err)
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return atomicfile.Unwritable(err)
	}
	defer root.Close()
	w := &writer{Dir: d, root: root, name: name}
	defer w.discard()
	buffered := bufio.NewWriterSize(w, 256<<10)
	err = write(struct{ io.Writer }{buffered}) // its ReadFrom would remember a failed read too
	// The buffer remembers a failed write, which write may have ignored, or blamed on its input.
	if flushErr := buffered.Flush(); flushErr != nil {
		return atomicfile.Unwritable(d.pathError("write", name, flushErr))
	}
	if err != nil {
		return err
	}
	if err := w.commit(); err != nil {
		return atomicfile.Unwritable(d.pathError("write", name, err))
	}
	return nil
}

// WriteFile is Write for bytes.
func (d Dir) WriteFile(name string, data []byte) error {
	return d.Write(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

type writer struct {
	Dir
	root *os.Root
	name string

	partials []string
	file     *os.File
	size     int64 // of file
}

func (w *writer) Write(p []byte) (written int, err error) {
	for len(p) > 0 {
		if w.file == nil || w.PartSize > 0 && w.size == w.PartSize {
			if err := w.nextPart(); err != nil {
				return written, err
			}
		}
		chunk := p
		if w.PartSize > 0 {
			chunk = p[:min(int64(len(p)), w.PartSize-w.size)]
		}
		n, err := w.file.Write(chunk)
		written, w.size, p = written+n, w.size+int64(n), p[n:]
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *writer) nextPart() (err error) {
	if err := errors.Join(w.closePart(), w.root.MkdirAll(path.Dir(w.name), 0o755)); err != nil {
		return err
	}
	partial := path.Join(path.Dir(w.name), partialPrefix+strings.ToLower(rand.Text()))
	w.file, err = w.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	w.partials, w.size = append(w.partials, partial), 0
	return err
}

func (w *writer) closePart() error {
	if w.file == nil {
		return nil
	}
	defer func() { w.file = nil }()
	return errors.Join(w.file.Sync(), w.file.Close())
}

func (w *writer) commit() error {
	if len(w.partials) == 0 {
		if err := w.nextPart(); err != nil {
			return err
		}
	}
	if err := w.closePart(); err != nil {
		return err
	}
	// One file replaces another in a single step, so a reader never misses it.
	if old, _ := w.Parts(w.name); len(old) > 1 || len(w.partials) > 1 {
		if err := w.Remove(w.name); err != nil {
			return err
		}
	}
	for n, partial := range w.partials {
		name := w.name
		if len(w.partials) > 1 {
			name = partName(name, n)
		}
		if err := w.root.Rename(partial, name); err != nil {
			return err
		}
	}
	w.partials = nil
	return nil
}

func (w *writer) discard() {
	if w.file != nil {
		_ = w.file.Close()
	}
	for _, partial := range w.partials {
		_ = w.root.Remove(partial)
	}
}
