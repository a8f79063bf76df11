package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/dirlock"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/metrics"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/traffic"
)

// measured keeps a stage's traffic in the workspace, for summary and the later stages, and notes how a run has ended.
// A whole run counts as discover.
func (a *app) measured(stage workspace.Stage, shard workspace.Shard, do action) action {
	return func(ctx context.Context, w *wiring) error {
		var counter traffic.Counter
		err := do(traffic.NewContext(ctx, &counter), w)
		if errors.Is(err, dirlock.ErrInUse) { // the run that has the workspace speaks for it
			a.isMeasured = true
			return err
		}
		usage := workspace.Usage{Catalog: w.name, Started: w.Started, Downloaded: counter.Downloaded.Load(), Uploaded: counter.Uploaded.Load(), Retries: counter.Retries.Load()}
		addErr := w.Workspace.AddUsage(stage, shard, usage)
		failed := err != nil && !errors.Is(err, errHeld)
		if !failed && w.ended == nil {
			return err
		}
		a.updateMetrics(ctx, func(s metrics.Set) {
			if total := w.Workspace.Usage(); addErr == nil && total.Catalog != "" {
				usage = total
			}
			s.Keep(w.labels)
			s.AddRun(w.label, metrics.Run{Started: usage.Started, Ended: time.Now(), Failed: failed, Traffic: &metrics.Traffic{Downloaded: usage.Downloaded, Uploaded: usage.Uploaded, Retries: usage.Retries}})
			if w.ended != nil {
				s.AddPublication(w.label, w.ended.Publication, w.ended.RolledBack)
			}
		})
		return err
	}
}

// updateMetrics cannot fail the command, since exit 1 would say that nothing was published.
func (a *app) updateMetrics(ctx context.Context, change func(metrics.Set)) {
	a.isMeasured = true
	if a.flags.metricsFile == "" {
		return
	}
	if err := metrics.UpdateFile(a.flags.metricsFile, change); err != nil {
		logging.From(ctx).Error(fmt.Sprintf("the metrics were not written: %v; check --metrics-file", err))
	}
}

// measureEarlyFailure is for a command that failed outside any one catalog, as with a bad config. It blames those that the file knows.
func (a *app) measureEarlyFailure(ctx context.Context, started time.Time) {
	a.updateMetrics(ctx, func(s metrics.Set) {
		catalogs := s.Catalogs()
		if len(catalogs) == 0 {
			catalogs = []string{""}
		}
		for _, catalog := range catalogs {
			s.AddRun(catalog, metrics.Run{Started: started, Ended: time.Now(), Failed: true})
		}
	})
}
