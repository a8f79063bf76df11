package pending

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Available tries each read from upstream, and names those that now succeed.
func Available(ctx context.Context, upstream store.Source, requests []model.Pending) (names []string) {
	var mu sync.Mutex
	parallel.Each(ctx, 16, requests, func(request model.Pending) {
		if name, ok := try(ctx, upstream, request); ok {
			mu.Lock()
			defer mu.Unlock()
			names = append(names, name)
		}
	})
	slices.Sort(names)
	return names
}

func try(ctx context.Context, upstream store.Source, read model.Pending) (name string, ok bool) {
	switch {
	case read.Manifest != "":
		return "", false
	case read.URL != "":
		file, err := upstream.File(ctx, read.URL)
		return artifact.Redact(read.URL), err == nil && isReadable(file, read)
	case read.Blob.Digest != "":
		return "a layer of " + read.Image.Name(), isReadable(upstream.Blob(ctx, read.Image, oci.Descriptor{Digest: read.Blob.Digest, Size: read.Blob.Size}), read)
	case read.Unusable != "":
		digest, err := upstream.Resolve(ctx, read.Image)
		return "new content at " + read.Image.String(), err == nil && digest != read.Unusable
	}
	_, err := upstream.Manifest(ctx, read.Image)
	return read.Image.String(), err == nil
}

// isReadable reads no more than it takes to meet the same failure, and closes content.
func isReadable(content io.ReadCloser, read model.Pending) bool {
	defer content.Close()
	if !read.Whole {
		_, err := io.Copy(io.Discard, io.LimitReader(content, 1)) // it may be empty
		return err == nil
	}
	digester := oci.NewDigester()
	_, err := io.Copy(digester, io.LimitReader(content, max(read.Blob.Size, artifact.Limit(true).Bytes)))
	return err == nil && (read.Blob.Digest == "" || read.Blob.Digest == digester.Descriptor().Digest)
}
