// Package trigger starts the rebuild Pipeline from inside a cluster, one run at a time.
package trigger

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

// Options say what to start, and when.
type Options struct {
	Template Template
	// Keep is the number of finished runs that pruning keeps.
	Keep int
	// Changed, if set, decides whether a run is needed. It is not called while one is in progress.
	Changed func(context.Context) (bool, error)
}

// Outcome is the result of a request for a run.
type Outcome string

// The outcomes.
const (
	Started    Outcome = "started"
	InProgress Outcome = "under-way"
	Unchanged  Outcome = "unchanged"
)

// Result is what Run did.
type Result struct {
	Outcome Outcome  `json:"outcome"`
	Run     string   `json:"run,omitempty"` // the one that was started, or is in progress
	Pruned  []string `json:"pruned,omitempty"`
}

func (r Result) String() string {
	text := "No change, so no run was started."
	switch r.Outcome {
	case Started:
		text = fmt.Sprintf("Started PipelineRun %s.", r.Run)
	case InProgress:
		text = fmt.Sprintf("PipelineRun %s is still running, so no other was started.", r.Run)
	}
	if len(r.Pruned) > 0 {
		text += fmt.Sprintf(" Deleted old runs: %s.", strings.Join(r.Pruned, ", "))
	}
	return text
}

// Run starts a PipelineRun unless one is in progress or none is needed, and prunes old ones.
func Run(ctx context.Context, api *kube.Client, options Options) (Result, error) {
	s := series{api, options.Template}
	runs, err := s.list(ctx)
	if err != nil {
		return Result{}, err
	}
	// Pruning comes first, since the new run may need the storage that it frees.
	pruned, err := s.prune(ctx, runs, options.Keep)
	if err != nil {
		return Result{}, err
	}
	result, err := s.start(ctx, runs, options.Changed)
	result.Pruned = pruned
	return result, err
}

func (s series) start(ctx context.Context, runs []run, changed func(context.Context) (bool, error)) (Result, error) {
	if changed != nil && activeRun(runs) == "" {
		needed, err := changed(ctx)
		if err != nil {
			return Result{}, err
		}
		if !needed {
			return Result{Outcome: Unchanged}, nil
		}
		// The check took a while, so a run may have started since.
		runs, err = s.list(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	if name := activeRun(runs); name != "" {
		return Result{Outcome: InProgress, Run: name}, nil
	}
	name := nextName(s.template.prefix(), runs)
	err := s.create(ctx, name)
	if kube.IsStatus(err, http.StatusConflict) {
		return s.resolveConflict(ctx, name, err)
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Outcome: Started, Run: name}, nil
}

// resolveConflict accepts the run that a concurrent trigger created. An unrelated run
// with that name would block the series for ever, so it is an error.
func (s series) resolveConflict(ctx context.Context, name string, conflict error) (Result, error) {
	runs, err := s.list(ctx)
	if err != nil {
		return Result{}, err
	}
	if !slices.ContainsFunc(runs, func(r run) bool { return r.Metadata.Name == name }) {
		return Result{}, fault.Advise(conflict, "delete that run, or give the template a generateName of its own")
	}
	return Result{Outcome: InProgress, Run: name}, nil
}

func (s series) prune(ctx context.Context, runs []run, keep int) ([]string, error) {
	finished := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return !r.finished() })
	slices.SortFunc(finished, func(a, b run) int {
		return cmp.Or(a.Metadata.Created.Compare(b.Metadata.Created), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	var pruned []string
	for _, old := range finished[:max(0, len(finished)-keep)] {
		if err := s.delete(ctx, old.Metadata.Name); err != nil {
			return nil, err
		}
		pruned = append(pruned, old.Metadata.Name)
	}
	return pruned, nil
}

func activeRun(runs []run) string {
	for _, r := range runs {
		if !r.finished() {
			return r.Metadata.Name
		}
	}
	return ""
}

// nextName counts up, so that triggers that race choose the same name and the API server lets one win.
func nextName(prefix string, runs []run) string {
	var last uint64
	for _, r := range runs {
		if n, err := strconv.ParseUint(strings.TrimPrefix(r.Metadata.Name, prefix), 10, 32); err == nil {
			last = max(last, n)
		}
	}
	return prefix + strconv.FormatUint(last+1, 10)
}
