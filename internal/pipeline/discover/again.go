package discover

import (
	"context"
	"errors"
	"maps"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/trust"
)

// Again replaces a plan with one that does without what has failed, from the same source and the same lock.
// It needs none of our keys: what they showed, it takes from that plan.
func (s *Stage) Again(ctx context.Context, last *workspace.Plan, failed late.Failures) (*workspace.Plan, error) {
	s.Started, s.Refresh, s.ResetLock, s.Store.TrustedLocks = last.Started, last.Refresh, last.ResetLock, last.Previous.Locks()
	policy, err := trust.Load(s.Config)
	if err != nil {
		return nil, err
	}
	status := &Status{Changed: true, Source: last.Publication.Source.Digest, trust: policy}
	if err := s.readLock(ctx, status); err != nil {
		return nil, err
	}
	if status.Published != last.Previous.CatalogDigest || status.lockDigest != last.Previous.LockDigest {
		return nil, fault.Advise(errors.New("the published catalog or its lock has changed since discover, so this run gives way"), "run again from discover")
	}
	p, plan, err := s.start(ctx, status)
	if err != nil {
		return nil, err
	}
	p.failed, plan.Signers, plan.Reused = failed, last.Signers, maps.Clone(last.Reused)
	p.inspected = last.Publication.Inspections
	if err := p.resolveAndPlace(ctx, plan, s.Workspace.Blobs(), status); err != nil {
		return nil, err
	}
	plan.Publication.TrustedKeys = last.Publication.TrustedKeys
	return plan, s.Workspace.WritePlan(plan)
}
