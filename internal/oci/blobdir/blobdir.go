// Package blobdir keeps blobs in a directory, each in a file named after its digest.
package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Dir is safe for concurrent use.
type Dir struct {
	dir     string
	others  []string
	used    sync.Map
	checked sync.Map // the digests that this Dir has written, or read in full
}

// New uses dir, which need not exist yet. It takes a blob that it lacks from one of the other directories.
func New(dir string, others ...string) *Dir { return &Dir{dir: dir, others: others} }

// borrow makes a hard link, so that either directory can be pruned. The blob is then checked like any other.
func (d *Dir) borrow(digest string) {
	path := d.path(digest)
	for _, other := range d.others {
		if _, err := os.Stat(path); err == nil {
			return
		}
		_ = errors.Join(os.MkdirAll(d.dir, 0o755), os.Link(filepath.Join(other, filepath.Base(path)), path)) // without it, the blob is downloaded
	}
}

func (d *Dir) path(digest string) string {
	name := filepath.Base(ref.Hex(digest))
	d.used.Store(name, true)
	return filepath.Join(d.dir, name)
}

// Has says whether the blob is there and matches its digest. A crash can leave a file of the right size with other bytes.
func (d *Dir) Has(blob oci.Descriptor) bool {
	d.borrow(blob.Digest)
	info, err := os.Stat(d.path(blob.Digest))
	return err == nil && info.Size() == blob.Size && d.check(blob.Digest) == nil
}

func (d *Dir) check(digest string) error {
	if _, checked := d.checked.Load(digest); checked {
		return nil
	}
	file, err := os.Open(d.path(digest))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	digester := oci.NewDigester()
	if _, err := io.Copy(digester, io.LimitReader(file, info.Size()+1)); err != nil { // the limit makes a small blob's buffer small
		return err
	}
	if digester.Descriptor().Digest != digest {
		return &fs.PathError{Op: "read", Path: d.path(digest), Err: errors.New("it is corrupt: its bytes do not match its digest")}
	}
	d.checked.Store(digest, true)
	return nil
}

// Write stores what write writes, and returns its digest and size.
func (d *Dir) Write(write func(io.Writer) error) (oci.Descriptor, error) {
	digester := oci.NewDigester()
	err := atomicfile.WriteIn(d.dir, func(w io.Writer) (string, error) {
		err := write(io.MultiWriter(w, digester))
		return d.path(digester.Descriptor().Digest), err
	})
	if err == nil {
		d.checked.Store(digester.Descriptor().Digest, true)
	}
	return digester.Descriptor(), err
}

// Put stores what r holds.
func (d *Dir) Put(r io.Reader) error {
	_, err := d.Write(func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
	return err
}

// Fetch downloads a blob, unless it is there.
func (d *Dir) Fetch(ctx context.Context, from store.Source, repo ref.Image, blob oci.Descriptor) error {
	if d.Has(blob) {
		return nil
	}
	return store.ReadBlob(ctx, from, repo, blob, d.Put)
}

// Open opens a blob, whose digest it has checked.
func (d *Dir) Open(digest string) (io.ReadSeekCloser, error) {
	d.borrow(digest)
	var file *os.File
	err := d.check(digest)
	if err == nil {
		file, err = os.Open(d.path(digest))
	}
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("a blob is missing from the working directory, or damaged: %w", err), "run recatalog discover again")
	}
	return file, nil
}

// Manifest reads a stored manifest.
func (d *Dir) Manifest(digest string) (*oci.Manifest, error) {
	file, err := d.Open(digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	return oci.Parse(data)
}

// Prune deletes the blobs that this Dir has not been asked about, so that a reused workspace does not grow.
func (d *Dir) Prune() error {
	entries, err := os.ReadDir(d.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if _, used := d.used.Load(entry.Name()); !used {
			err = errors.Join(err, os.Remove(filepath.Join(d.dir, entry.Name())))
		}
	}
	return err
}
