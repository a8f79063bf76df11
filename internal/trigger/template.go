package trigger

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/fault"
)

// SeriesLabel ties together the runs that must not overlap and that are pruned together.
const SeriesLabel = "recatalog.io/series"

// Template is a PipelineRun that has no name yet.
type Template struct{ run manifest }

type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string            `json:"name,omitempty"`
		GenerateName string            `json:"generateName,omitempty"`
		Namespace    string            `json:"namespace,omitempty"`
		Labels       map[string]string `json:"labels,omitempty"`
		Annotations  map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

// LoadTemplate reads a PipelineRun from a YAML file.
func LoadTemplate(path string) (Template, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Template{}, fault.Usagef("reading the template: %w", err)
	}
	var run manifest
	if err := yaml.UnmarshalStrict(content, &run); err != nil {
		return Template{}, fault.Usagef("template %s: %w", path, err)
	}
	var problem string
	switch {
	case run.APIVersion != "tekton.dev/v1" || run.Kind != "PipelineRun" || len(run.Spec) == 0:
		problem = "must be a tekton.dev/v1 PipelineRun with a spec"
	case run.Metadata.GenerateName == "" || run.Metadata.Name != "":
		problem = "needs metadata.generateName and no metadata.name, since each run gets its own"
	case run.Metadata.Labels[SeriesLabel] == "":
		problem = fmt.Sprintf("needs the label %s, by which its earlier runs are found", SeriesLabel)
	default:
		return Template{run}, nil
	}
	return Template{}, fault.Usagef("template %s %s; start from pipelines/run.yaml", path, problem)
}

type param struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// WithParam sets a string param, in place of any that the template has by that name.
func (t Template) WithParam(name, value string) (Template, error) {
	var spec map[string]json.RawMessage
	var given struct {
		Params []param `json:"params"`
	}
	if err := errors.Join(json.Unmarshal(t.run.Spec, &spec), json.Unmarshal(t.run.Spec, &given)); err != nil || spec == nil {
		return t, fault.Usagef("the template's spec or its params are malformed; start from pipelines/run.yaml")
	}
	quoted, _ := json.Marshal(value) // all that follows has been JSON
	spec["params"], _ = json.Marshal(append(slices.DeleteFunc(given.Params, func(p param) bool { return p.Name == name }), param{name, quoted}))
	t.run.Spec, _ = json.Marshal(spec)
	return t, nil
}

func (t Template) prefix() string { return t.run.Metadata.GenerateName }
func (t Template) series() string { return t.run.Metadata.Labels[SeriesLabel] }

func (t Template) marshalWithName(name string) ([]byte, error) {
	run := t.run
	run.Metadata.Name, run.Metadata.GenerateName = name, ""
	return json.Marshal(run)
}
