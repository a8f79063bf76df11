package rewrite

import (
	"context"
	"os"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/olm/original"
)

func (r *run) putOriginal(ctx context.Context, b *model.Bundle) error {
	packed, err := original.Pack(r.blobs, b.SourceDigest)
	if err != nil {
		return err
	}
	blob, err := r.Mirror.PutBytesIfAbsent(ctx, b.Path, packed)
	b.Original = model.Blob{Digest: blob.Digest, Size: blob.Size}
	return err
}

// putOriginals stores an artifact of a package's upstream entries and its bundles' originals.
func (r *run) putOriginals(ctx context.Context, pkg *model.Package) error {
	entries, err := r.packEntries(pkg.Name)
	if err != nil {
		return err
	}
	path := pkg.Bundles[0].Path
	manifest := originalsManifest(pkg, entries)
	has, err := r.Mirror.HasManifest(ctx, path, manifest.Digest)
	if err != nil {
		return err
	}
	for _, b := range pkg.Bundles {
		if b.Original.Digest == "" || r.built[b] || has && !r.Mirror.Recheck {
			continue
		}
		// Only a refresh can fetch a lost original again, and a manifest that lists it would be refused.
		isThere, err := r.Mirror.HasBlob(ctx, path, b.Original.Digest)
		if err != nil {
			return err
		}
		if !isThere {
			b.Original = model.Blob{}
		}
	}
	manifest = originalsManifest(pkg, entries)
	pkg.Originals = manifest.Digest
	return r.Mirror.PutImage(ctx, path, manifest, entries, []byte(oci.ArtifactConfig))
}

func (r *run) packEntries(pkg string) ([]byte, error) {
	defer r.parse()()
	file, err := os.Open(r.Workspace.PackagePath(pkg))
	if err != nil {
		return nil, fault.Advise(err, "run recatalog discover again")
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return original.PackEntries(file, info.Size())
}

func originalsManifest(pkg *model.Package, entries []byte) *oci.Manifest {
	bundles := model.Convert(pkg.Bundles, func(b *model.Bundle) oci.Descriptor {
		return oci.Descriptor{Digest: b.Original.Digest, Size: b.Original.Size}
	})
	return original.Manifest(entries, slices.DeleteFunc(bundles, func(blob oci.Descriptor) bool { return blob.Digest == "" })...)
}
