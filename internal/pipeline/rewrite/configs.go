package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/parallel"
)

// configs writes the new catalog's files into dir, and returns their size.
func (r *run) configs(ctx context.Context, pub *model.Publication, fromOriginals []string, dir string) (int64, error) {
	var failures fault.Collector
	var size atomic.Int64
	kept := slices.DeleteFunc(slices.Clone(pub.Packages), func(pkg model.Package) bool { return len(pkg.Bundles) == 0 })
	parallel.Each(ctx, cap(r.parsers), kept, func(pkg model.Package) {
		edit := func(w io.Writer, from io.Reader) error { return r.editPackage(ctx, w, from, pkg) }
		if pkg.Held && !slices.Contains(fromOriginals, pkg.Name) { // its file is the published one
			edit = copyAll
		}
		written, err := convert(r.Workspace.PackagePath(pkg.Name), filepath.Join(dir, catalogimage.PackageFile(pkg.Name)), edit)
		size.Add(written)
		if err != nil {
			failures.Add(fault.New("", []string{pkg.Name}, err))
		}
	})
	if info, err := os.Stat(r.Workspace.OthersPath()); err == nil && (info.Size() > 0 || len(kept) == 0) { // a catalog needs some file
		if _, err := convert(r.Workspace.OthersPath(), filepath.Join(dir, catalogimage.OthersFile), copyAll); err != nil {
			return 0, err
		}
	}
	return size.Load(), failures.Err(ctx)
}

func copyAll(w io.Writer, from io.Reader) error {
	_, err := io.Copy(w, from)
	return err
}

// convert passes one of discover's files through edit, and returns the new file's size.
func convert(from, to string, edit func(io.Writer, io.Reader) error) (int64, error) {
	in, err := os.Open(from)
	if err != nil {
		return 0, fault.Advise(err, "run recatalog discover again")
	}
	defer in.Close()
	if err := atomicfile.Write(to, func(w io.Writer) error { return edit(w, in) }); err != nil {
		return 0, err
	}
	info, err := os.Stat(to)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (r *run) editPackage(ctx context.Context, w io.Writer, from io.Reader, pkg model.Package) error {
	err := catalog.Edit(w, from, func(entry *catalog.Entry) error {
		n := slices.IndexFunc(pkg.Bundles, func(b *model.Bundle) bool { return b.Name == entry.Name() })
		if n < 0 || ctx.Err() != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("the plan does not list %s", entry.Name()))
		}
		if err := r.editEntry(ctx, entry, pkg.Name, pkg.Bundles[n]); err != nil {
			return blame(pkg.Name, pkg.Bundles[n], err)
		}
		return nil
	})
	if err != nil {
		return notRewritable(err)
	}
	return nil
}

// editEntry makes a bundle's entry name the mirror, in its copies of the manifests too.
func (r *run) editEntry(ctx context.Context, entry *catalog.Entry, pkg string, b *model.Bundle) error {
	repointer, pullAs := r.repointer(pkg, b), r.Mirror.Layout.PullAs
	own := ""
	if b.Source != "" {
		own = pullAs.Join(b.Path).At(b.Digest).String() // OLM v1 refuses a tag beside the digest
		entry.SetImage(own)
	} else if !b.RewrittenInCatalog {
		objects, err := entry.Manifests()
		if err == nil {
			_, err = repointer.Rewrite(ctx, bundle.FromObjects(objects).Files, b)
		}
		if err != nil {
			return err
		}
		b.RewrittenInCatalog = true
	}
	mirrored := map[ref.Image]string{}
	var all []string
	for _, reference := range b.References {
		mirrored[reference.Source] = reference.Pinned(pullAs).String()
		all = append(all, mirrored[reference.Source])
	}
	entry.EditRelated(func(text string) (string, bool) {
		image, err := ref.Parse(text)
		if err == nil && b.IsSource(image) {
			return own, true
		}
		return mirrored[image], mirrored[image] != ""
	}, all)
	return entry.EditManifests(repointer.CatalogCopyRewriter(ctx, b))
}
