package oci

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Digester is a writer that computes the digest and the size of what is written to it.
type Digester struct {
	hash hash.Hash
	size int64
}

// NewDigester makes a Digester.
func NewDigester() *Digester { return &Digester{hash: sha256.New()} }

func (d *Digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

// Descriptor describes what has been written. It has no media type.
func (d *Digester) Descriptor() Descriptor {
	return Descriptor{Size: d.size, Digest: ref.DigestOf(d.hash)}
}

// DirDigest covers the names and the bytes of a directory's files.
func DirDigest(ctx context.Context, dir fs.FS) (string, error) {
	sum := sha256.New()
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		// The catalog's reader names a dangling link, if it matters.
		if info, _ := fs.Stat(dir, name); info == nil || !info.Mode().IsRegular() {
			return nil
		}
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		content := sha256.New()
		_, err = io.Copy(content, file)
		fmt.Fprintf(sum, "%q %s\n", name, hex.EncodeToString(content.Sum(nil)))
		return err
	})
	return ref.Digest(sum.Sum(nil)), err
}
