package trigger

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/trigger/kube"
)

// Finished is a PipelineRun that has ended.
type Finished struct {
	Started, Completed time.Time
	Failed             bool
	Results            map[string]string
}

type result struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"` // a string, a list or an object
}

// ListFinished lists the runs of a series in the pod's namespace.
func ListFinished(ctx context.Context, api *kube.Client, name string) (finished []Finished, err error) {
	s := series{api: api}
	runs, err := list[run](ctx, s, s.path("pipelineruns"), SeriesLabel+"="+name)
	if err != nil {
		return nil, fmt.Errorf("listing PipelineRuns: %w", err)
	}
	for _, r := range runs {
		if !r.Status.finished() || r.Status.Completed.IsZero() {
			continue
		}
		one := Finished{r.Status.Started, r.Status.Completed, r.Status.failed(), map[string]string{}}
		if one.Started.IsZero() {
			one.Started = one.Completed
		}
		for _, result := range r.Status.Results {
			var text string
			if json.Unmarshal(result.Value, &text) == nil {
				one.Results[result.Name] = text
			}
		}
		finished = append(finished, one)
	}
	return finished, nil
}
