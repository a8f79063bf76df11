package rewrite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/bundle"
	"github.com/recatalog/recatalog/internal/catalog"
	"github.com/recatalog/recatalog/internal/catalogimage"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/ref"
	"github.com/recatalog/recatalog/internal/workspace"
)

// catalog rewrites the configs, and pushes the catalog's image.
func (r *run) catalog(ctx context.Context, l *lock.Lock, base catalogimage.Base) error {
	scratch, remove, err := r.Workspace.Scratch(workspace.Rewrite)
	if err != nil {
		return err
	}
	defer remove()
	files, err := r.configs(ctx, l, scratch)
	if err != nil {
		return err
	}
	var configs oci.Layer
	store := workspace.Workspace{Dir: scratch}.Blobs()
	if _, err = store.Write(func(w io.Writer) (err error) {
		configs, err = base.WriteConfigs(w, files)
		return err
	}); err != nil {
		return err
	}
	root, images := base.Build(configs)
	open := func(digest string) (io.ReadSeekCloser, error) {
		if digest == configs.Digest {
			return store.Open(digest)
		}
		return r.blobs.Open(digest)
	}
	if err := r.push(ctx, l.Catalog.Path, root, images, open); err != nil {
		return fault.List{fault.New(r.Config.Catalog().Name(), nil, err)}
	}
	l.Catalog.Digest = root.Digest
	for _, child := range root.Manifests {
		l.Catalog.Children = append(l.Catalog.Children, child.Digest)
	}
	return nil
}

func (r *run) push(ctx context.Context, path string, root *oci.Manifest, images []catalogimage.Image, open func(string) (io.ReadSeekCloser, error)) error {
	for _, image := range images {
		err := r.Mirror.Put(ctx, path, image.Manifest, func() error {
			var group errgroup.Group
			group.Go(func() error { return r.Mirror.PutBytes(ctx, path, image.Config) })
			for _, layer := range image.Manifest.Layers {
				group.Go(func() error {
					return r.Mirror.Place(ctx, path, layer, func() (io.ReadSeekCloser, error) { return open(layer.Digest) })
				})
			}
			return group.Wait()
		})
		if err != nil {
			return err
		}
	}
	return r.Mirror.PutImage(ctx, path, root)
}

// configs writes each package's file, and returns them in the lock's order.
func (r *run) configs(ctx context.Context, l *lock.Lock, scratch string) (files []catalogimage.File, err error) {
	var failures fault.Collector
	var jobs []func()
	for _, pkg := range l.Packages {
		if len(pkg.Bundles) == 0 {
			continue
		}
		file := catalogimage.File{Name: catalogimage.PackageFile(pkg.Name), From: r.Workspace.PackagePath(pkg.Name)}
		if !pkg.Held { // a held package's file is the published one
			file.From = filepath.Join(scratch, catalogimage.FolderName(pkg.Name)+".json")
			jobs = append(jobs, func() {
				if err := r.editPackage(ctx, pkg, file.From); err != nil {
					failures.Add(fault.New("", []string{pkg.Name}, err))
				}
			})
		}
		files = append(files, file)
	}
	fault.Each(ctx, cap(r.parsers), jobs, func(job func()) { job() })
	if info, err := os.Stat(r.Workspace.LoosePath()); err == nil && info.Size() > 0 {
		files = append(files, catalogimage.File{Name: catalogimage.LooseFile, From: r.Workspace.LoosePath()})
	}
	return files, failures.Err(ctx)
}

func (r *run) editPackage(ctx context.Context, pkg lock.Package, to string) error {
	in, err := os.Open(r.Workspace.PackagePath(pkg.Name))
	if err != nil {
		return fault.Advise(err, "run recatalog discover again")
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	err = catalog.Edit(buffered, in, func(entry *catalog.Entry) error {
		n := slices.IndexFunc(pkg.Bundles, func(b *lock.Bundle) bool { return b.Name == entry.Name() })
		if n < 0 || ctx.Err() != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("the plan does not list %s", entry.Name()))
		}
		return r.editEntry(entry, pkg.Name, pkg.Bundles[n])
	})
	if err != nil {
		err = unfixable(err)
	}
	return errors.Join(err, buffered.Flush(), out.Close())
}

// editEntry makes a bundle's entry name the mirror, in its copies of the manifests too.
func (r *run) editEntry(entry *catalog.Entry, pkg string, b *lock.Bundle) error {
	subject, pullAs := r.subject(pkg, b), r.Mirror.Layout.PullAs
	own := ""
	if b.Source != "" {
		own = pullAs.Join(b.Path).At(b.Digest).String() // OLM v1 refuses a tag beside the digest
		entry.SetImage(own)
	} else if !b.Settled {
		objects, err := entry.Embedded()
		if err == nil {
			_, err = subject.Rewrite(bundle.FromObjects(objects).Files, b)
		}
		if b.Settled = true; err != nil {
			return err
		}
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
	return entry.EditEmbedded(func(data []byte) ([]byte, error) { return subject.RewriteEmbedded(data, b) })
}
