// Package discover reads the catalog, selects bundles, finds their images and
// files, and resolves each to a digest. It writes nothing to the mirror.
package discover

import (
	"context"
	"sync"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/transport"
)

// Stage is the discover stage.
type Stage struct {
	Config    *config.Config
	Workspace workspace.Workspace
	Transport *transport.Client
	Upstream  *registry.Client
	Store     publication.Store
	Meter     *progress.Meter

	Refresh   bool // resolve and rebuild everything again
	ResetLock bool // start as if nothing were published

	// OnResolved, if set, is told of each whole bundle's images at once, so that copying need not wait for the plan.
	OnResolved func([]workspace.Transfer)
}

// run is the state of one Run.
type run struct {
	*Stage
	mirror  *mirror.Mirror
	blobs   *workspace.Blobs
	catalog *catalog.Catalog
	past    *past

	lostFiles map[model.File]bool

	images    parallel.Once[ref.Image, *image]
	downloads parallel.Once[wanted, model.File]
	parsers   chan struct{} // bounds the bundles in memory

	mu       sync.Mutex
	outcomes map[bundleKey]*outcome
}

// Run writes the plan.
func (s *Stage) Run(ctx context.Context) (*workspace.Plan, error) {
	if err := s.Workspace.Begin(); err != nil {
		return nil, err
	}
	status, err := s.Check(ctx)
	if err != nil {
		return nil, err
	}
	r := &run{Stage: s, mirror: s.Store.Mirror, blobs: s.Workspace.Blobs(), past: remember(status.last),
		parsers: make(chan struct{}, bundle.MaxParallel()), outcomes: map[bundleKey]*outcome{}}
	r.images.KeepErrors, r.downloads.KeepErrors = true, true
	plan := r.startPlan(status)
	if status.Changed {
		if err := r.discover(ctx, status, plan); err != nil {
			return nil, err
		}
	}
	if err := r.blobs.Prune(); err != nil {
		return nil, err
	}
	return plan, s.Workspace.WritePlan(plan)
}

func (r *run) discover(ctx context.Context, status *Status, plan *workspace.Plan) error {
	r.mirror.AddLeads(r.past.Layers)
	if err := r.findLostFiles(ctx); err != nil {
		return err
	}
	scratch, remove, err := r.Workspace.Scratch(workspace.Discover)
	if err != nil {
		return err
	}
	defer remove()
	source, err := r.readSource(ctx, status.Source, scratch)
	if err != nil {
		return err
	}
	packages, extra, err := r.choose(ctx)
	if err != nil {
		return err
	}
	plan.Base, plan.Lock = source.Base, r.draftLock(source, packages, extra)
	r.gather(ctx, plan, extra)
	if plan.Tags, err = r.assignTags(ctx, plan.Lock); err != nil {
		return err
	}
	return r.writeCatalog(plan.Lock)
}
