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
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

// Options say what to start, and when.
type Options struct {
	Template Template
	// Keep is the number of finished runs that pruning keeps, besides the last that failed.
	Keep int
	// PendingTimeout is how long a run may go with no pod running before it is cancelled; 0 for ever.
	PendingTimeout time.Duration
	// Wait is how long to wait for a run in progress to finish.
	Wait time.Duration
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

	Cancelled []string `json:"cancelled,omitempty"`
	Freed     []string `json:"freed,omitempty"` // claims
}

func (r Result) String() string {
	text := "No change, so no run was started."
	switch r.Outcome {
	case Started:
		text = fmt.Sprintf("Started PipelineRun %s.", r.Run)
	case InProgress:
		text = fmt.Sprintf("PipelineRun %s is still running, so no other was started.", r.Run)
	}
	if len(r.Freed) > 0 {
		text += fmt.Sprintf(" Deleted the volumes of finished runs: %s.", strings.Join(r.Freed, ", "))
	}
	if len(r.Pruned) > 0 {
		text += fmt.Sprintf(" Deleted old runs: %s.", strings.Join(r.Pruned, ", "))
	}
	return text
}

const waitStep = 15 * time.Second

// Run starts a PipelineRun unless one is in progress or none is needed, and cleans up after old ones.
func Run(ctx context.Context, api *kube.Client, options Options) (Result, error) {
	s := series{api, options.Template}
	var result Result
	for deadline := time.Now().Add(options.Wait); ; {
		// Cleaning comes first, since the new run may need the storage that it frees.
		runs, err := s.cleanUp(ctx, options, &result)
		if err != nil {
			return result, err
		}
		started, err := s.start(ctx, runs, options.Changed)
		result.Outcome, result.Run = started.Outcome, started.Run
		if err != nil || result.Outcome != InProgress || !time.Now().Before(deadline) {
			return result, err
		}
		select {
		case <-time.After(min(waitStep, time.Until(deadline))):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// cleanUp returns the runs, pruned ones included, so that their numbers are not used again.
// Only pruning must work: an account with an earlier release's role may do no more.
func (s series) cleanUp(ctx context.Context, options Options, result *Result) ([]run, error) {
	runs, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	warn := func(err error) {
		if err != nil {
			logging.From(ctx).Warn(fault.New("", nil, err).String())
		}
	}
	for n, r := range runs {
		if options.PendingTimeout == 0 {
			break
		}
		reason, err := s.cancelIfPending(ctx, r, options.PendingTimeout)
		warn(err)
		if reason != "" {
			logging.From(ctx).Warn(fmt.Sprintf("PipelineRun %s was cancelled, since %s; check the namespace's quota, the storage class and the nodes", r.Metadata.Name, reason))
			runs[n].Spec.Status, result.Cancelled = cancelled, append(result.Cancelled, r.Metadata.Name)
		}
	}
	freed, err := s.freeVolumes(ctx, runs)
	warn(err)
	pruned, err := s.prune(ctx, runs, options.Keep)
	result.Freed, result.Pruned = append(result.Freed, freed...), append(result.Pruned, pruned...)
	return runs, err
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
	finished := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return !r.Status.finished() })
	slices.SortFunc(finished, func(a, b run) int {
		return cmp.Or(a.Metadata.Created.Compare(b.Metadata.Created), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	lastFailed := ""
	for _, r := range finished {
		if r.Status.failed() {
			lastFailed = r.Metadata.Name
		}
	}
	var pruned []string
	for _, old := range finished[:max(0, len(finished)-keep)] {
		if old.Metadata.Name == lastFailed {
			continue
		}
		if err := s.delete(ctx, old.Metadata.Name); err != nil {
			return nil, err
		}
		pruned = append(pruned, old.Metadata.Name)
	}
	return pruned, nil
}

func activeRun(runs []run) string {
	for _, r := range runs {
		if !r.Status.finished() && r.Spec.Status != cancelled {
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
