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
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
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

// Catalog names the files of the selected part of upstream's catalog.
type Catalog struct {
	Package func(name string) string
	Others  string
}

// Result describes a finished export.
type Result struct {
	model.Export
	Report *report.Report
	Files  int
	Bytes  int64
}

type finisher struct {
	*Writer
	*inventory
	entries map[string]string
	files   []file
}

// Finish adds all but the images' blobs, which copy has written, and signs the list. It changes the selection's publication.
func (w *Writer) Finish(ctx context.Context, s Selection, from Catalog, c *config.Config) (*Result, error) {
	inv, err := w.inventory(s)
	if err != nil {
		return nil, err
	}
	f := &finisher{Writer: w, inventory: inv, entries: map[string]string{}}
	s.Serial = w.Since.NextSerial(s.Time)
	result := &Result{Report: report.OfExport(s.Publication, c)}
	steps := []func() error{
		w.markUnfinished,
		func() error { return errors.Join(w.dir.Remove(listFile), w.dir.Remove(signatureFile)) },
		func() error { return f.putKept(ctx) },
		func() error { return f.putEntries(ctx, from) },
		func() error { return f.putBase(ctx, from.Others) },
		func() error { return f.writeIndex(ctx) },
		func() error { return f.write(reportHTMLFile, result.Report.WriteHTML) },
		func() error { return f.write(reportJSONFile, result.Report.WriteJSON) },
		func() error { return f.writeContents(&result.Export) },
		func() error {
			return f.write(receipt.File, w.Since.After(result.Export, s.Publication, f.entries, slices.Collect(maps.Keys(inv.layers))).WriteJSON)
		},
		func() error { return f.writeList(result) },
		func() error { return w.dir.Remove(unfinishedFile) },
		func() error { return syncDirs(w.dir.Path, f.files) },
	}
	for _, step := range steps {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := step(); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// putKept writes what discover kept in the workspace, and finds any blob that copy has not written.
func (f *finisher) putKept(ctx context.Context) error {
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

func (f *finisher) putBytes(ctx context.Context, blobs ...[]byte) error {
	for _, data := range blobs {
		f.add(oci.Describe("", data))
		if err := f.layout.PutBytes(ctx, data); err != nil {
			return err
		}
	}
	return nil
}

// putEntries stores each package's entries, unless the receipt lists the same.
func (f *finisher) putEntries(ctx context.Context, from Catalog) error {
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
func (f *finisher) putBase(ctx context.Context, othersPath string) error {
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

// writeIndex lists every image in images.txt, and in index.json those that other tools can read whole.
func (f *finisher) writeIndex(ctx context.Context) error {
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
	if err := f.layout.Flush(); err != nil {
		return err
	}
	for _, name := range []string{layout.MarkerFile, layout.IndexFile} {
		data, err := f.dir.ReadFile(name, maxContents)
		if err != nil {
			return err
		}
		f.files = append(f.files, file{name, int64(len(data)), ref.Digest(data)})
	}
	return f.writeBytes(imagesFile, []byte(lines.String()))
}

func (f *finisher) index(ctx context.Context, name ref.Image) error {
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

func (f *finisher) write(name string, write func(io.Writer) error) error {
	digester := oci.NewDigester()
	err := f.dir.Write(name, func(w io.Writer) error { return write(io.MultiWriter(w, digester)) })
	f.files = append(f.files, file{name, digester.Descriptor().Size, digester.Descriptor().Digest})
	return err
}

func (f *finisher) writeBytes(name string, data []byte) error {
	return f.write(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// writeContents leaves out what came from the receipt, but for the history, which says whose upgrade paths were kept.
func (f *finisher) writeContents(id *model.Export) error {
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
	err := f.write(contentsFile, func(w io.Writer) error {
		zip := gzip.NewWriter(w)
		return errors.Join(json.NewEncoder(zip).Encode(contents{lock.Encode(pub), f.entries}), zip.Close())
	})
	*id = model.Export{ID: f.files[len(f.files)-1].Digest, Number: pub.Number, Time: pub.Time}
	return err
}

// writeList first deletes the blobs that are not listed: an earlier export's, and those of a bundle that was dropped late.
func (f *finisher) writeList(result *Result) error {
	for digest, blob := range f.carried {
		f.files = append(f.files, file{f.layout.Locate(digest), blob.Size, digest})
	}
	slices.SortFunc(f.files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	listed := map[string]bool{}
	for _, one := range f.files {
		for _, part := range f.dir.PartsFor(one.Name, one.Size) {
			listed[part.Name] = true
		}
		result.Bytes += one.Size
	}
	result.Files = len(listed)
	if err := f.walk(func(name string, _ int64) bool { return listed[name] }); err != nil {
		return err
	}
	data, err := json.MarshalIndent(list{Kind: kind, Version: Version, identity: identity(result.Export), Source: f.Source, Recatalog: f.Recatalog,
		Since: model.Convert(f.Since.Follows(), func(e model.Export) identity { return identity(e) }), PartSize: f.dir.PartSize, Files: f.files}, "", " ")
	if err != nil {
		return err
	}
	signature, err := f.Sign(data)
	if err != nil {
		return err
	}
	if err := f.dir.WriteFile(signatureFile, signature); err != nil {
		return err
	}
	return f.dir.WriteFile(listFile, data)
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
