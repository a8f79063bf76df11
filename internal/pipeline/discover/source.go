package discover

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// ReadCatalog reads the source's packages and nothing else, using scratch for its files.
func ReadCatalog(ctx context.Context, c *config.Config, upstream *registry.Client, scratch string) (*catalog.Catalog, error) {
	reader := catalogimage.Reader{Client: upstream, Store: workspace.Workspace{Dir: scratch}.Blobs(), ConfigsOnly: true}
	loaded, _, err := load(ctx, c, reader, "", scratch)
	return loaded, err
}

// load reads the source, at digest if that is known.
func load(ctx context.Context, c *config.Config, reader catalogimage.Reader, digest, scratch string) (*catalog.Catalog, *catalogimage.Result, error) {
	folder, image, err := c.Upstream()
	if err != nil {
		return nil, nil, err
	}
	source := &catalogimage.Result{Digest: digest, Base: catalogimage.DataOnly()}
	if folder == "" {
		if reader.Image = image; digest != "" {
			reader.Image = image.At(digest)
		}
		folder = filepath.Join(scratch, "configs")
		defer os.RemoveAll(folder)
		if source, err = reader.Read(ctx, folder); err != nil {
			return nil, nil, sourceFailure(c.Source.Catalog, err)
		}
	}
	loaded, err := catalog.Load(ctx, os.DirFS(folder), filepath.Join(scratch, "spool"))
	return loaded, source, sourceFailure(c.Source.Catalog, err)
}

func (r *run) readSource(ctx context.Context, digest, scratch string) (source *catalogimage.Result, err error) {
	reader := catalogimage.Reader{Client: r.Upstream, Store: r.blobs, Platforms: r.Config.Images.Platforms}
	reader.IsBaseLayer = func(layer oci.Descriptor) bool {
		if r.Refresh || !slices.Contains(r.past.Catalog.BaseLayers, layer.Digest) {
			return false
		}
		has, _ := r.mirror.HasBlob(ctx, r.past.Catalog.Path, layer.Digest) // on any doubt it is fetched
		return has
	}
	r.catalog, source, err = load(ctx, r.Config, reader, digest, scratch)
	return source, err
}

// published opens the configs of the catalog that the last run published.
type published struct {
	dir string // empty until they are fetched
}

// restore puts a package, as it was last published, in place of upstream's.
func (p *published) restore(ctx context.Context, r *run, pkg string) error {
	if p.dir == "" {
		dir := r.Workspace.Path(workspace.Discover, "scratch", "published")
		if err := r.Store.ReadConfigs(ctx, r.past.Publication, r.blobs, dir); err != nil {
			return fmt.Errorf("holding %s back: %w", pkg, err)
		}
		p.dir = dir
	}
	file, err := os.Open(filepath.Join(p.dir, catalogimage.PackageFile(pkg)))
	if err != nil {
		return fmt.Errorf("holding %s back: %w", pkg, err)
	}
	defer file.Close()
	return r.catalog.Replace(ctx, pkg, file)
}

// writeCatalog stores the selected part of the catalog for rewrite.
func (r *run) writeCatalog(l *model.Publication) error {
	for n, pkg := range l.Packages {
		if len(pkg.Bundles) == 0 {
			continue
		}
		err := workspace.WriteFile(r.Workspace.PackagePath(pkg.Name), func(w io.Writer) error { return r.catalog.Write(w, &l.Packages[n]) })
		if err != nil {
			return fmt.Errorf("package %s: %w", pkg.Name, err)
		}
	}
	return workspace.WriteFile(r.Workspace.OthersPath(), r.catalog.WriteOthers)
}
