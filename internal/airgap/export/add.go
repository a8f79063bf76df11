package export

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/olm/original"
	"github.com/recatalog/recatalog/internal/report"
)

// Entries names the files of the selected part of upstream's catalog.
type Entries struct {
	Package func(name string) string
	Others  string
}

// Result describes one catalog of an export.
type Result struct {
	model.Export
	Report *report.Report
	Bytes  int64 // with what it shares with other catalogs
}

// adder adds one catalog.
type adder struct {
	*CatalogWriter
	*inventory
	entries map[string]string
}

// Add writes all but the images' blobs, which copy has written. It changes the selection's publication.
func (w *CatalogWriter) Add(ctx context.Context, s Selection, from Entries, c *config.Config) (*Result, error) {
	inv, err := w.inventory(s)
	if err != nil {
		return nil, err
	}
	f, before := &adder{w, inv, map[string]string{}}, len(w.files)
	s.Serial = w.Since.NextSerial(s.Time)
	result := &Result{Report: report.OfExport(s.Publication, c)}
	err = inOrder(ctx,
		w.markUnfinished,
		func() error { return errors.Join(w.dir.Remove(listFile), w.dir.Remove(signatureFile)) },
		func() error { return f.putKept(ctx) },
		func() error { return f.putEntries(ctx, from) },
		func() error { return f.putBase(ctx, from.Others) },
		func() error { return f.listImages(ctx) },
		func() error { return w.write(config.FileOf(w.Name, reportHTMLFile), result.Report.WriteHTML) },
		func() error { return w.write(config.FileOf(w.Name, reportJSONFile), result.Report.WriteJSON) },
		func() error { return f.writeContents(&result.Export) })
	if err != nil {
		w.damage = err // index.json may name its images by now
		return nil, err
	}
	for digest, blob := range f.carried {
		w.files = append(w.files, file{w.layout.Locate(digest), blob.Size, digest})
	}
	for _, one := range w.files[before:] {
		result.Bytes += one.Size
	}
	w.added = append(w.added, listedCatalog{w.Name, identity(result.Export), model.Convert(w.Since.Follows(), func(e model.Export) identity { return identity(e) }), w.Source})
	w.after[w.Name] = w.Since.After(result.Export, s.Publication, f.entries, slices.Collect(maps.Keys(inv.layers)))
	return result, nil
}

func inOrder(ctx context.Context, steps ...func() error) error {
	for _, step := range steps {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// putKept writes what discover kept in the workspace, and finds any blob that copy has not written.
func (f *adder) putKept(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(16) // they are small, and each waits for the disk to sync
	for _, blob := range f.carried {
		group.Go(func() error {
			if f.layout.IsIntact(ctx, blob.Digest) {
				return nil
			}
			content, err := f.Blobs.Open(blob.Digest)
			if err != nil {
				return err
			}
			return errors.Join(f.layout.PutBlob(ctx, ref.Image{}, blob, content, ""), content.Close())
		})
	}
	return group.Wait()
}

func (f *adder) putBytes(ctx context.Context, blobs ...[]byte) error {
	for _, data := range blobs {
		f.add(oci.Describe("", data))
		if err := f.layout.PutBytes(ctx, data); err != nil {
			return err
		}
	}
	return nil
}

// putEntries stores each package's entries, unless the receipt lists the same.
func (f *adder) putEntries(ctx context.Context, from Entries) error {
	for n, pkg := range f.Packages {
		if len(pkg.Bundles) == 0 || pkg.Held {
			continue
		}
		entries, err := os.ReadFile(from.Package(pkg.Name))
		if err != nil {
			return err
		}
		f.entries[pkg.Name] = ref.Digest(entries)
		if f.entries[pkg.Name] == f.Since.Package(pkg.Name).Entries {
			continue
		}
		packed, err := original.PackEntries(bytes.NewReader(entries), int64(len(entries)))
		if err != nil {
			return err
		}
		manifest := original.Manifest(packed)
		f.Packages[n].Originals = manifest.Digest
		if err := f.putBytes(ctx, packed, []byte(oci.ArtifactConfig), manifest.Raw); err != nil {
			return err
		}
	}
	return nil
}

// putBase stores the catalog's image with no package in it, so that import reads it as it reads another mirror's.
func (f *adder) putBase(ctx context.Context, othersPath string) error {
	others, err := os.ReadFile(othersPath)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	writer := oci.NewLayerWriter(&packed)
	if err := writer.File(f.Base.ConfigsDir+"/"+catalogimage.OthersFile, int64(len(others)), bytes.NewReader(others)); err != nil {
		return err
	}
	layer, err := writer.Close()
	if err != nil {
		return err
	}
	root, images := f.Base.Build(layer)
	blobs := [][]byte{packed.Bytes(), root.Raw}
	f.Catalog.Digest, f.Catalog.BaseLayers = root.Digest, nil
	for _, image := range images {
		blobs = append(blobs, image.Config, image.Manifest.Raw)
		for _, kept := range image.Manifest.Layers[:len(image.Manifest.Layers)-1] {
			f.Catalog.BaseLayers = append(f.Catalog.BaseLayers, kept.Digest)
		}
	}
	return f.putBytes(ctx, blobs...)
}

// listImages lists every image in images.txt, and in index.json those that other tools can read whole.
func (f *adder) listImages(ctx context.Context) error {
	images := map[ref.Image]bool{}
	for r := range f.References() {
		name := r.Upstream.Tagged(r.Tag)
		name.Digest = r.Digest
		images[name] = true
	}
	for _, b := range f.Bundles() {
		if name, err := ref.Parse(b.Source); err == nil && b.SourceDigest != "" {
			name.Digest = b.SourceDigest
			images[name] = true
		}
	}
	var lines strings.Builder
	for _, name := range slices.SortedFunc(maps.Keys(images), func(a, b ref.Image) int { return strings.Compare(a.String(), b.String()) }) {
		fmt.Fprintln(&lines, name)
		if err := f.index(ctx, name); err != nil {
			return err
		}
	}
	return f.writeBytes(config.FileOf(f.Name, imagesFile), []byte(lines.String()))
}

func (f *adder) index(ctx context.Context, name ref.Image) error {
	var root *oci.Manifest
	isWhole := true
	err := eachManifest(f.Blobs, name.Digest, func(manifest *oci.Manifest) {
		root = cmp.Or(root, manifest)
		for _, blob := range append(manifest.Blobs(), manifest.Descriptor()) {
			_, isCarried := f.carried[blob.Digest]
			isWhole = isWhole && isCarried && oci.Within(f.layout.Locate(blob.Digest), layout.BlobsDir)
		}
	})
	if err != nil || !isWhole {
		return err
	}
	if name.Tag != "" {
		name.Digest = ""
	}
	return f.layout.PutManifest(ctx, name, root)
}

// writeContents leaves out what came from the receipt, but for the history, which says whose upgrade paths were kept.
func (f *adder) writeContents(id *model.Export) error {
	pub := f.Clone()
	pub.Pending, pub.Tags, pub.MountHints = nil, nil, nil
	for n := range pub.Packages {
		pkg := &pub.Packages[n]
		if pkg.Held {
			pkg.Bundles, pkg.Channels = nil, nil
		}
		for _, b := range pkg.Bundles {
			if b.LeftOut {
				pkg.Findings, b.Findings, b.Unmirrored = append(pkg.Findings, b.Findings...), nil, nil
			}
		}
	}
	err := f.write(config.FileOf(f.Name, contentsFile), func(w io.Writer) error {
		zip := gzip.NewWriter(w)
		return errors.Join(json.NewEncoder(zip).Encode(contents{lock.Encode(pub), f.entries}), zip.Close())
	})
	*id = model.Export{ID: f.files[len(f.files)-1].Digest, Number: pub.Number, Time: pub.Time}
	return err
}
