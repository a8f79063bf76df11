package rewrite

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// slowStart is the size of configs at which opm, with no cache, needs about half of
// the 150 s that OLM allows, on one core. Real catalogs cost it about 0.2 s a megabyte.
const slowStart = 400 << 20

// catalog pushes the catalog's image.
func (r *run) catalog(ctx context.Context, pub *model.Publication, plan *workspace.Plan, from *configs, scratch string) (err error) {
	dir, size := from.dir, from.size.Load()
	made := &layers{store: blobdir.New(filepath.Join(scratch, "blobs"))}
	base := plan.Base
	if err := made.add(func(w io.Writer) (oci.Layer, error) { return base.WriteConfigs(w, os.DirFS(dir)) }); err != nil {
		return err
	}
	root, images := base.Build(made.list...)
	switch last := plan.Previous.Catalog; {
	case !r.Config.Destination.PrebuildCache:
		if size > slowStart {
			pub.Findings = append(pub.Findings, model.Finding{Kind: model.Warning, Next: "set destination.prebuildCache, or take fewer versions",
				Why: fmt.Sprintf("the catalog has %d MiB of configs, and opm may need longer to start on them than the 150 s that OLM allows", size>>20)})
		}
	case last.Uncached == root.Digest && !plan.Refresh: // a new cache would only change the digest
		pub.Catalog.Digest, pub.Catalog.Children, pub.Catalog.CacheDir, pub.Catalog.Uncached = last.Digest, last.Children, last.CacheDir, last.Uncached
		return nil
	default:
		pub.Catalog.CacheDir, pub.Catalog.Uncached = catalogimage.CacheDir, root.Digest
		base, err = base.WithCache()
		if err != nil {
			return err
		}
		if err := made.add(func(w io.Writer) (oci.Layer, error) {
			return catalogimage.WriteCache(ctx, w, os.DirFS(dir), filepath.Join(scratch, "cache"))
		}); err != nil {
			return err
		}
		root, images = base.Build(made.list...)
	}
	if err := r.push(ctx, pub.Catalog.Path, root, images, made.store); err != nil {
		return fault.List{fault.New(r.Config.Catalog().Name(), nil, err)}
	}
	if err := r.blobs.Put(bytes.NewReader(root.Raw)); err != nil { // publish tags it, and may not be allowed to read it back
		return err
	}
	pub.Catalog.Digest = root.Digest
	for _, child := range root.Manifests {
		pub.Catalog.Children = append(pub.Catalog.Children, child.Digest)
	}
	return nil
}

// layers are those that this stage makes.
type layers struct {
	store *blobdir.Dir
	list  []oci.Layer
}

func (l *layers) add(write func(io.Writer) (oci.Layer, error)) error {
	_, err := l.store.Write(func(w io.Writer) error {
		layer, err := write(w)
		l.list = append(l.list, layer)
		return err
	})
	return err
}

func (r *run) push(ctx context.Context, path string, root *oci.Manifest, images []catalogimage.Image, made *blobdir.Dir) error {
	for _, image := range images {
		err := r.Mirror.PutManifest(ctx, path, image.Manifest, func() error {
			var group errgroup.Group
			group.Go(func() error { return r.Mirror.PutBytes(ctx, path, image.Config) })
			for _, layer := range image.Manifest.Layers {
				store := r.blobs
				if made.Has(layer) {
					store = made
				}
				group.Go(func() error {
					return r.Mirror.PutBlob(ctx, path, layer, func() (io.ReadSeekCloser, error) { return store.Open(layer.Digest) })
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
