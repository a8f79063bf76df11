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

type objectMeta struct {
	Name       string    `json:"name"`
	UID        string    `json:"uid"`
	Created    time.Time `json:"creationTimestamp"`
	Finalizers []string  `json:"finalizers"`
	Owners     []struct {
		UID string `json:"uid"`
	} `json:"ownerReferences"`
}

type run struct {
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		Status string `json:"status"`
	} `json:"spec"`
	Status status `json:"status"`
}

const cancelled = "Cancelled"

// status is what a PipelineRun's and a TaskRun's have in common.
type status struct {
	Conditions []condition `json:"conditions"`
	Started    time.Time   `json:"startTime"`
	Completed  time.Time   `json:"completionTime"`
	Results    []result    `json:"results"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// succeeded is empty until Tekton has seen the run.
func (s status) succeeded() condition {
	for _, c := range s.Conditions {
		if c.Type == "Succeeded" {
			return c
		}
	}
	return condition{}
}

func (s status) failed() bool   { return s.succeeded().Status == "False" }
func (s status) finished() bool { return s.failed() || s.succeeded().Status == "True" }

func (s series) namespace() string { return cmp.Or(s.template.run.Metadata.Namespace, s.api.Namespace) }

// path is that of one of Tekton's collections, or of an object in it.
func (s series) path(parts ...string) string {
	return (&url.URL{Path: "/apis/tekton.dev/v1/namespaces"}).JoinPath(append([]string{s.namespace()}, parts...)...).String()
}

func (s series) claimPath(name string) string {
	return (&url.URL{Path: "/api/v1/namespaces"}).JoinPath(s.namespace(), "persistentvolumeclaims", name).String()
}

func list[T run | taskRun | claim](ctx context.Context, s series, path, selector string) ([]T, error) {
	reply, err := s.api.Do(ctx, http.MethodGet, path+"?"+url.Values{"labelSelector": {selector}}.Encode(), nil)
	if err != nil {
		return nil, err
	}
	var page struct {
		Items []T `json:"items"`
	}
	err = json.Unmarshal(reply, &page)
	return page.Items, err
}

func (s series) list(ctx context.Context) ([]run, error) {
	runs, err := list[run](ctx, s, s.path("pipelineruns"), SeriesLabel+"="+s.template.series())
	if err != nil {
		return nil, withAdvice("listing PipelineRuns", err)
	}
	return runs, nil
}

func (s series) create(ctx context.Context, name string) error {
	body, err := s.template.marshalWithName(name)
	if err != nil {
		return err
	}
	if _, err := s.api.Do(ctx, http.MethodPost, s.path("pipelineruns")+"?fieldValidation=Strict", body); err != nil {
		return withAdvice("creating PipelineRun "+name, err)
	}
	return nil
}

// delete also removes the run's pods and volume, since the run owns them.
func (s series) delete(ctx context.Context, name string) error {
	_, err := s.api.Do(ctx, http.MethodDelete, s.path("pipelineruns", name)+"?propagationPolicy=Background", nil)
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
