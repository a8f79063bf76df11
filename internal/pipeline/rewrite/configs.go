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
)

// configs is the directory of the new catalog's files.
type configs struct {
	dir  string
	size atomic.Int64
}

func (r *run) writePackage(to *configs, pkg string, edit func(io.Writer, io.Reader) error) error {
	defer r.parse()()
	if err := to.convert(r.Workspace.PackagePath(pkg), catalogimage.PackageFile(pkg), edit); err != nil {
		return fault.List{fault.New("", []string{pkg}, err)}
	}
	return nil
}

// writeOthers comes after the packages, since a catalog with none needs some file.
func (r *run) writeOthers(to *configs) error {
	if info, err := os.Stat(r.Workspace.OthersPath()); err == nil && (info.Size() > 0 || to.size.Load() == 0) {
		return to.convert(r.Workspace.OthersPath(), catalogimage.OthersFile, copyAll)
	}
	return nil
}

func copyAll(w io.Writer, from io.Reader) error {
	_, err := io.Copy(w, from)
	return err
}

// convert passes one of discover's files through edit.
func (c *configs) convert(from, name string, edit func(io.Writer, io.Reader) error) error {
	in, err := os.Open(from)
	if err != nil {
		return fault.Advise(err, "run recatalog discover again")
	}
	defer in.Close()
	to := filepath.Join(c.dir, name)
	if err := atomicfile.Write(to, func(w io.Writer) error { return edit(w, in) }); err != nil {
		return err
	}
	info, err := os.Stat(to)
	if err != nil {
		return err
	}
	c.size.Add(info.Size())
	return nil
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
