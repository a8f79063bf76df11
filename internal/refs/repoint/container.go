package repoint

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

type container struct {
	target string // deployment/name
	node   *yaml.Node
}

func containers(csv *yaml.Node) []container { return containersIn(csv, "containers") }

// containersIn lists each container of the pods' lists at a key once, however many aliases name it.
func containersIn(csv *yaml.Node, key string) (all []container) {
	seen := map[*yaml.Node]bool{}
	for _, pod := range scan.Pods(csv) {
		list := splice.Get(pod.Spec, key)
		if seen[list] {
			continue
		}
		seen[list] = true
		for _, item := range splice.Items(list) {
			item = splice.Resolve(item)
			if splice.IsMapping(item) && !seen[item] {
				seen[item] = true
				all = append(all, container{pod.Deployment + "/" + scan.Shorten(splice.Text(item, "name")), item})
			}
		}
	}
	return all
}

// operatorContainer finds the container of that name, or with none given, the one that runs the operator.
func operatorContainer(csv *yaml.Node, name string) container {
	tests := []func(container) bool{func(c container) bool { return c.target == name || strings.HasSuffix(c.target, "/"+name) }}
	if name == "" {
		own := scan.Shorten(splice.Text(csv, "metadata", "annotations", "containerImage"))
		tests = []func(container) bool{
			func(c container) bool { return scan.Shorten(splice.Text(c.node, "image")) == own },
			func(c container) bool { return strings.HasSuffix(c.target, "/manager") },
			func(c container) bool { return !strings.HasSuffix(c.target, "proxy") },
			func(container) bool { return true },
		}
	}
	all := containers(csv)
	for _, test := range tests {
		if at := slices.IndexFunc(all, test); at >= 0 {
			return all[at]
		}
	}
	return container{target: name}
}

func (w *rewriter) applyToPods(file *splice.File, csv *yaml.Node) {
	done := map[*yaml.Node]bool{} // lists of secrets, which pods may share by an alias
	for _, pod := range scan.Pods(csv) {
		s, wanted := w.pullSecrets[pod.Deployment]
		if !wanted {
			continue
		}
		list := splice.Get(pod.Spec, "imagePullSecrets")
		var err error
		if !done[list] {
			err = addPullSecret(file, pod.Spec, s.Value)
		}
		done[list] = list != nil && list.Kind == yaml.SequenceNode
		w.outcomes[s] = err
	}
	all := containers(csv)
	for _, s := range w.settings {
		if s.Kind != recipe.Env && s.Kind != recipe.Arg {
			continue
		}
		switch at := slices.IndexFunc(all, func(c container) bool { return c.target == s.Target }); {
		case at >= 0 && s.Kind == recipe.Env:
			w.outcomes[s] = setEnv(file, all[at].node, s)
		case at >= 0 && s.Kind == recipe.Arg:
			w.outcomes[s] = setArg(file, all[at].node, s)
		}
	}
}

func addPullSecret(file *splice.File, pod *yaml.Node, name string) error {
	if slices.ContainsFunc(splice.Items(pod, "imagePullSecrets"), func(item *yaml.Node) bool { return splice.Text(item, "name") == name }) {
		return nil
	}
	return file.Append(pod, "imagePullSecrets", splice.Mapping("name", name))
}

// findEnv returns the last variable of a name, which is the one that counts.
func findEnv(container *yaml.Node, name string) *yaml.Node {
	for _, env := range slices.Backward(splice.Items(container, "env")) {
		if splice.Text(env, "name") == name {
			return splice.Resolve(env)
		}
	}
	return nil
}

func setEnv(file *splice.File, container *yaml.Node, s model.Setting) error {
	switch env := findEnv(container, s.Name); {
	case env == nil:
		return file.Append(container, "env", splice.Mapping("name", s.Name, "value", s.Value))
	case splice.IsMapping(splice.Get(env, "valueFrom")):
		return errors.New("the bundle fills this variable with valueFrom; set it in the Subscription's spec.config.env instead")
	default:
		return file.Set(env, "value", splice.String(s.Value))
	}
}

// setArg replaces a flag at its last occurrence, or else appends it. The setting's Value is the entire argument.
func setArg(file *splice.File, container *yaml.Node, s model.Setting) error {
	_, value, hasValue := strings.Cut(s.Value, "=")
	for _, key := range []string{"args", "command"} {
		list, items := splice.Get(container, key), splice.Items(container, key)
		for at, item := range slices.Backward(items) {
			flag, _, joined := strings.Cut(scan.Shorten(splice.Text(item)), "=")
			if !strings.HasPrefix(flag, "-") || strings.TrimLeft(flag, "-") != strings.TrimLeft(s.Name, "-") {
				continue
			}
			if hasValue && !joined && at+1 < len(items) && !strings.HasPrefix(splice.Text(items[at+1]), "-") {
				return file.SetItem(list, at+1, splice.String(value))
			}
			return file.SetItem(list, at, splice.String(s.Value))
		}
	}
	return file.Append(container, "args", splice.String(s.Value))
}
