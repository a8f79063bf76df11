package trigger

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// reasonAnnotation keeps why a run was cancelled, since Tekton then deletes its pods and their events go with them.
const reasonAnnotation = "recatalog.io/cancelled-because"

type taskRun struct {
	Metadata objectMeta `json:"metadata"`
	Status   struct {
		status
		Steps []struct {
			// A step whose pod has no node is not even waiting.
			Running    *struct{} `json:"running"`
			Terminated *struct{} `json:"terminated"`
		} `json:"steps"`
	} `json:"status"`
}

// cancelIfPending cancels a run in which no pod has run for some time, and says why it did. It returns "" for any other.
func (s series) cancelIfPending(ctx context.Context, r run, limit time.Duration) (reason string, err error) {
	// A run that someone has paused, or that Tekton has not seen, is not for us to end.
	if r.Spec.Status != "" || r.Status.succeeded().Status != "Unknown" || time.Since(r.Status.Started) < limit {
		return "", nil
	}
	tasks, err := list[taskRun](ctx, s, s.path("taskruns"), "tekton.dev/pipelineRun="+r.Metadata.Name)
	if err != nil {
		return "", withAdvice("listing TaskRuns", err)
	}
	last, cause := r.Status.Started, r.Status.succeeded()
	for _, task := range tasks {
		last = slices.MaxFunc([]time.Time{last, task.Metadata.Created, task.Status.Started, task.Status.Completed}, time.Time.Compare)
		if task.Status.finished() {
			continue
		}
		for _, step := range task.Status.Steps {
			if step.Running != nil || step.Terminated != nil {
				return "", nil
			}
		}
		cause = task.Status.succeeded()
	}
	if time.Since(last) < limit {
		return "", nil
	}
	reason = fmt.Sprintf("no pod of it has run for %s (%s: %s)", limit, cause.Reason, cause.Message)
	quoted, _ := json.Marshal(reason) // a string always encodes
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"status": %q}}`, reasonAnnotation, quoted, cancelled)
	if _, err := s.api.Do(ctx, http.MethodPatch, s.path("pipelineruns", r.Metadata.Name), patch); err != nil {
		return "", withAdvice("cancelling PipelineRun "+r.Metadata.Name, err)
	}
	return reason, nil
}
