package preload

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"syscall"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
)

// archiveName is the name that Karmada looks for, whatever the URL ends in.
const archiveName = "crds.tar.gz"

// writeEntry fills the directory under another name, since Karmada would take a half-filled one for complete.
func writeEntry(ctx context.Context, dir string, file model.File, blobs *blobdir.Dir) error {
	partial, old := dir+".partial", dir+".old"
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(old), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := unpack(ctx, partial, file, blobs); err != nil {
		return err
	}
	if isSame(ctx, partial, dir) { // a running operator may be reading it
		return nil
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(os.Rename(partial, dir), os.RemoveAll(old))
}

func isSame(ctx context.Context, a, b string) bool {
	want, wantErr := oci.DirDigest(ctx, os.DirFS(a))
	got, gotErr := oci.DirDigest(ctx, os.DirFS(b))
	return wantErr == nil && gotErr == nil && want == got
}

func unpack(ctx context.Context, dir string, file model.File, blobs *blobdir.Dir) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	read := func(use func(io.Reader) error) error {
		stored, err := blobs.Open(artifact.Blob(file).Digest)
		if err != nil {
			return err
		}
		defer stored.Close()
		archive, err := artifact.Decode(file, stored)
		if err != nil {
			return err
		}
		return use(archive)
	}
	limits := artifact.Limit(true)
	err = read(func(archive io.Reader) error {
		return oci.Walk(ctx, archive, new(limits), func(header *tar.Header, content io.Reader) error {
			switch header.Typeflag {
			case tar.TypeDir:
				return root.MkdirAll(header.Name, 0o755)
			case tar.TypeReg:
				return create(root, header.Name, content)
			}
			return oci.Invalid(oci.ReportUpstream, "the archive holds %.200q, which is neither a file nor a directory, and Karmada refuses that", header.Name)
		})
	})
	if err == nil {
		err = read(func(archive io.Reader) error { return create(root, archiveName, archive) })
	}
	// The directory was empty, so only the archive's own names can clash.
	for _, clash := range []error{syscall.ENOTDIR, syscall.EISDIR, syscall.EEXIST, syscall.ENAMETOOLONG} {
		if errors.Is(err, clash) {
			return oci.Invalid(oci.ReportUpstream, "the archive cannot be unpacked: %w", err)
		}
	}
	return limits.Explain("the archive", err)
}

func create(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
