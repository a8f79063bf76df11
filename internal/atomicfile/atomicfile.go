// Package atomicfile writes files that appear complete or not at all.
package atomicfile

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/recatalog/recatalog/internal/fault"
)

// Write replaces the file at path with what write writes, and syncs it. It creates the directory.
func Write(path string, write func(io.Writer) error) error {
	return create(filepath.Dir(path), true, func(w io.Writer) (string, error) { return path, write(w) })
}

// WriteFile is Write for bytes.
func WriteFile(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteIn is for a file in dir whose path follows from its content. It does not sync, which would slow down every blob.
func WriteIn(dir string, write func(io.Writer) (path string, err error)) error {
	return create(dir, false, write)
}

// Unwritable adds the fix to an error from writing to the local disk.
func Unwritable(err error) error {
	return fault.Advise(err, "check that the directory is writable and that the disk has free space")
}

// Space is what a directory's file system has left.
type Space struct{ Free, Block int64 }

func create(dir string, sync bool, write func(io.Writer) (path string, err error)) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Unwritable(err)
	}
	file, err := os.CreateTemp(dir, ".partial-*")
	if err != nil {
		return Unwritable(err)
	}
	defer func() {
		if err != nil {
			_ = os.Remove(file.Name())
		}
	}()
	defer file.Close()
	buffered := bufio.NewWriter(file)
	path, err := write(struct{ io.Writer }{buffered}) // its ReadFrom would remember a failed read too
	// The buffer remembers a failed write, which write may have ignored, or blamed on its input.
	if flushErr := buffered.Flush(); flushErr != nil {
		return Unwritable(flushErr)
	}
	if err != nil {
		return err
	}
	err = file.Chmod(0o644)
	if err == nil && sync {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return Unwritable(err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Unwritable(err)
	}
	return nil
}
