// Package publish confirms that all is present and signed, moves the catalog's
// tag, and writes what the cluster and its owner need.
package publish

import (
	"context"
	"fmt"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
)

// Stage is the publish stage.
type Stage struct {
	Workspace workspace.Workspace
	Store     publication.Store
	Meter     *progress.Meter
}

// Run publishes the catalog, and returns the run's summary. An error means that the old catalog
// is as it was, so the outputs are written beforehand, and only renamed afterwards.
func (s Stage) Run(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (summary string, err error) {
	outputs, err := s.outputs(ctx, pub)
	if err != nil {
		return "", err
	}
	summary, err = s.summary(plan, pub)
	if err != nil {
		return "", err
	}
	staged, err := s.Workspace.StageOutputs(plan, summary, outputs)
	if err != nil {
		return "", err
	}
	defer staged.Discard()
	if plan.Changed {
		err = s.commit(ctx, plan, pub)
	} else {
		_, err = s.current(ctx, plan, pub)
	}
	if err != nil {
		return "", err
	}
	if err := staged.Commit(); err != nil {
		logging.From(ctx).Error(fmt.Sprintf("the catalog is published, but its outputs are not in place: %v; run again to write them", err))
	}
	return summary, nil
}
