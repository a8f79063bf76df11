package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Blobs holds what discover has fetched, by digest, so that no later stage
// fetches it again: manifests, bundles, the catalog's layers and files.
type Blobs struct {
	dir  string
	used sync.Map
}

// Blobs is the workspace's blob store.
func (w Workspace) Blobs() *Blobs { return &Blobs{dir: w.Path(Discover, "blobs")} }

func (b *Blobs) path(digest string) string {
	name := filepath.Base(ref.Hex(digest))
	b.used.Store(name, true)
	return filepath.Join(b.dir, name)
}

// Has says whether the whole blob is there.
func (b *Blobs) Has(blob oci.Descriptor) bool {
	info, err := os.Stat(b.path(blob.Digest))
	return err == nil && info.Size() == blob.Size
}

// Write stores what write writes, and returns its digest and size.
func (b *Blobs) Write(write func(io.Writer) error) (blob oci.Descriptor, err error) {
	err = writeAtomically(b.dir, false, func(w io.Writer) (string, error) {
		hash := sha256.New()
		err := write(io.MultiWriter(w, hash, (*counter)(&blob.Size)))
		blob.Digest = "sha256:" + hex.EncodeToString(hash.Sum(nil))
		return b.path(blob.Digest), err
	})
	return blob, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// Put stores what r holds.
func (b *Blobs) Put(r io.Reader) (oci.Descriptor, error) {
	return b.Write(func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// Open opens a blob.
func (b *Blobs) Open(digest string) (io.ReadSeekCloser, error) {
	file, err := os.Open(b.path(digest))
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("the workspace lacks a blob: %w", err), "run recatalog discover again")
	}
	return file, nil
}

// Read reads a small blob, and checks its digest.
func (b *Blobs) Read(digest string) ([]byte, error) {
	file, err := b.Open(digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err == nil && ref.Digest(data) != digest {
		err = fault.Advise(fmt.Errorf("%s is damaged", b.path(digest)), "delete it, and run recatalog discover again")
	}
	return data, err
}

// Manifest reads a stored manifest.
func (b *Blobs) Manifest(digest string) (*oci.Manifest, error) {
	data, err := b.Read(digest)
	if err != nil {
		return nil, err
	}
	return oci.Parse(data)
}

// Prune deletes the blobs that nothing has asked this Blobs about, so that a workspace that is kept does not grow.
func (b *Blobs) Prune() error {
	entries, err := os.ReadDir(b.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if _, used := b.used.Load(entry.Name()); !used {
			err = errors.Join(err, os.Remove(filepath.Join(b.dir, entry.Name())))
		}
	}
	return err
}
