package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/metrics"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/trigger"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

// exporter answers /metrics from the mirror, and from what it is told of runs.
type exporter struct {
	catalogs []*wiring
	file     string
	series   string
	api      *kube.Client

	mu      sync.Mutex
	read    time.Time
	current metrics.Set
}

// exporterMaxAge bounds the load on the mirror, whose locks may be large.
const exporterMaxAge = 30 * time.Second

func newExporter(catalogs []*wiring, file, series string) (e *exporter, err error) {
	e = &exporter{catalogs: catalogs, file: file, series: series}
	if series != "" {
		if e.api, err = kube.InCluster(); err != nil {
			return nil, fault.Usagef("--pipeline-runs: %w; it needs a pod with a service account", err)
		}
	}
	return e, nil
}

// handler works under the server's context, so that a slow mirror's answer is there for the next scrape.
func (e *exporter) handler(ctx context.Context) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		e.mu.Lock()
		if time.Since(e.read) > exporterMaxAge {
			e.current, e.read = e.collect(ctx), time.Now()
		}
		current := e.current
		e.mu.Unlock()
		w.Header().Set("Content-Type", metrics.ContentType)
		_ = current.Write(w) // the scraper has gone
	})
}

// mirrorTimeout is below Prometheus's default for a scrape.
const mirrorTimeout = 8 * time.Second

func (e *exporter) collect(ctx context.Context) metrics.Set {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	s, errs := metrics.Set{}, make([]error, 2)
	if e.file != "" {
		s, errs[0] = metrics.ReadFile(e.file)
	}
	if e.api != nil {
		errs[1] = e.addPipelineRuns(ctx, s)
	}
	for _, w := range e.catalogs {
		s.Expect(w.label)
		errs = append(errs, inCatalog(w, addPublished(ctx, s, w)))
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	for _, err := range errs {
		logging.From(ctx).Error("the metrics are incomplete: " + err.Error())
	}
	s.Keep(model.Convert(e.catalogs, func(w *wiring) string { return w.label }))
	s.SetReadErrors(len(errs))
	return s
}

func addPublished(ctx context.Context, s metrics.Set, w *wiring) error {
	store := w.Store.Fresh()
	current, err := store.Current(ctx)
	if errors.Is(err, publication.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	rollback, err := store.Rollback(ctx, current)
	if err == nil {
		s.AddPublication(w.label, current.Publication, rollback != nil && rollback.InForce)
	}
	return err
}

// addPipelineRuns counts a failed run as a success for the catalogs that it published, if another's failure explains it.
func (e *exporter) addPipelineRuns(ctx context.Context, s metrics.Set) error {
	runs, err := trigger.ListFinished(ctx, e.api, e.series)
	for _, finished := range runs {
		outcomes := metrics.DecodeOutcomes(finished.Results["metrics"])
		isExplained := false
		for _, outcome := range outcomes {
			isExplained = isExplained || !outcome.Published
		}
		for _, w := range e.catalogs {
			outcome, isKnown := outcomes[w.name]
			run := metrics.Run{Started: finished.Started, Ended: finished.Completed, Failed: finished.Failed && (!outcome.Published || !isExplained)}
			if isKnown || !finished.Failed { // one with nothing to do ends before discover
				run.Traffic = &outcome.Traffic
			}
			s.AddRun(w.label, run)
		}
	}
	return err
}
