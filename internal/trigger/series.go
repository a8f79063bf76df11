package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

// series is the PipelineRuns that share a template's label.
type series struct {
	api      *kube.Client
	template Template
}

type run struct {
	Metadata struct {
		Name    string    `json:"name"`
		Created time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	Status struct {
		Conditions []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"conditions"`
	} `json:"status"`
}

// finished is false too for a run that Tekton has not yet seen.
func (r run) finished() bool {
	for _, condition := range r.Status.Conditions {
		if condition.Type == "Succeeded" {
			return condition.Status == "True" || condition.Status == "False"
		}
	}
	return false
}

func (s series) path() string {
	namespace := cmp.Or(s.template.run.Metadata.Namespace, s.api.Namespace)
	return "/apis/tekton.dev/v1/namespaces/" + url.PathEscape(namespace) + "/pipelineruns"
}

func (s series) list(ctx context.Context) ([]run, error) {
	query := url.Values{"labelSelector": {SeriesLabel + "=" + s.template.series()}}
	reply, err := s.api.Do(ctx, http.MethodGet, s.path()+"?"+query.Encode(), nil)
	if err != nil {
		return nil, withAdvice("listing PipelineRuns", err)
	}
	var page struct {
		Items []run `json:"items"`
	}
	if err := json.Unmarshal(reply, &page); err != nil {
		return nil, fmt.Errorf("listing PipelineRuns: %w", err)
	}
	return page.Items, nil
}

func (s series) create(ctx context.Context, name string) error {
	body, err := s.template.marshalWithName(name)
	if err != nil {
		return err
	}
	if _, err := s.api.Do(ctx, http.MethodPost, s.path()+"?fieldValidation=Strict", body); err != nil {
		return withAdvice("creating PipelineRun "+name, err)
	}
	return nil
}

// delete also removes the run's pods and volume, since the run owns them.
func (s series) delete(ctx context.Context, name string) error {
	_, err := s.api.Do(ctx, http.MethodDelete, s.path()+"/"+url.PathEscape(name)+"?propagationPolicy=Background", nil)
	if err != nil && !kube.IsStatus(err, http.StatusNotFound) {
		return withAdvice("deleting PipelineRun "+name, err)
	}
	return nil
}

func withAdvice(action string, err error) error {
	err = fmt.Errorf("%s: %w", action, err)
	switch {
	case kube.IsStatus(err, http.StatusForbidden):
		return fault.Advise(err, "give the pod's service account the recatalog-trigger role from pipelines/rbac.yaml")
	case kube.IsStatus(err, http.StatusNotFound):
		return fault.Advise(err, "check that Tekton Pipelines is installed and that the namespace exists")
	case kube.IsStatus(err, http.StatusBadRequest), kube.IsStatus(err, http.StatusUnprocessableEntity):
		return fault.Advise(err, "correct the template")
	}
	return err
}
