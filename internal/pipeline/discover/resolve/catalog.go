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
	dir, image, err := c.Upstream()
	if err != nil {
		return nil, nil, err
	}
	source := &catalogimage.Result{Digest: digest, Base: catalogimage.DataOnly()}
	if dir == "" {
		reader.Image = image
		if digest != "" {
			reader.Image = image.At(digest)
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
	reader := catalogimage.Reader{Source: r.Upstream, Blobs: r.Blobs, Platforms: r.Config.Images.Platforms}
	reader.IsBaseLayer = func(layer oci.Descriptor) bool {
		return !r.Refresh && slices.Contains(r.previous.Catalog.BaseLayers, layer.Digest) && r.Stored.HasCatalogLayer(ctx, layer.Digest)
	}
	r.catalog, source, err = load(ctx, r.Config, reader, digest, r.Scratch)
	return source, err
}

// restorePackage puts a package, as it was last published, in place of upstream's.
func (r *resolver) restorePackage(ctx context.Context, pkg string) error {
	dir := filepath.Join(r.Scratch, "published")
	if _, err := os.Stat(dir); err != nil { // the first held package unpacks it for all
		if err := r.Stored.ReadConfigs(ctx, r.Blobs, dir); err != nil {
			return fmt.Errorf("holding %s back: %w", pkg, err)
		}
	}
	file, err := os.Open(filepath.Join(dir, catalogimage.PackageFile(pkg)))
	if err != nil {
		return fmt.Errorf("holding %s back: %w", pkg, err)
	}
	defer file.Close()
	return r.catalog.Replace(ctx, pkg, file)
}

// SourceDigest is the digest of the source's image, or of its directory's files. It costs upstream one look-up.
func SourceDigest(ctx context.Context, c *config.Config, upstream store.Source) (string, error) {
	dir, image, err := c.Upstream()
	switch {
	case err != nil:
		return "", err
	case dir != "":
		return oci.DirDigest(ctx, os.DirFS(dir))
	case image.Digest != "":
		return image.Digest, nil
	}
	digest, err := upstream.Resolve(ctx, image)
	return digest, sourceFailure(c, err)
}

func sourceFailure(c *config.Config, err error) error {
	if err == nil {
		return nil
	}
	return fault.List{fault.New(c.Source.Catalog, nil, fmt.Errorf("reading the catalog: %w", err))}
}
