package publication

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/recatalog/recatalog/internal/diff"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/olm/bundle"
)

// ReadBundle reads a rebuilt bundle from the mirror.
func (s Store) ReadBundle(ctx context.Context, b *model.Bundle) (*bundle.Bundle, error) {
	manifest, err := s.Mirror.Manifest(ctx, b.Path, b.Digest)
	if err != nil {
		return nil, err
	}
	return bundle.Read(ctx, manifest, func(blob oci.Descriptor) (io.ReadCloser, error) {
		data, err := s.Mirror.BlobBytes(ctx, b.Path, blob, bundle.MaxBytes)
		return io.NopCloser(bytes.NewReader(data)), err
	})
}

// Diff compares two publications, and reads up to maxBundles of their bundles; with 0, all that it needs.
func (s Store) Diff(ctx context.Context, from, to *model.Publication, maxBundles int) (*diff.Diff, error) {
	return diff.Compare(ctx, from, to, diff.Options{MaxBundles: maxBundles, Files: func(ctx context.Context, b *model.Bundle) (map[string][]byte, error) {
		content, err := s.ReadBundle(ctx, b)
		if err != nil {
			return nil, err
		}
		return content.Files, nil
	}})
}

// reportBundles keeps a report from doubling the time of a large run.
const reportBundles = 100

// ReportDiff compares a publication with the catalog before it. It is nil if there is none, or its lock cannot be read.
func (s Store) ReportDiff(ctx context.Context, pub *model.Publication) *diff.Diff {
	if pub.Changes.Previous == "" {
		return nil
	}
	s = s.At(pub.Catalog.Destination.Tag)
	previous, err := s.read(ctx, s.LockTag(pub.Changes.Previous), pub.Changes.Previous)
	var changes *diff.Diff
	if err == nil {
		changes, err = s.Diff(ctx, previous.Publication, pub, reportBundles)
	}
	if err != nil && !mirror.IsAbsent(err) && ctx.Err() == nil { // prune takes old locks
		logging.From(ctx).Info(fmt.Sprintf("the report has no comparison with the catalog before this one: %v", err))
	}
	return changes
}
