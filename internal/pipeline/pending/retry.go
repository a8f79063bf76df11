package pending

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/trust"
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
		return artifact.Redact(read.URL), isUsableFile(ctx, upstream, read)
	case read.Blob.Digest != "":
		content := upstream.Blob(ctx, read.Image, oci.Descriptor{Digest: read.Blob.Digest, Size: read.Blob.Size})
		defer content.Close()
		limit := int64(1)
		if read.Whole {
			limit += read.Blob.Size
		}
		return "a layer of " + read.Image.Name(), canRead(content, limit)
	case read.Tags:
		_, err := upstream.Tags(ctx, read.Image)
		return "the tags of " + read.Image.Name(), err == nil
	case read.Signatures != "":
		state, err := trust.State(ctx, upstream, read.Image)
		return "a new signature of " + read.Image.String(), err == nil && state != read.Signatures
	case read.Unusable != "":
		digest, err := upstream.Resolve(ctx, read.Image)
		return "new content at " + read.Image.String(), err == nil && digest != read.Unusable
	}
	_, err := upstream.Manifest(ctx, read.Image)
	if ref.IsReservedTag(read.Image.Tag) && errors.Is(err, store.ErrNotFound) { // for an attachment, that is an answer
		err = nil
	}
	return read.Image.String(), err == nil
}

func canRead(content io.Reader, limit int64) bool {
	_, err := io.Copy(io.Discard, io.LimitReader(content, limit)) // it may be empty
	return err == nil
}

func isUsableFile(ctx context.Context, upstream store.Source, read model.Pending) bool {
	body, err := upstream.File(ctx, read.URL)
	if err != nil {
		return false
	}
	defer body.Close()
	if !read.Whole {
		return canRead(body, 1)
	}
	digester := oci.NewDigester()
	content := io.TeeReader(body, digester)
	file := artifact.Describe(read.URL, oci.Descriptor{Size: 1}) // an empty one shows below
	file.Encoding = body.Encoding
	isValid := artifact.Check(ctx, &file, content, true) == nil && artifact.Copy(io.Discard, content, true) == nil
	got := digester.Descriptor()
	return isValid && got.Size > 0 && (read.Blob.Digest == "" || read.Blob.Digest == got.Digest)
}
