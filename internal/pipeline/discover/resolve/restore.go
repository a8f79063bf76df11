package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// restorePackage puts a package, as it was last published, in place of upstream's.
// If the mirror has lost too much for that, it takes the package out of the catalog.
func (r *resolver) restorePackage(ctx context.Context, name string) error {
	if r.Receipt != nil {
		return r.restoreListed(ctx, name)
	}
	pkg := r.previous.packages[name]
	lost := slices.DeleteFunc(slices.Clone(pkg.Bundles), func(b *model.Bundle) bool { return !r.Stored.IsLost(b.Image()) })
	err := store.ErrNotFound
	if len(lost) == 0 { // a bundle that is built again may get another digest than the published entry names
		err = r.restorePublished(ctx, name)
	}
	if isGone(err) {
		err = r.restoreOriginals(ctx, pkg, lost)
	}
	if isGone(err) {
		err = r.catalog.Replace(ctx, name, &bytes.Buffer{})
	}
	if err != nil {
		return fmt.Errorf("holding %s back: %w", name, err)
	}
	return nil
}

func isGone(err error) bool {
	_, isFailure := errors.AsType[fault.List](err)
	return !isFailure && (errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrNoAccess))
}

func (r *resolver) restorePublished(ctx context.Context, name string) error {
	dir := filepath.Join(r.Scratch, "published")
	if _, err := os.Stat(dir); err != nil { // the first held package unpacks it for all
		if err := r.Stored.ReadConfigs(ctx, r.Blobs, dir); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	file, err := os.Open(filepath.Join(dir, catalogimage.PackageFile(name)))
	if err != nil {
		return err
	}
	defer file.Close()
	return r.catalog.Replace(ctx, name, file)
}

// narrow leaves of a package only what was published of it. A held one's originals still have what was blocked since.
func (r *resolver) narrow(ctx context.Context, published *model.Package) error {
	var entries bytes.Buffer
	if err := r.catalog.Write(&entries, published); err != nil {
		return err
	}
	return r.catalog.Replace(ctx, published.Name, &entries)
}

// restoreOriginals takes the upstream entries that the package was published from, and resolves its lost bundles again.
func (r *resolver) restoreOriginals(ctx context.Context, pkg *model.Package, lost []*model.Bundle) error {
	entries, err := r.Stored.ReadEntries(ctx, pkg)
	if err != nil {
		return err
	}
	if err := r.catalog.Replace(ctx, pkg.Name, bytes.NewReader(entries)); err != nil {
		return err
	}
	if err := r.narrow(ctx, pkg); err != nil {
		return err
	}
	rebuilt := map[string]*resolved{}
	for _, published := range slices.DeleteFunc(lost, func(b *model.Bundle) bool {
		return r.Config.Block.HasBundle(b.Name, b.Source, b.SourceDigest) || r.hasBlocked(b) || r.verifyPublished(ctx, b) != nil
	}) {
		b := r.resolveBundle(ctx, r.catalog.Package(pkg.Name).Bundle(published.Name))
		r.addFailures(model.BundleID{Package: pkg.Name, Bundle: b.Name}, b)
		for _, p := range b.problems {
			if !p.missing {
				return fault.List{fault.New(p.what, []string{b.label}, p.err)}
			}
		}
		if !b.isComplete() {
			return store.ErrNotFound
		}
		b.Reasons, rebuilt[b.Name] = published.Reasons, b
	}
	r.fromOriginals[pkg.Name] = rebuilt
	return nil
}
