package resolve

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// ReadCatalog reads the source's packages and nothing else, using scratch for its files.
func ReadCatalog(ctx context.Context, c *config.Config, upstream store.Source, scratch string) (*catalog.Catalog, error) {
	reader := catalogimage.Reader{Source: upstream, Blobs: blobdir.New(filepath.Join(scratch, "blobs")), ConfigsOnly: true}
	loaded, _, err := load(ctx, c, reader, "", scratch)
	return loaded, err
}

// load reads the source, at digest if that is known.
func load(ctx context.Context, c *config.Config, reader catalogimage.Reader, digest, scratch string) (*catalog.Catalog, *catalogimage.Result, error) {
	from, err := openSource(ctx, c, reader.Source)
	if err != nil {
		return nil, nil, err
	}
	dir, source := from.dir, &catalogimage.Result{Digest: digest, Base: catalogimage.DataOnly()}
	if from.isNone {
		dir = filepath.Join(scratch, "configs")
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, nil, err
		}
	} else if dir == "" {
		reader.Source, reader.Image = from.store, from.image
		if digest != "" {
			reader.Image = from.image.At(digest)
		}
		dir = filepath.Join(scratch, "configs")
		defer os.RemoveAll(dir)
		source, err = reader.Read(ctx, dir)
		if err != nil {
			return nil, nil, sourceFailure(c, err)
		}
	}
	loaded, err := catalog.Load(ctx, os.DirFS(dir), filepath.Join(scratch, "spool"))
	return loaded, source, sourceFailure(c, err)
}

func (r *resolver) readSource(ctx context.Context, digest string) (source *catalogimage.Result, err error) {
	if r.Import != nil {
		return r.readImport(ctx)
	}
	if err := r.verifyCatalog(ctx, digest); err != nil {
		return nil, err
	}
	reader := catalogimage.Reader{Source: r.Upstream, Blobs: r.Blobs, Platforms: r.Config.Images.Platforms}
	reader.IsBaseLayer = func(layer oci.Descriptor) bool {
		return !r.Refresh && slices.Contains(r.previous.Catalog.BaseLayers, layer.Digest) && r.Stored.HasBlob(ctx, layer.Digest)
	}
	r.catalog, source, err = load(ctx, r.Config, reader, digest, r.Scratch)
	return source, err
}

// SourceDigest is the digest of the source's image, or of its directory's files. It costs upstream one look-up at most.
func SourceDigest(ctx context.Context, c *config.Config, upstream store.Source) (string, error) {
	from, err := openSource(ctx, c, upstream)
	switch {
	case err != nil:
		return "", err
	case from.isNone:
		return ref.Digest(nil), nil
	case from.dir != "":
		return oci.DirDigest(ctx, os.DirFS(from.dir))
	case from.image.Digest != "":
		return from.image.Digest, nil
	}
	digest, err := from.store.Resolve(ctx, from.image)
	return digest, sourceFailure(c, err)
}

// catalogSource is nothing, a directory of configs, or an image in a store.
type catalogSource struct {
	isNone bool
	dir    string
	store  store.Source
	image  ref.Image
}

func openSource(ctx context.Context, c *config.Config, upstream store.Source) (catalogSource, error) {
	source, err := c.Upstream()
	if err != nil || source.Layout == "" {
		return catalogSource{isNone: source.IsNone, dir: source.Dir, store: upstream, image: source.Image}, err
	}
	image, err := layout.OpenImage(ctx, source.Layout, source.Entry)
	if fault.IsUsage(err) {
		return catalogSource{}, fmt.Errorf("source.catalog: %w", err)
	} else if err != nil {
		return catalogSource{}, sourceFailure(c, err)
	}
	// A layout needs no name. This one is a placeholder, for advice that quotes a command.
	return catalogSource{store: image, image: ref.Image{Host: "REGISTRY", Path: "IMAGE", Digest: image.Digest}}, nil
}

func sourceFailure(c *config.Config, err error) error {
	if err == nil {
		return nil
	}
	return fault.List{fault.New(c.Source.Catalog, nil, fmt.Errorf("reading the catalog: %w", err))}
}
