// Package metrics describes catalogs and their runs to Prometheus.
package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/model"
)

const (
	lastSuccess     = "recatalog_last_success_timestamp_seconds"
	lastPublication = "recatalog_last_publication_timestamp_seconds"
	packages        = "recatalog_packages"
	held            = "recatalog_held_packages"
	rolledBack      = "recatalog_rolled_back"
	lastRun         = "recatalog_last_run_timestamp_seconds"
	failed          = "recatalog_last_run_failed"
	duration        = "recatalog_last_run_duration_seconds"
	downloaded      = "recatalog_last_run_downloaded_bytes"
	uploaded        = "recatalog_last_run_uploaded_bytes"
	retries         = "recatalog_last_run_retries"
	readErrors      = "recatalog_metrics_read_errors"
)

// help has every metric. All are gauges.
var help = map[string]string{
	lastSuccess:     "When a run last succeeded, whether or not it had anything to publish; 0 if none is known.",
	lastPublication: "When the run began that made the publication which the catalog's tag names.",
	packages:        "The packages in the catalog, by their offline verdict.",
	held:            "The packages that are held back.",
	rolledBack:      "1 while a rollback keeps runs from publishing.",
	lastRun:         "When the last run ended.",
	failed:          "1 if the last run failed.",
	duration:        "How long the last run took.",
	downloaded:      "What the last run downloaded, other than from the mirror.",
	uploaded:        "What the last run uploaded.",
	retries:         "The requests that the last run had to send again.",
	readErrors:      "How many of the mirror's catalogs, the metrics file and the list of PipelineRuns could not be read.",
}

type series struct{ metric, catalog, verdict string }

// Set holds one value for each series. Catalogs go by their full names.
type Set map[series]float64

// Run is how one run of one catalog ended.
type Run struct {
	Started, Ended time.Time
	Failed         bool
	Traffic        *Traffic // nil if it is not known
}

// Traffic is what a run sent and received.
type Traffic struct{ Downloaded, Uploaded, Retries int64 }

func (s Set) put(metric, catalog string, value float64) { s[series{metric, catalog, ""}] = value }

func seconds(t time.Time) float64 { return float64(t.Unix()) }

func boolean(b bool) float64 { return map[bool]float64{true: 1}[b] }

// Expect gives a catalog its time of last success, so that one which never had any raises an alert too.
func (s Set) Expect(catalog string) { s.succeeded(catalog, time.Unix(0, 0)) }

func (s Set) succeeded(catalog string, at time.Time) {
	s.put(lastSuccess, catalog, max(s[series{lastSuccess, catalog, ""}], seconds(at)))
}

// AddRun takes runs in any order.
func (s Set) AddRun(catalog string, run Run) {
	s.Expect(catalog)
	if !run.Failed {
		s.succeeded(catalog, run.Ended)
	}
	if seconds(run.Ended) < s[series{lastRun, catalog, ""}] {
		return
	}
	s.put(lastRun, catalog, seconds(run.Ended))
	s.put(failed, catalog, boolean(run.Failed))
	s.put(duration, catalog, run.Ended.Sub(run.Started).Round(time.Millisecond).Seconds())
	for _, metric := range []string{downloaded, uploaded, retries} {
		delete(s, series{metric, catalog, ""})
	}
	if t := run.Traffic; t != nil {
		s.put(downloaded, catalog, float64(t.Downloaded))
		s.put(uploaded, catalog, float64(t.Uploaded))
		s.put(retries, catalog, float64(t.Retries))
	}
}

// AddPublication describes what the catalog's tag names. The run that made it was a success too.
func (s Set) AddPublication(catalog string, pub *model.Publication, isRolledBack bool) {
	delete(s, series{lastPublication, catalog, ""})
	if !pub.Time.IsZero() { // a lock of format 1 has none
		s.put(lastPublication, catalog, seconds(pub.Time))
		s.succeeded(catalog, pub.Time)
	}
	s.put(held, catalog, float64(pub.Count().Held))
	s.put(rolledBack, catalog, boolean(isRolledBack))
	for _, verdict := range model.Verdicts() {
		s[series{packages, catalog, string(verdict)}] = 0
	}
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) > 0 {
			s[series{packages, catalog, string(pkg.Offline())}]++
		}
	}
}

// SetReadErrors is for a server, whose other metrics are incomplete unless this is 0.
func (s Set) SetReadErrors(n int) { s.put(readErrors, "", float64(n)) }

// Catalogs lists those that have any series.
func (s Set) Catalogs() (catalogs []string) {
	for key := range s {
		catalogs = append(catalogs, key.catalog)
	}
	slices.Sort(catalogs)
	return slices.Compact(catalogs)
}

// Keep drops all other catalogs, whose alerts would otherwise never end.
func (s Set) Keep(catalogs []string) {
	maps.DeleteFunc(s, func(key series, _ float64) bool { return !slices.Contains(catalogs, key.catalog) })
}
