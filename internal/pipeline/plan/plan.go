// Package forecast says what carrying out a plan would take, and writes nothing.
package plan

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/transport"
)

// Forecast is what a run would do.
type Forecast struct {
	Changed      bool             `json:"changed"`
	Added        []model.BundleID `json:"added"`
	Rebuilt      []model.BundleID `json:"rebuilt"`
	Dropped      []model.BundleID `json:"dropped"`
	Held         []string         `json:"held"`
	Images       int              `json:"images"` // that the last publication lacks
	Files        int              `json:"files"`
	Bytes        int64            `json:"bytes"`        // of the distinct blobs that the mirror lacks
	Repositories []string         `json:"repositories"` // to create
	Hosts        []string         `json:"hosts"`        // that the proxy must allow
}

// Maker holds what a forecast asks.
type Maker struct {
	Config    *config.Config
	Transport *transport.Client
	Upstream  *registry.Client
	Mirror    *mirror.Mirror
	Blobs     *workspace.Blobs
}

// Make returns a forecast even with an error, such as a host that the proxy refuses.
func (m Maker) Make(ctx context.Context, plan *workspace.Plan) (*Forecast, error) {
	changes := plan.Changes(plan.Lock)
	f := &Forecast{Changed: plan.Changed, Images: len(plan.Copies), Files: len(plan.Files), Held: []string{},
		Added: append([]model.BundleID{}, changes.Added...), Rebuilt: append([]model.BundleID{}, changes.Rebuilt...), Dropped: append([]model.BundleID{}, changes.Dropped...)}
	for _, pkg := range plan.Lock.Packages {
		if pkg.Held {
			f.Held = append(f.Held, pkg.Name)
		}
	}
	var failures fault.Collector
	var err error
	if f.Bytes, err = m.bytes(ctx, plan); err != nil {
		failures.Add(fault.Of(err)...)
	}
	if f.Repositories, err = Repositories(ctx, m.Mirror, plan.Lock); err != nil {
		failures.Add(fault.Of(err)...)
	}
	f.Hosts = m.hosts(ctx, plan, &failures)
	return f, failures.Err(ctx)
}

// Repositories lists those that a lock needs and the mirror lacks.
func Repositories(ctx context.Context, m *mirror.Mirror, l *model.Publication) ([]string, error) {
	paths := map[string]bool{l.Catalog.Path: true}
	for _, image := range l.Contents() {
		paths[image.Path] = true
	}
	for _, bundle := range l.Bundles() {
		if bundle.Source != "" {
			paths[bundle.Path] = true
		}
	}
	var mu sync.Mutex
	var failures fault.Collector
	lacking := []string{}
	parallel.Each(ctx, 16, slices.Collect(maps.Keys(paths)), func(path string) {
		if _, err := m.Client.Tags(ctx, m.Repo(path)); mirror.IsAbsent(err) {
			mu.Lock()
			defer mu.Unlock()
			lacking = append(lacking, m.Repo(path).Name())
		} else if err != nil && transport.KindOf(err) != transport.Refused { // that one lists no tags at all
			failures.Add(fault.New(m.Repo(path).Name(), nil, err))
		}
	})
	slices.Sort(lacking)
	return lacking, failures.Err(ctx)
}

func (m Maker) bytes(ctx context.Context, plan *workspace.Plan) (total int64, err error) {
	m.Mirror.AddLeads(plan.Lock.Layers)
	sizes := map[string]int64{}
	add := func(path string, blob oci.Descriptor) {
		sizes[blob.Digest] = blob.Size
		m.Mirror.Lead(mirror.Short(blob.Digest), path)
	}
	for _, t := range plan.Copies {
		for _, digest := range t.Digests() {
			manifest, err := m.Blobs.Manifest(digest)
			if err != nil {
				return 0, err
			}
			for _, blob := range manifest.Blobs() {
				add(t.Path, blob)
			}
		}
	}
	for _, file := range plan.Files {
		add(file.Image().Path, oci.Descriptor{Digest: "sha256:" + file.SHA256, Size: file.Size})
	}
	var mu sync.Mutex
	parallel.Each(ctx, m.Config.Network.Concurrency, slices.Collect(maps.Keys(sizes)), func(digest string) {
		if home, _ := m.Mirror.Find(ctx, digest, ""); home == "" {
			mu.Lock()
			defer mu.Unlock()
			total += sizes[digest]
		}
	})
	return total, ctx.Err()
}

// hosts asks for one byte of a blob from each repository to be copied, and from
// each other registry of the lock. That shows their token services and CDNs.
func (m Maker) hosts(ctx context.Context, plan *workspace.Plan, failures *fault.Collector) []string {
	samples, covered := map[string]ref.Image{}, map[string]bool{}
	for _, t := range plan.Copies {
		if !t.FromMirror {
			samples[t.From.Name()], covered[t.From.Host] = t.From, true
		}
	}
	needed := maps.Clone(samples)
	sample := func(image ref.Image, err error) {
		if err == nil && image.Host != "" && !covered[image.Host] {
			samples[image.Name()], covered[image.Host] = image, true
		}
	}
	_, source, err := m.Config.Upstream()
	sample(source, err)
	for reference := range plan.Lock.References() {
		sample(reference.Upstream, nil)
	}
	var fileHosts []string
	for _, bundle := range plan.Lock.Bundles() {
		source, err := ref.Parse(bundle.Source)
		sample(m.Config.Images.Route(source), err)
		for _, file := range bundle.Downloads {
			if address, err := url.Parse(file.URL); err == nil {
				fileHosts = append(fileHosts, address.Host)
			}
		}
	}
	parallel.Each(ctx, m.Config.Network.Concurrency, slices.Collect(maps.Keys(samples)), func(name string) {
		if err := m.touch(ctx, samples[name]); err != nil && needed[name] != (ref.Image{}) {
			failures.Add(fault.New(samples[name].String(), nil, err))
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(append(m.Transport.Hosts(), fileHosts...))))
}

func (m Maker) touch(ctx context.Context, image ref.Image) error {
	if err := m.Transport.Allow(image.Host); err != nil {
		return err
	}
	for range oci.MaxNesting + 1 {
		manifest, err := m.Blobs.Manifest(image.Digest)
		if err != nil {
			if manifest, err = m.Upstream.Manifest(ctx, image); err != nil {
				return err
			}
		}
		if blobs := manifest.Blobs(); len(blobs) > 0 {
			return m.Upstream.TouchBlob(ctx, image, blobs[len(blobs)-1].Digest)
		}
		if len(manifest.Manifests) == 0 {
			break
		}
		image = image.At(manifest.Manifests[0].Digest)
	}
	return nil
}
