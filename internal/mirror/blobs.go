package mirror

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/transport"
)

// Source opens a blob's bytes.
type Source func() (io.ReadSeekCloser, error)

// Short is the part of a digest that is enough for a lead.
func Short(digest string) string { return ref.Hex(digest)[:12] }

// maxLeads bounds the repositories that are asked for a blob before it is downloaded.
const maxLeads = 8

// Lead notes that path may hold the blob whose Short digest is given.
func (m *Mirror) Lead(short, path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.leads[short]; len(known) < maxLeads && !slices.Contains(known, path) {
		m.leads[short] = append(known, path)
	}
}

// HasBlob asks whether the repository holds a blob now.
func (m *Mirror) HasBlob(ctx context.Context, path, digest string) (bool, error) {
	err := m.Client.StatBlob(ctx, m.Repo(path), digest)
	if IsAbsent(err) {
		return false, nil
	}
	return err == nil, err
}

// Place makes the repository hold a blob. However many repositories want it,
// the source is read at most once: the others mount it, or copy it within the mirror.
func (m *Mirror) Place(ctx context.Context, path string, blob oci.Descriptor, source Source) error {
	return m.blobs.Run(ctx, place{path, blob.Digest}, func() error {
		has, err := m.HasBlob(ctx, path, blob.Digest)
		if err != nil {
			return err
		}
		if has {
			m.Lead(Short(blob.Digest), path)
			return nil
		}
		home, err := m.home(ctx, path, blob, source)
		if err != nil || home == path {
			return err
		}
		within := m.Client.Blob(ctx, m.Repo(home), blob)
		defer within.Close()
		return m.transfer(ctx, path, blob, within, m.Repo(home).Path)
	})
}

// home finds a repository that holds the blob, or else makes path the first.
func (m *Mirror) home(ctx context.Context, path string, blob oci.Descriptor, source Source) (string, error) {
	for {
		mine := false
		home, err := m.homes.Do(ctx, blob.Digest, func() (string, error) {
			mine = true
			if lead, err := m.Find(ctx, blob.Digest, path); lead != "" || err != nil {
				return lead, err
			}
			content, err := source()
			if err != nil {
				return "", err
			}
			defer content.Close()
			return path, m.transfer(ctx, path, blob, content, "")
		})
		// Another image's failure may be that of its own repository, here or upstream.
		if err == nil || mine || ctx.Err() != nil || transport.KindOf(err) == transport.RetriesExhausted {
			return home, err
		}
	}
}

// Find follows the leads, other than skip, to a repository that holds the blob; "" if none does.
func (m *Mirror) Find(ctx context.Context, digest, skip string) (string, error) {
	m.mu.Lock()
	leads := slices.Clone(m.leads[Short(digest)])
	m.mu.Unlock()
	for _, lead := range leads {
		if lead == skip {
			continue
		}
		if has, err := m.HasBlob(ctx, lead, digest); has || ctx.Err() != nil {
			return lead, err
		}
	}
	return "", nil
}

func (m *Mirror) transfer(ctx context.Context, path string, blob oci.Descriptor, content io.ReadSeeker, from string) error {
	select {
	case m.transfers <- struct{}{}:
		defer func() { <-m.transfers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return m.Client.PutBlob(ctx, m.Repo(path), blob, content, from)
}

// PutBytes stores a small blob that we made. It is cheaper to send than to ask for.
func (m *Mirror) PutBytes(ctx context.Context, path string, data []byte) error {
	blob := oci.Describe("", data)
	return m.blobs.Run(ctx, place{path, blob.Digest}, func() error {
		if m.Recheck {
			if has, err := m.HasBlob(ctx, path, blob.Digest); has || err != nil {
				return err
			}
		}
		sent := false
		home, err := m.homes.Do(ctx, blob.Digest, func() (string, error) {
			sent = true
			return path, m.Client.PutBlob(ctx, m.Repo(path), blob, bytes.NewReader(data), "")
		})
		if sent {
			return err
		}
		from := ""
		if err == nil {
			from = m.Repo(home).Path
		}
		return m.Client.PutBlob(ctx, m.Repo(path), blob, bytes.NewReader(data), from)
	})
}

// PutImage stores a manifest that we made, with its blobs.
func (m *Mirror) PutImage(ctx context.Context, path string, manifest *oci.Manifest, blobs ...[]byte) error {
	return m.Put(ctx, path, manifest, func() error {
		var group errgroup.Group
		for _, data := range blobs {
			group.Go(func() error { return m.PutBytes(ctx, path, data) })
		}
		return group.Wait()
	})
}

// AddLeads takes the leads that a lock records.
func (m *Mirror) AddLeads(layers map[string][]string) {
	for _, path := range slices.Sorted(maps.Keys(layers)) {
		for _, short := range layers[path] {
			m.Lead(short, path)
		}
	}
}
