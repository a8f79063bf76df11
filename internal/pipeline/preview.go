package pipeline

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/pipeline/discover"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/pipeline/plan"
)

// ReadCatalog reads the source's packages. It needs no destination.
func (p *Pipeline) ReadCatalog(ctx context.Context) (*catalog.Catalog, error) {
	return resolve.ReadCatalog(ctx, p.Config, p.Upstream, p.Workspace.Dir)
}

// Check says whether a run would change anything.
func (p *Pipeline) Check(ctx context.Context) (*discover.Status, error) {
	return p.discoverStage().Check(ctx)
}

// Pending returns the publication that sign has finished, and the one that it would replace. That is empty before the first.
func (p *Pipeline) Pending(ctx context.Context) (next, current *model.Publication, err error) {
	plan, err := p.Workspace.ReadPlan(p.Config)
	if err != nil {
		return nil, nil, err
	}
	next, err = p.Workspace.Rewritten(plan)
	if err == nil && !p.Config.Sign.Disabled {
		err = p.Workspace.Signed(plan)
	}
	if err != nil {
		return nil, nil, err
	}
	if plan.ResetLock || plan.Previous.LockDigest == "" {
		return next, &model.Publication{}, nil
	}
	// discover has verified it. If another has been published since, publish fails.
	locked, err := p.Store.Unverified(ctx, plan.Previous.LockDigest)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the lock of %s: %w", p.Config.Catalog(), err)
	}
	return next, locked.Publication, nil
}

// Plan runs discover, and says what the other stages would do. The estimate is nil if discover fails.
func (p *Pipeline) Plan(ctx context.Context, network plan.Network) (*plan.Estimate, error) {
	// People need the proxy's list of hosts before they have a mirror.
	if _, err := p.Store.CatalogDigest(ctx); err != nil && ctx.Err() == nil {
		logging.From(ctx).Warn(fmt.Sprintf("%v; planning for an empty mirror", err))
		empty, err := layout.Open(filepath.Join(p.Workspace.Dir, "empty"))
		if err != nil {
			return nil, err
		}
		p.Store.Mirror = mirror.New(empty, p.Config.Layout(), p.Config.Network.Concurrency)
	}
	upstream := plan.Count(p.Upstream)
	p.Upstream, p.preview = upstream, true
	discovered, err := p.Discover(ctx)
	if err != nil {
		return nil, err
	}
	return plan.Estimator{Config: p.Config, Upstream: upstream, Network: network, Mirror: p.Store.Mirror, Blobs: p.Workspace.Blobs()}.Run(ctx, discovered)
}
