package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/dirlock"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/splitdir"
)

// MinSplit is the smallest limit on the size of a file.
const MinSplit = 4096

// Options says what to export, and where.
type Options struct {
	Dir      string
	Split    int64     // every file is smaller than this, since FAT32 takes one byte less than 4 GiB; 0 for no limit
	Catalogs []Planned // all that the config has, whether or not this export takes them

	Recatalog string // the version
	Sign      func([]byte) ([]byte, error)
}

// Planned is a catalog that may be added.
type Planned struct {
	Name   string // empty for a config's only one, which the importing side names
	Source string
	Since  *receipt.Receipt
}

// Writer makes one export, a catalog at a time. It keeps the blobs that an interrupted one left.
type Writer struct {
	Options
	dir    splitdir.Dir
	layout *layout.Layout
	unlock func()

	added  []listedCatalog
	after  map[string]*receipt.Receipt // by the names of those
	files  []file
	damage error // why it cannot be finished
}

// CatalogWriter writes one catalog's part.
type CatalogWriter struct {
	*Writer
	Planned
	leftOut map[string]bool

	// These are as they were at its start, since later figures would count the downloads under way twice.
	space   atomicfile.Space
	present map[string]int64 // bytes, by digest
}

// Create takes the directory. An export that is there stays valid until a catalog is added.
func Create(ctx context.Context, o Options) (_ *Writer, err error) {
	w := &Writer{Options: o, dir: splitdir.Dir{Path: o.Dir, PartSize: max(0, o.Split-1)}, after: map[string]*receipt.Receipt{}}
	isFinished, err := w.checkReplaceable()
	if err != nil {
		return nil, err
	}
	w.unlock, err = dirlock.Lock(ctx, o.Dir, false)
	if err != nil {
		return nil, err
	}
	if !isFinished {
		err = w.markUnfinished()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close lets another process have the directory.
func (w *Writer) Close() {
	_ = os.Remove(w.dir.Join(dirlock.File)) // it would puzzle whoever approves the disk
	w.unlock()
}

func (w *Writer) exists(name string) bool {
	_, err := os.Lstat(w.dir.Join(name))
	return err == nil
}

// checkReplaceable refuses a directory with anything in it that Finish would delete, and that may still be needed.
func (w *Writer) checkReplaceable() (isFinished bool, err error) {
	const next = "name a new directory for --out, or delete what is there"
	if w.exists(unfinishedFile) {
		return false, nil
	}
	data, err := w.dir.ReadFile(listFile, maxList)
	if err != nil {
		for _, name := range []string{layout.MarkerFile, layout.IndexFile, path.Dir(layout.BlobsDir), layout.PartsDir} {
			if w.exists(name) {
				return false, fault.Usagef("%s is not from an export, and would be replaced; %s", w.dir.Join(name), next)
			}
		}
		return false, nil
	}
	old, err := parseList(data, w.dir.Join(listFile))
	if err != nil {
		return false, fault.Usagef("%w; %s", err, next)
	}
	for _, catalog := range old.Catalogs {
		n := slices.IndexFunc(w.Catalogs, func(p Planned) bool { return p.Name == catalog.Name && p.Source == catalog.Source })
		if n < 0 {
			return false, fault.Usagef("%s holds an export of %s; %s", w.Dir, catalog.Source, next)
		}
		if w.Catalogs[n].Since.MayAwait(catalog.decode()) {
			return false, fault.Usagef("%s holds export %s, which the mirror must import before this one; "+
				"name a new directory for --out, or once it is imported, move its %s elsewhere and delete the rest", w.Dir, catalog.decode(), receipt.File)
		}
	}
	return true, nil
}

func (w *Writer) markUnfinished() error {
	return w.dir.WriteFile(unfinishedFile, []byte("This export is not finished. Run the same recatalog export command again to resume it.\n"))
}

// Start begins with one of Options.Catalogs. It deletes what a killed export was writing, and notes what is there.
func (w *Writer) Start(catalog Planned) (_ *CatalogWriter, err error) {
	c := &CatalogWriter{Writer: w, Planned: catalog, leftOut: map[string]bool{}, present: map[string]int64{}}
	for _, digest := range catalog.Since.Blobs {
		c.leftOut[digest] = true
	}
	err = w.walk(func(name string, size int64) (keep bool) {
		hex, _, _ := strings.Cut(path.Base(name), ".")
		c.present["sha256:"+hex] += size
		return !splitdir.IsPartial(name)
	})
	if err == nil {
		c.space, err = atomicfile.SpaceIn(w.Dir)
	}
	if w.layout == nil { // it counts the files that are left
		w.layout = layout.New(w.dir)
	}
	return c, err
}

// walk visits the files that an export may have written, and deletes those that are not to be kept. Any others are the user's.
func (w *Writer) walk(keep func(name string, size int64) bool) error {
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		isOurs := oci.Within(name, layout.BlobsDir) || oci.Within(name, layout.PartsDir)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (isOurs || oci.Within(layout.BlobsDir, name) || name == "."):
			return nil
		case entry.IsDir():
			return fs.SkipDir
		case !isOurs && !splitdir.IsPartial(name):
			return nil
		}
		info, err := entry.Info()
		if err == nil && !keep(name, info.Size()) {
			err = root.Remove(name)
		}
		return err
	})
}

// Target is where copy writes. It has every blob that the receipt lists, so those are not downloaded.
func (w *CatalogWriter) Target() store.Target { return target{w.layout, w.leftOut} }

type target struct {
	*layout.Layout
	leftOut map[string]bool
}

func (t target) StatBlob(ctx context.Context, _ ref.Image, digest string) error {
	if t.leftOut[digest] || t.IsIntact(ctx, digest) {
		return nil
	}
	return store.ErrNotFound
}

// PutManifest names nothing: Finish lists the images that are complete, by upstream's names.
func (t target) PutManifest(ctx context.Context, _ ref.Image, manifest *oci.Manifest) error {
	return t.PutBytes(ctx, manifest.Raw)
}

// Manifest and Resolve keep what an earlier export left from standing in for upstream.
func (target) Manifest(context.Context, ref.Image) (*oci.Manifest, error) {
	return nil, store.ErrNotFound
}

func (target) Resolve(context.Context, ref.Image) (string, error) { return "", store.ErrNotFound }

// Explain turns the many failures of a full disk into one.
func (w *Writer) Explain(err error) error {
	for _, failure := range fault.Of(err) {
		if full, ok := errors.AsType[*fs.PathError](failure.Err); ok && fault.IsDiskFull(full) {
			return fault.Advise(fmt.Errorf("the disk is full: %w", full), "make room, and run the same command again; it keeps what it has downloaded")
		}
	}
	return err
}
