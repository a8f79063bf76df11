package mirror

import (
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Opener opens a blob's bytes.
type Opener func() (io.ReadSeekCloser, error)

// HasBlob checks whether the repository has a blob now.
func (m *Mirror) HasBlob(ctx context.Context, path, digest string) (bool, error) {
	err := m.target.StatBlob(ctx, m.Repo(path), digest)
	if IsAbsent(err) {
		return false, nil
	}
	return err == nil, err
}

// PutBlob makes sure that the repository has a blob. However many repositories want it,
// it is opened at most once: the others mount it, or copy it within the mirror.
func (m *Mirror) PutBlob(ctx context.Context, path string, blob oci.Descriptor, open Opener) error {
	return m.blobs.Run(ctx, location{path, blob.Digest}, func() error {
		isNew, err := m.isLikelyNew(ctx, path, blob)
		if err != nil {
			return err
		}
		if !isNew {
			if has, err := m.isInPlace(ctx, path, blob); has || err != nil {
				return err
			}
		}
		err = m.send(ctx, path, blob, open)
		if isNew && errors.Is(err, store.ErrNotFound) {
			if has, _ := m.isInPlace(ctx, path, blob); has {
				return nil
			}
		}
		return err
	})
}

// smallBlob is the size up to which sending a blob twice costs about as much as asking for it once.
const smallBlob = 256 << 10

// isLikelyNew says that a blob is not worth asking a registry for: it is small, and its repository had no tags.
// An interrupted run can have left it there, but only for the few images that it was copying.
func (m *Mirror) isLikelyNew(ctx context.Context, path string, blob oci.Descriptor) (bool, error) {
	if _, isRemote := m.target.(store.Remote); !isRemote || blob.Size > smallBlob {
		return false, nil
	}
	tags, err := m.CachedTags(ctx, path)
	return tags != nil && len(tags) == 0, err
}

// isInPlace is HasBlob, and makes a mount hint of what it finds.
func (m *Mirror) isInPlace(ctx context.Context, path string, blob oci.Descriptor) (bool, error) {
	has, err := m.HasBlob(ctx, path, blob.Digest)
	if has {
		m.AddMountHint(blob.Digest, path)
	}
	return has, err
}

func (m *Mirror) send(ctx context.Context, path string, blob oci.Descriptor, open Opener) error {
	origin, err := m.origin(ctx, path, blob, open)
	if err != nil || origin == path {
		return err
	}
	content := m.target.Blob(ctx, m.Repo(origin), blob)
	defer content.Close()
	return m.upload(ctx, path, blob, content, m.Repo(origin).Path)
}

// origin finds a repository that has the blob, or else uploads it to path.
func (m *Mirror) origin(ctx context.Context, path string, blob oci.Descriptor, open Opener) (string, error) {
	for {
		mine := false
		origin, err := m.origins.Do(ctx, blob.Digest, func() (string, error) {
			mine = true
			if found, err := m.FindBlob(ctx, blob.Digest, path); found != "" || err != nil {
				return found, err
			}
			content, err := open()
			if err != nil {
				return "", err
			}
			defer content.Close()
			return path, m.upload(ctx, path, blob, content, "")
		})
		// Another image's failure may be that of its own repository, here or upstream.
		if err == nil || mine || ctx.Err() != nil || errors.Is(err, store.ErrUnavailable) {
			return origin, err
		}
	}
}

func (m *Mirror) upload(ctx context.Context, path string, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	select {
	case m.uploads <- struct{}{}:
		defer func() { <-m.uploads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return m.putBlob(ctx, path, blob, content, mountFrom)
}

func (m *Mirror) putBlob(ctx context.Context, path string, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	if err := m.prepareWrite(); err != nil {
		return err
	}
	return m.target.PutBlob(ctx, m.Repo(path), blob, content, mountFrom)
}

// PutBytes stores small blobs that we made. They are cheaper to send than to check for.
func (m *Mirror) PutBytes(ctx context.Context, path string, blobs ...[]byte) error {
	var group errgroup.Group
	for _, data := range blobs {
		group.Go(func() error { return m.putBytes(ctx, path, data) })
	}
	return group.Wait()
}

func (m *Mirror) putBytes(ctx context.Context, path string, data []byte) error {
	blob := oci.Describe("", data)
	return m.blobs.Run(ctx, location{path, blob.Digest}, func() error {
		if m.Recheck {
			if has, err := m.HasBlob(ctx, path, blob.Digest); has || err != nil {
				return err
			}
		}
		sent := false
		origin, err := m.origins.Do(ctx, blob.Digest, func() (string, error) {
			sent = true
			return path, m.putBlob(ctx, path, blob, bytes.NewReader(data), "")
		})
		if sent {
			return err
		}
		mountFrom := ""
		if err == nil {
			mountFrom = m.Repo(origin).Path
		}
		return m.putBlob(ctx, path, blob, bytes.NewReader(data), mountFrom)
	})
}

// PutBytesIfAbsent is for a blob that we made, and that an earlier run may have made too.
func (m *Mirror) PutBytesIfAbsent(ctx context.Context, path string, data []byte) (oci.Descriptor, error) {
	blob := oci.Describe("", data)
	isNew, err := m.isLikelyNew(ctx, path, blob)
	has := false
	if !isNew && err == nil {
		has, err = m.HasBlob(ctx, path, blob.Digest)
	}
	if has || err != nil {
		return blob, err
	}
	return blob, m.putBytes(ctx, path, data)
}

// PutImage stores a manifest that we made, with its blobs.
func (m *Mirror) PutImage(ctx context.Context, path string, manifest *oci.Manifest, blobs ...[]byte) error {
	return m.PutManifest(ctx, path, manifest, func() error { return m.PutBytes(ctx, path, blobs...) })
}

// BlobBytes reads a blob of at most limit bytes into memory.
func (m *Mirror) BlobBytes(ctx context.Context, path string, blob oci.Descriptor, limit int64) ([]byte, error) {
	return store.BlobBytes(ctx, m.target, m.Repo(path), blob, limit)
}
