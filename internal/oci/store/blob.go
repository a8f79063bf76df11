package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// RetryCorrupt runs read again, at most twice, while it returns ErrCorrupt. Each time costs the whole blob.
func RetryCorrupt(ctx context.Context, read func() error) error {
	const retries = 2
	err := read()
	for n := 0; n < retries && errors.Is(err, ErrCorrupt); n++ {
		logging.Retry(ctx, err.Error())
		err = read()
	}
	return err
}

// ReadBlob hands a blob to read, and does so again if its bytes prove to be corrupt.
func ReadBlob(ctx context.Context, from Source, repo ref.Image, blob oci.Descriptor, read func(io.Reader) error) error {
	return RetryCorrupt(ctx, func() error {
		content := from.Blob(ctx, repo, blob)
		defer content.Close()
		return read(content)
	})
}

// BlobBytes reads a blob of at most limit bytes into memory.
func BlobBytes(ctx context.Context, from Source, repo ref.Image, blob oci.Descriptor, limit int64) (data []byte, err error) {
	if blob.Size > limit {
		return nil, oci.Invalid(oci.ReportUpstream, "the blob %s has %d bytes, over the limit of %d", blob.Digest, blob.Size, limit)
	}
	err = ReadBlob(ctx, from, repo, blob, func(r io.Reader) (err error) {
		data, err = io.ReadAll(r)
		return err
	})
	return data, err
}

// Checked gives content the digest check that Source.Blob promises. origin and fix are for the error.
func Checked(content io.ReadSeekCloser, blob oci.Descriptor, origin, fix string) io.ReadSeekCloser {
	mismatch := fault.Advise(fmt.Errorf("the bytes from %s do not match their digest %s", origin, blob.Digest), fix)
	return &checked{ReadSeekCloser: content, blob: blob, hash: sha256.New(), mismatch: Classify(mismatch, ErrCorrupt)}
}

type checked struct {
	io.ReadSeekCloser
	blob     oci.Descriptor
	mismatch error

	hash           hash.Hash
	offset, hashed int64
	corrupt        bool
}

func (c *checked) Read(p []byte) (int, error) {
	if c.corrupt {
		return 0, c.mismatch
	}
	if c.offset == c.blob.Size {
		return 0, io.EOF
	}
	n, err := c.ReadSeekCloser.Read(p[:min(int64(len(p)), c.blob.Size-c.offset)])
	c.offset += int64(n)
	if unseen := c.offset - c.hashed; unseen > 0 {
		c.hash.Write(p[int64(n)-unseen : n])
		c.hashed = c.offset
	}
	// The last bytes are held back, so that a registry never receives all of a corrupt blob.
	if c.offset == c.blob.Size && ref.DigestOf(c.hash) != c.blob.Digest || c.offset < c.blob.Size && errors.Is(err, io.EOF) {
		c.corrupt = true
		return 0, c.mismatch
	}
	return n, err
}

// Seek goes back to an offset that has been read. Going back to 0 starts the check afresh.
func (c *checked) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart || offset < 0 || offset > c.hashed {
		return c.offset, errors.New("a blob can only seek back to bytes that it has read")
	}
	if offset == 0 {
		c.hash.Reset()
		c.hashed, c.corrupt = 0, false
	}
	c.offset = offset
	return c.ReadSeekCloser.Seek(offset, whence)
}
