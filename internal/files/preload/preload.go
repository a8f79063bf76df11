// Package preload writes mirrored CRD tarballs as the Karmada operator's
// cache, for a cluster that would rather mount them than download them.
package preload

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Entry is one directory of the cache.
type Entry struct {
	Key string `json:"key"`
	URL string `json:"url"`
}

// Key is the directory in which Karmada keeps what it downloads from url.
func Key(url string) string { return ref.Hex(ref.Digest([]byte(strings.TrimSpace(url)))) }

// archiveName is the name that Karmada looks for, whatever the URL ends in.
const archiveName = "crds.tar.gz"

// Write fills out/cache with each published tarball, under its old URL's key and its new one's.
func Write(ctx context.Context, m *mirror.Mirror, pub *model.Publication, baseURL, out string, blobs *blobdir.Dir) ([]Entry, error) {
	inUse := map[string]model.File{} // an old URL may have had several contents
	for _, bundle := range pub.Bundles() {
		for _, d := range bundle.Downloads {
			inUse[d.URL] = d.File
		}
	}
	entries, done := []Entry{}, map[string]bool{}
	for _, file := range pub.Files {
		if !file.Tarball {
			continue
		}
		if err := blobs.Fetch(ctx, m.Source(), m.Repo(file.Image().Path), artifact.Blob(file)); err != nil {
			return entries, fmt.Errorf("%s: %w", file.ServedAt(baseURL), err)
		}
		for _, url := range []string{file.URL, file.ServedAt(baseURL)} {
			if current, used := inUse[url]; done[url] || used && current != file {
				continue
			}
			if err := writeEntry(ctx, filepath.Join(out, "cache", Key(url)), file, blobs); err != nil {
				return entries, fmt.Errorf("%s: %w", url, err)
			}
			entries = append(entries, Entry{Key(url), url})
			done[url] = true
		}
	}
	return entries, nil
}

// writeEntry fills the directory under another name, since Karmada would take a half-filled one for complete.
func writeEntry(ctx context.Context, dir string, file model.File, blobs *blobdir.Dir) error {
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	root, err := os.OpenRoot(partial)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, err := blobs.Open(artifact.Blob(file).Digest)
	if err != nil {
		return err
	}
	defer archive.Close()
	limits := artifact.Limit(true)
	budget := limits
	err = oci.Walk(ctx, archive, &budget, func(header *tar.Header, content io.Reader) error {
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(header.Name, 0o755)
		case tar.TypeReg:
			return create(root, header.Name, content)
		}
		return oci.Invalid(oci.ReportUpstream, "the archive holds %.200q, which is neither a file nor a directory, and Karmada refuses that", header.Name)
	})
	if err != nil {
		return limits.Explain("the archive", err)
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := errors.Join(create(root, archiveName, archive), os.RemoveAll(dir)); err != nil {
		return err
	}
	return os.Rename(partial, dir)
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
