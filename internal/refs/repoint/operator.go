package repoint

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Operator is what a bundle runs, and what it tells that about images.
type Operator struct {
	Containers []Container
	Pin        bool // every reference gets a digest

	// Passed has the repositories that the operator is given, and so does not take from its own image.
	Passed map[string]bool
	// Configured has the repositories and prefixes that a recipe or the config sets.
	Configured, Prefixes []string
	// Expected has the repositories whose version a recipe or the config wants from the operator's image.
	Expected []recipe.ImageNeed
}

// Container is one of the CSV's.
type Container struct {
	Target        string // deployment/name
	Image         ref.Image
	Command, Args []string
	Env           map[string]string // those that it gets; a value may be unknown, and so empty
	HasEnvFrom    bool

	IsInit     bool
	IsOperator bool // recipes are for this one
}

// Limits on what is kept of a CSV's containers, which aliases can repeat.
const (
	maxContainers = 64
	maxItems      = 500
)

func describeOperator(csv *yaml.Node, name string, plan *recipe.Plan, images []Need) Operator {
	o := Operator{Passed: map[string]bool{}, Expected: plan.Embedded, Pin: plan.Pin == config.PinAll}
	for _, need := range images {
		o.Passed[need.Image.Name()] = o.Passed[need.Image.Name()] || slices.ContainsFunc(need.Uses, reachesOperator)
	}
	own := operatorContainer(csv, name).node
	for _, list := range []string{"containers", "initContainers"} {
		for _, c := range containersIn(csv, list) {
			described := describeContainer(c)
			described.IsInit, described.IsOperator = list != "containers", c.node == own
			o.Containers = append(o.Containers, described)
			if len(o.Containers) > maxContainers {
				break
			}
		}
	}
	for _, s := range plan.Settings {
		o.addSetting(s)
	}
	return o
}

// HasTooMany says whether Containers leaves some out.
func (o Operator) HasTooMany() bool { return len(o.Containers) > maxContainers }

// reachesOperator is false for relatedImages, samples and a container's own image, which no operator reads its defaults from.
func reachesOperator(use model.Use) bool {
	switch field := use.Field; {
	case strings.HasPrefix(field, "spec.install."):
		return !strings.HasSuffix(field, "].image")
	case strings.HasPrefix(field, "spec.versions[") || strings.HasPrefix(field, "spec.validation."):
		return strings.Contains(field, ".default")
	default:
		return strings.HasPrefix(field, "data.") || strings.HasPrefix(field, "stringData.")
	}
}

func describeContainer(c container) Container {
	items := func(key string) []*yaml.Node {
		list := splice.Items(c.node, key)
		return list[:min(len(list), maxItems)]
	}
	text := func(n *yaml.Node) string { return strings.Clone(scan.Shorten(splice.Text(n))) }
	described := Container{Target: c.target, Env: map[string]string{}, HasEnvFrom: len(items("envFrom")) > 0,
		Command: model.Convert(items("command"), text), Args: model.Convert(items("args"), text)}
	described.Image, _ = ref.Parse(splice.Text(c.node, "image")) // scan.Find reports an invalid one
	for _, env := range items("env") {
		described.Env[text(splice.Get(env, "name"))] = text(splice.Get(env, "value"))
	}
	return described
}

func (o *Operator) addSetting(s recipe.Setting) {
	for _, part := range s.Parts {
		switch part.Form {
		case recipe.Literal, recipe.File:
		case recipe.Prefix:
			o.Prefixes = append(o.Prefixes, part.Upstream.String())
		default:
			o.Passed[part.Image.Name()] = true
			o.Configured = append(o.Configured, part.Image.Name())
		}
	}
	for _, c := range o.Containers {
		if s.Kind == recipe.Env && c.Target == s.Target {
			c.Env[s.Name] = s.Parts[0].Text
		}
	}
}
