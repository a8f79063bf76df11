package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/olm/original"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Import takes upstream's place: it is a publication that an export or another mirror has resolved, and a trusted key has signed.
// Options.Upstream then has its content, and is asked for nothing but digests.
type Import struct {
	*model.Publication
	Export model.Export
	Name   string // the export's directory, or the catalog

	// Repository is the other mirror's, which its paths are below. An export has none.
	Repository ref.Prefix

	// The rest is for an export.
	Since   []model.Export              // the mirror must have imported one of these
	Entries map[string]string           // by package, the digest of its entries, which are left out if it has no Originals
	Carries func(digest string) bool    // whether it has a blob; those that it has not, the mirror must have
	Check   func(context.Context) error // reads all of it, and names what is damaged
}

// IsExport says whether it is on a disk, and not in a mirror.
func (i *Import) IsExport() bool { return i.Repository == ref.Prefix{} }

// locate names a repository in Options.Upstream. An export's blobs are found under any name, so it gets the one that people know.
func (i *Import) locate(path string, upstream ref.Image) ref.Image {
	if i.IsExport() {
		return upstream
	}
	return i.Repository.Join(path)
}

// ExportAgain is the fix for an export that does not suit the mirror.
const ExportAgain = "run recatalog receipt --output json here, and export again with that file as --since"

// lacks is the error for something that neither side has.
func (i *Import) lacks(what string) error {
	if i.IsExport() {
		return fault.Advise(fmt.Errorf("the export leaves out %s, which the mirror does not have", what), ExportAgain)
	}
	return fault.Advise(fmt.Errorf("%s does not have %s", i.Name, what), "run recatalog run --refresh there, and import again")
}

// importConfig selects every package that the import has, and blocks what either side does.
func (r *resolver) importConfig() {
	c := *r.Config
	c.Packages = nil
	if r.Import.Source.Catalog == config.NoSource {
		c.Source.Catalog = config.NoSource
	}
	c.Block = config.Block{Bundles: union(c.Block.Bundles, r.Import.BlockedBundles), Images: union(c.Block.Images, r.Import.BlockedImages)}
	for _, pkg := range r.Import.Packages {
		if len(pkg.Bundles) > 0 || pkg.Held && r.isPublished(pkg.Name) {
			c.Packages = append(c.Packages, r.Config.Package(pkg.Name))
		}
	}
	r.Config, r.imported = &c, index(r.Import.Publication)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// readImport reads the imported catalog's image for its base, and each package's entries as upstream had them.
func (r *resolver) readImport(ctx context.Context) (*catalogimage.Result, error) {
	from, dir := r.Import, filepath.Join(r.Scratch, "configs")
	defer os.RemoveAll(dir)
	source, err := r.readImportedBase(ctx, dir)
	if err != nil {
		return nil, fault.List{fault.New(from.Name, nil, fmt.Errorf("reading the catalog: %w", err))}
	}
	var mu sync.Mutex
	var failures fault.Collector
	r.withoutEntries = map[string]error{}
	parallel.Each(ctx, cap(r.parsers), from.Packages, func(pkg model.Package) {
		if len(pkg.Bundles) == 0 {
			return
		}
		entries, lack, err := r.importEntries(ctx, pkg)
		if err == nil && lack == nil {
			err = atomicfile.WriteFile(filepath.Join(dir, catalogimage.PackageFile(pkg.Name)), entries)
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures.Add(fault.New(from.Name, []string{pkg.Name}, err))
		} else if lack != nil {
			r.withoutEntries[pkg.Name] = lack
		}
	})
	if err := failures.Err(ctx); err != nil {
		return nil, err
	}
	source.Digest = from.Source.Digest
	r.catalog, err = catalog.Load(ctx, os.DirFS(dir), filepath.Join(r.Scratch, "spool"))
	for _, pkg := range from.Packages {
		if err == nil && pkg.Held && r.catalog.Package(pkg.Name) != nil {
			err = r.narrow(ctx, &pkg)
		}
	}
	return source, err
}

// readImportedBase leaves in dir only the blobs of no package. The others there name the other mirror.
func (r *resolver) readImportedBase(ctx context.Context, dir string) (*catalogimage.Result, error) {
	from := r.Import
	for _, digest := range from.Catalog.BaseLayers {
		if !r.canHave(ctx, digest) {
			return nil, from.lacks("the layer " + digest)
		}
	}
	reader := catalogimage.Reader{Source: r.Upstream, Image: from.locate(from.Catalog.Path, from.Catalog.Destination).At(from.Catalog.Digest), Blobs: r.Blobs,
		IsBaseLayer: func(layer oci.Descriptor) bool {
			return slices.Contains(from.Catalog.BaseLayers, layer.Digest) && r.Stored.HasBlob(ctx, layer.Digest)
		}}
	source, err := reader.Read(ctx, dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != catalogimage.OthersFile {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return source, err
}

// canHave says whether the import or the mirror has a blob. Another mirror is taken to have all that its lock lists.
func (r *resolver) canHave(ctx context.Context, digest string) bool {
	return !r.Import.IsExport() || r.Import.Carries(digest) || r.Stored.HasBlob(ctx, digest)
}

// importEntries returns a package's entries, or else that neither side has them, or else an error on the way.
func (r *resolver) importEntries(ctx context.Context, pkg model.Package) (entries []byte, lack, err error) {
	from := r.Import
	err = store.ErrNotFound
	switch {
	case pkg.Originals != "":
		entries, err = original.ReadEntries(ctx, r.Upstream, from.locate(pkg.Bundles[0].Path, from.Catalog.Destination).At(pkg.Originals))
	case from.IsExport() && r.isPublished(pkg.Name):
		entries, err = r.Stored.ReadEntries(ctx, r.previous.packages[pkg.Name])
		if err == nil && ref.Digest(entries) != from.Entries[pkg.Name] {
			err = store.ErrNotFound
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, from.lacks("the original catalog entries of " + pkg.Name), nil
	}
	return entries, nil, err
}
