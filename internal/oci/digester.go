package oci

import (
	"crypto/sha256"
	"hash"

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
