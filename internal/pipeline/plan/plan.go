// Package plan says what a run would add, drop and download, and writes nothing.
package plan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/inspect"
)

// Estimate is what a run would do.
type Estimate struct {
	Changed bool
	model.Changes
	Held         []string
	Images       int // that the last publication lacks
	Files        int
	Bytes        int64    // of the distinct blobs that the mirror lacks
	Repositories []string // to create
	Hosts        []string // that the proxy must allow

	ManifestGets    map[string]int // that a run on a new workspace makes, by the images' registry
	UnreadManifests int            // whose blobs Bytes leaves out, to spare a pull limit
	NotInspected    int            // bundles whose embedded images nothing here counts
}

// Network finds out which hosts are on the way to upstream.
type Network interface {
	// ProbeBlob requests as little of a blob as shows the hosts that its download passes through.
	ProbeBlob(ctx context.Context, repo ref.Image, digest string) error
	// ProxiedHosts lists the hosts that the proxy must allow, of those contacted and for these downloads.
	ProxiedHosts(downloads ...string) []string
}

// Estimator holds what an estimate needs.
type Estimator struct {
	Config   *config.Config
	Upstream *Counter // the one that discover used
	Network  Network
	Mirror   *mirror.Mirror
	Blobs    *blobdir.Dir
}

// Run returns an estimate even with an error, such as a host that the proxy refuses.
func (e Estimator) Run(ctx context.Context, plan *workspace.Plan) (*Estimate, error) {
	estimate := &Estimate{Changed: plan.Changed, Changes: plan.Changes(plan.Publication), Images: len(plan.Copies), Files: len(plan.Files)}
	for _, pkg := range plan.Publication.Packages {
		if pkg.Held {
			estimate.Held = append(estimate.Held, pkg.Name)
		}
	}
	for pkg, b := range plan.Publication.Bundles() {
		if plan.Changed && e.Config.Images.Inspect && !pkg.Held && b.Inspected < inspect.Rules {
			estimate.NotInspected++
		}
	}
	var failures fault.Collector
	var err error
	estimate.ManifestGets, err = e.pulls(ctx, plan)
	failures.AddError(err)
	unread := e.unread(plan)
	estimate.UnreadManifests = len(unread)
	estimate.Bytes, err = e.bytes(ctx, plan, unread)
	failures.AddError(err)
	estimate.Repositories, err = e.Mirror.MissingRepositories(ctx, plan.Publication.Paths())
	failures.AddError(err)
	estimate.Hosts = e.hosts(ctx, plan, &failures)
	return estimate, failures.Err(ctx)
}

func (e Estimator) bytes(ctx context.Context, plan *workspace.Plan, unread map[string]ref.Image) (total int64, err error) {
	e.Mirror.AddMountHints(plan.Publication)
	sizes := map[string]int64{}
	add := func(path string, blob oci.Descriptor) {
		sizes[blob.Digest] = blob.Size
		e.Mirror.AddMountHint(blob.Digest, path)
	}
	for _, t := range plan.Copies {
		for _, digest := range t.Digests() {
			if _, isUnread := unread[digest]; isUnread {
				continue
			}
			manifest, err := e.Blobs.Manifest(digest)
			if err != nil {
				return 0, err
			}
			for _, blob := range manifest.Blobs() {
				add(t.Path, blob)
			}
		}
	}
	for _, file := range plan.Files {
		add(file.Image().Path, artifact.Blob(file))
	}
	var mu sync.Mutex
	parallel.Each(ctx, e.Config.Network.Concurrency, slices.Collect(maps.Keys(sizes)), func(digest string) {
		if path, _ := e.Mirror.FindBlob(ctx, digest, ""); path == "" {
			mu.Lock()
			defer mu.Unlock()
			total += sizes[digest]
		}
	})
	return total, ctx.Err()
}

// hosts requests one byte of a blob from each repository to be copied, and from
// each other registry of the publication. That shows their token services and CDNs.
func (e Estimator) hosts(ctx context.Context, plan *workspace.Plan, failures *fault.Collector) []string {
	samples, covered := map[string]ref.Image{}, map[string]bool{}
	for _, t := range plan.Copies {
		isCostly := t.From.HasPullLimit() && covered[t.From.Host] // one sample shows its hosts
		if !t.FromMirror && !isCostly {
			samples[t.From.Name()] = t.From
			covered[t.From.Host] = true
		}
	}
	needed := maps.Clone(samples)
	sample := func(image ref.Image, err error) {
		if err == nil && image.Host != "" && !covered[image.Host] {
			samples[image.Name()] = image
			covered[image.Host] = true
		}
	}
	mirrored := map[ref.Image]model.Image{}
	for reference := range plan.Publication.References() {
		sample(reference.Upstream, nil)
		if !reference.IsCached() {
			mirrored[reference.Upstream] = reference.Image()
		}
	}
	source, err := e.Config.Upstream()
	sample(source.Image.At(plan.Publication.Source.Digest), err)
	var downloads []string
	for _, bundle := range plan.Publication.Bundles() {
		source, err := ref.Parse(bundle.Source)
		sample(e.Config.Images.Fetched(source).At(bundle.SourceDigest), err)
		for _, file := range bundle.Downloads {
			downloads = append(downloads, file.URL)
		}
	}
	parallel.Each(ctx, e.Config.Network.Concurrency, slices.Collect(maps.Keys(samples)), func(name string) {
		if err := e.probe(ctx, samples[name], mirrored[samples[name]]); err != nil && needed[name] != (ref.Image{}) {
			failures.Add(fault.New(samples[name].String(), nil, err))
		}
	})
	return e.Network.ProxiedHosts(downloads...)
}

// probe reads from the mirror's copy of the image, if it has one, what would cost upstream a pull.
func (e Estimator) probe(ctx context.Context, image ref.Image, mirrored model.Image) error {
	for range oci.MaxNesting + 1 {
		manifest, err := e.Blobs.Manifest(image.Digest)
		if err != nil && mirrored.Path != "" {
			manifest, err = e.Mirror.Manifest(ctx, mirrored.Path, mirrored.Digest)
		}
		if err != nil {
			manifest, err = e.Upstream.Manifest(ctx, image)
		}
		if err != nil {
			return err
		}
		if blobs := manifest.Blobs(); len(blobs) > 0 {
			return e.Network.ProbeBlob(ctx, image, blobs[len(blobs)-1].Digest)
		}
		if len(manifest.Manifests) == 0 {
			break
		}
		image = image.At(manifest.Manifests[0].Digest)
		mirrored.Digest = image.Digest
	}
	return nil
}
