package catalogimage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Limits on one platform of a catalog image. The largest real ones unpack to under 2 GiB.
const (
	MaxBytes     = 8 << 30
	MaxFileBytes = 2 << 30
	MaxEntries   = 500_000
)

// Reader takes one catalog image apart.
type Reader struct {
	Source store.Source
	Image  ref.Image
	Blobs  *blobdir.Dir

	// Platforms filters an index. With ConfigsOnly, one platform is read and no Base is made.
	Platforms   []string
	ConfigsOnly bool
	// IsBaseLayer says that a layer holds neither configs nor cache and is not needed in Blobs; nil for never.
	IsBaseLayer func(oci.Descriptor) bool
}

// Result is what Read found.
type Result struct {
	Digest     string
	Base       Base
	BaseLayers []string // the layers that the Base keeps as they are
}

// platform is one image of the catalog while it is read.
type platform struct {
	Platform
	manifest *oci.Manifest
	diffIDs  []v1.Hash
	configs  string
	stale    []string // the configs' and the caches' directories
	skipped  map[string]bool
}

// Read unpacks the configs into dir.
func (r Reader) Read(ctx context.Context, dir string) (*Result, error) {
	root, err := r.Source.Manifest(ctx, r.Image)
	if err != nil {
		return nil, err
	}
	platforms, err := r.platforms(ctx, root)
	if err != nil {
		return nil, err
	}
	if err := r.fetchLayers(ctx, platforms); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	out, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	result := &Result{Digest: root.Digest, Base: Base{MediaType: root.MediaType, ConfigsDir: platforms[0].configs}}
	seen := map[string]*oci.Layer{}
	for n, p := range platforms {
		limits := oci.Limits{Bytes: MaxBytes, Entries: MaxEntries}
		budget, into := limits, out
		if n > 0 {
			into = nil // every platform has the same configs
		}
		for i, descriptor := range p.manifest.Layers {
			layer := oci.Layer{Descriptor: descriptor, DiffID: p.diffIDs[i].String()}
			kept, known := seen[layer.Digest]
			if p.skipped[layer.Digest] {
				kept = &layer
			} else if !known || into != nil {
				kept, err = r.filterLayer(ctx, p, layer, &budget, into)
				if err != nil {
					return nil, limits.Explain("the catalog", err)
				}
			}
			seen[layer.Digest] = kept
			if kept != nil {
				p.Layers = append(p.Layers, *kept)
				if kept.Digest == layer.Digest {
					result.BaseLayers = append(result.BaseLayers, layer.Digest)
				}
			}
		}
		result.Base.Platforms = append(result.Base.Platforms, p.Platform)
	}
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return nil, fault.Advise(fmt.Errorf("it holds no files under /%s, so it is not a file-based catalog", platforms[0].configs),
			"name a catalog image, which has the label "+configsLabel)
	}
	if result.Base.ConfigsDir == "." {
		result.Base = DataOnly()
	}
	slices.Sort(result.BaseLayers)
	result.BaseLayers = slices.Compact(result.BaseLayers)
	return result, nil
}

func (r Reader) platforms(ctx context.Context, root *oci.Manifest) ([]*platform, error) {
	if !root.IsIndex() {
		only, err := r.platform(ctx, root)
		return []*platform{only}, err
	}
	index, err := root.Filter(r.Platforms)
	if err != nil {
		return nil, err
	}
	children := index.Runnable()
	if len(children) == 0 || len(children) > 16 {
		return nil, oci.Invalid(oci.ReportUpstream, "its index lists %d platforms, and the limits are 1 to 16", len(children))
	}
	if r.ConfigsOnly {
		children = children[:1]
	}
	platforms := make([]*platform, len(children))
	group, ctx := errgroup.WithContext(ctx)
	for n, child := range children {
		group.Go(func() error {
			manifest, err := r.Source.Manifest(ctx, r.Image.At(child.Digest))
			if err != nil {
				return err
			}
			platforms[n], err = r.platform(ctx, manifest)
			if err == nil && child.Platform != nil {
				platforms[n].Platform.Platform = *child.Platform
			}
			return err
		})
	}
	return platforms, group.Wait()
}

func (r Reader) platform(ctx context.Context, manifest *oci.Manifest) (*platform, error) {
	if manifest.IsIndex() || len(manifest.Layers) > oci.MaxLayers {
		return nil, oci.Invalid(oci.ReportUpstream, "it has an index within its index, or more than the limit of %d layers", oci.MaxLayers)
	}
	data, err := store.BlobBytes(ctx, r.Source, r.Image, *manifest.Config, oci.MaxConfig)
	if err != nil {
		return nil, err
	}
	file, err := oci.ParseConfig(data)
	if err != nil {
		return nil, err
	}
	labels := file.Config.Labels
	if labels[configsLabel] == "" && labels[sqliteLabel] != "" {
		return nil, fault.Advise(errors.New("it is a SQLite catalog, and only file-based catalogs can be rebuilt"),
			fmt.Sprintf("migrate it with opm v1.73.0 or older (opm migrate %s DIR), and set source.catalog to DIR", r.Image.Name()+":TAG"))
	}
	if len(file.RootFS.DiffIDs) != len(manifest.Layers) {
		return nil, oci.Invalid(oci.ReportUpstream, "its config and its manifest list different layers")
	}
	p := &platform{manifest: manifest, diffIDs: file.RootFS.DiffIDs, configs: defaultConfigs, skipped: map[string]bool{}}
	if dir := labels[configsLabel]; dir != "" {
		p.configs = relative("/", dir)
	}
	p.stale = []string{p.configs, defaultCache}
	_, caches := cutCache(slices.Concat(file.Config.Entrypoint, file.Config.Cmd))
	for _, cache := range caches {
		if dir := relative(file.Config.WorkingDir, cache); dir != "." {
			p.stale = append(p.stale, dir)
		}
	}
	p.Platform = Platform{Platform: v1.Platform{OS: file.OS, Architecture: file.Architecture, Variant: file.Variant}, Config: stableConfig(file.Config, p.configs)}
	return p, nil
}

// relative is a path of the image as a layer writes it.
func relative(workingDir, name string) string {
	if !path.IsAbs(name) {
		name = path.Join("/", workingDir, name)
	}
	return path.Clean(strings.TrimPrefix(path.Clean(name), "/"))
}

func (r Reader) fetchLayers(ctx context.Context, platforms []*platform) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	wanted := map[string]oci.Descriptor{}
	for _, p := range platforms {
		var size int64
		for _, layer := range p.manifest.Layers {
			size += min(layer.Size, MaxBytes+1)
			if size > MaxBytes {
				return oci.Invalid(oci.ReportUpstream, "the catalog is over the limit of %d MiB", MaxBytes>>20)
			}
			p.skipped[layer.Digest] = r.IsBaseLayer != nil && r.IsBaseLayer(layer)
			if !p.skipped[layer.Digest] {
				wanted[layer.Digest] = layer
			}
		}
	}
	for _, layer := range wanted {
		group.Go(func() error { return r.Blobs.Fetch(ctx, r.Source, r.Image, layer) })
	}
	return group.Wait()
}

func (p *platform) isStale(header *tar.Header) bool {
	name := header.Name
	deleted, whiteout := oci.Whiteout(name)
	linked := header.Typeflag == tar.TypeLink
	return slices.ContainsFunc(p.stale, func(dir string) bool {
		return oci.Within(name, dir) || whiteout && oci.Within(deleted, dir) || linked && oci.Within(relative("/", header.Linkname), dir)
	})
}

// filterLayer unpacks a layer's configs, if into is set, and returns what the Base keeps of it:
// the layer itself, a copy without configs and cache, or nil.
func (r Reader) filterLayer(ctx context.Context, p *platform, layer oci.Layer, budget *oci.Limits, into *os.Root) (*oci.Layer, error) {
	stale, other := false, false
	configs := unpacker{root: into, dir: p.configs}
	before := *budget
	err := r.walk(ctx, layer, budget, func(header *tar.Header, content io.Reader) error {
		isStale := p.isStale(header)
		stale = stale || isStale
		other = other || !isStale && header.Typeflag != tar.TypeDir
		if into == nil {
			return nil
		}
		return configs.add(header, content)
	})
	if err == nil {
		err = configs.finish()
	}
	switch {
	case err != nil || stale && !other || r.ConfigsOnly:
		return nil, err
	case !stale:
		return &layer, nil
	}
	var filtered oci.Layer
	_, err = r.Blobs.Write(func(w io.Writer) error {
		writer := oci.NewLayerWriter(w)
		err := r.walk(ctx, layer, &before, func(header *tar.Header, content io.Reader) error {
			if p.isStale(header) {
				return nil
			}
			return writer.Copy(header, content)
		})
		if err == nil {
			filtered, err = writer.Close()
		}
		return err
	})
	return &filtered, err
}

func (r Reader) walk(ctx context.Context, layer oci.Layer, budget *oci.Limits, visit oci.Visitor) error {
	content, err := r.Blobs.Open(layer.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	return oci.Walk(ctx, content, budget, visit)
}
