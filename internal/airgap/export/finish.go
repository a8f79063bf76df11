package export

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Finish signs the list of the catalogs that were added, of which there must be one, and returns the size of its files.
func (w *Writer) Finish(ctx context.Context) (size int64, err error) {
	err = inOrder(ctx,
		func() error { return w.damage },
		w.writeIndex,
		func() error { return w.write(receipt.File, w.nextReceipts().WriteJSON) },
		w.removeUnlisted,
		w.writeList,
		func() error { return w.dir.Remove(unfinishedFile) },
		func() error { return syncDirs(w.dir.Path, w.files) })
	for _, one := range w.files {
		size += one.Size
	}
	return size, err
}

func (w *Writer) write(name string, write func(io.Writer) error) error {
	digester := oci.NewDigester()
	err := w.dir.Write(name, func(to io.Writer) error { return write(io.MultiWriter(to, digester)) })
	w.files = append(w.files, file{name, digester.Descriptor().Size, digester.Descriptor().Digest})
	return err
}

func (w *Writer) writeBytes(name string, data []byte) error {
	return w.write(name, func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	})
}

func (w *Writer) writeIndex() error {
	if err := w.layout.Flush(); err != nil {
		return err
	}
	for _, name := range []string{layout.MarkerFile, layout.IndexFile} {
		data, err := w.dir.ReadFile(name, maxContents)
		if err != nil {
			return err
		}
		w.files = append(w.files, file{name, int64(len(data)), ref.Digest(data)})
	}
	return nil
}

// nextReceipts passes on the receipt of a catalog that was not added, so that its next export still follows its last.
func (w *Writer) nextReceipts() (all receipt.List) {
	for _, catalog := range w.Catalogs {
		next := *cmp.Or(w.after[catalog.Name], catalog.Since)
		next.Name = catalog.Name
		all = append(all, &next)
	}
	return all
}

// removeUnlisted deletes an earlier export's files, and the blobs of a bundle that was dropped late or a catalog that failed.
func (w *Writer) removeUnlisted() error {
	slices.SortFunc(w.files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	w.files = slices.Compact(w.files) // catalogs share blobs
	for _, catalog := range w.Catalogs {
		if w.after[catalog.Name] != nil {
			continue
		}
		for _, name := range []string{contentsFile, imagesFile, reportHTMLFile, reportJSONFile} {
			if err := w.dir.Remove(config.FileOf(catalog.Name, name)); err != nil {
				return err
			}
		}
	}
	listed := map[string]bool{}
	for _, one := range w.files {
		for _, part := range w.dir.PartsFor(one.Name, one.Size) {
			listed[part.Name] = true
		}
	}
	return w.walk(func(name string, _ int64) bool { return listed[name] })
}

func (w *Writer) writeList() error {
	l := list{Kind: kind, Version: Version, Recatalog: w.Recatalog, PartSize: w.dir.PartSize, Catalogs: w.added, Files: w.files}
	data, err := json.MarshalIndent(l, "", " ")
	if err != nil {
		return err
	}
	signature, err := w.Sign(data)
	if err != nil {
		return err
	}
	if err := w.dir.WriteFile(signatureFile, signature); err != nil {
		return err
	}
	return w.dir.WriteFile(listFile, data)
}

// syncDirs makes the files' names last, since the disk is about to be unplugged. Not every file system can sync a directory.
func syncDirs(root string, files []file) error {
	dirs := map[string]bool{}
	for _, one := range files {
		dirs[path.Dir(one.Name)] = true
	}
	for dir := range dirs {
		opened, err := os.OpenInRoot(root, dir)
		if err != nil {
			return err
		}
		_, _ = opened.Sync(), opened.Close()
	}
	return nil
}
