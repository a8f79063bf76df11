package resolve

import (
	"context"
	"errors"
	"slices"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// errLacking means that neither the import nor the mirror has something.
var errLacking = errors.New("not imported")

// importImage finds the image of a reference that was resolved elsewhere: in the last publication, or else in the import.
func (r *resolver) importImage(ctx context.Context, given model.Reference) (*Image, error) {
	return r.images.Do(ctx, given.Upstream.At(given.Digest), func() (*Image, error) {
		upstream := given.Upstream.At(given.Upstream.Digest)
		published, isPublished := r.previous.find(upstream, given.Digest)
		isPublished = isPublished && !published.IsCached() && !r.isLost(published)
		if isPublished && !r.Refresh && r.Stored.IsInPlace(published) {
			return r.previous.image(published), nil
		}
		imported, isImported := r.imported.find(upstream, given.Digest)
		source, from, known := r.Upstream, r.Import.locate(imported.Path, upstream).At(given.Digest), r.imported.image(imported)
		if !isImported && isPublished {
			source, from = r.Stored.Locate(published)
			known = r.previous.image(published)
		} else if !isImported {
			return nil, r.lacking("this image")
		}
		image, err := r.readImported(ctx, source, from, isImported)
		if err != nil {
			return nil, err
		}
		image.Platforms, image.Upstream, image.From, image.FromStored = known.Platforms, upstream, from, !isImported
		return image, nil
	})
}

func (r *resolver) lacking(what string) error {
	return store.Classify(r.Import.lacks(what), errLacking)
}

// readImported stores an image's manifests for copy. It looks for the layers that an export leaves out now, before anything is written.
func (r *resolver) readImported(ctx context.Context, source store.Source, from ref.Image, isImported bool) (*Image, error) {
	fetch := func(ctx context.Context, wanted oci.Descriptor) (*oci.Manifest, error) {
		manifest, err := source.Manifest(ctx, from.At(wanted.Digest))
		if errors.Is(err, store.ErrNotFound) {
			return nil, r.lacking("its manifest " + wanted.Digest)
		} else if err != nil {
			return nil, err
		}
		for _, blob := range manifest.Blobs() {
			if isImported && !r.canHave(ctx, blob.Digest) {
				return nil, r.lacking("its layer " + blob.Digest)
			}
		}
		return manifest, nil
	}
	root, err := fetch(ctx, oci.Descriptor{Digest: from.Digest})
	if err != nil {
		return nil, err
	}
	return readTree(ctx, root, fetch, r.Blobs)
}

// importFile puts a file's bytes where copy finds them, unless the mirror has them.
func (r *resolver) importFile(ctx context.Context, file model.File) error {
	_, err := r.downloads.Do(ctx, fileRequest{url: file.SHA256}, func() (model.File, error) {
		blob := artifact.Blob(file)
		isIt := func(other model.File) bool { return other.SHA256 == file.SHA256 }
		switch {
		case r.Stored.HasBlob(ctx, blob.Digest):
			return file, nil
		case !slices.ContainsFunc(r.Import.Files, isIt) || !r.canHave(ctx, blob.Digest):
			return file, r.lacking("this file")
		}
		return file, r.Blobs.Fetch(ctx, r.Upstream, r.Import.locate(ref.FilesPath, r.Import.Catalog.Destination), blob)
	})
	return r.abortIfLocal(err)
}

// unusedOfExport returns what an export carries for the kept bundles and this side's settings do without.
// It is imported all the same, since the export's receipt says that the mirror has it.
func (r *resolver) unusedOfExport(ctx context.Context, packages []model.Package) (images []*Image, files []model.File) {
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			record := r.imported.bundles[model.BundleID{Package: pkg.Name, Bundle: b.Name}]
			if record == nil || pkg.Held {
				continue
			}
			for _, given := range record.References {
				if image, err := r.importImage(ctx, given); err == nil && r.failureOf(image) == nil && !r.isBlocked(given, image) {
					images = append(images, image)
				}
			}
			for _, d := range record.Downloads {
				if r.importFile(ctx, d.File) == nil {
					files = append(files, r.asStored(d.File))
				}
			}
		}
	}
	return images, files
}
