package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
)

type operatorGroupSpec struct {
	Targets []string `yaml:"targetNamespaces,omitempty"`
}

type subscriptionSpec struct {
	Package         string `yaml:"name"`
	Channel         string `yaml:"channel,omitempty"`
	Source          string `yaml:"source"`
	SourceNamespace string `yaml:"sourceNamespace"`
	Config          struct {
		Env []envVar `yaml:"env"`
	} `yaml:"config,omitempty"`
}

// subscriptions returns one file per package, sorted. Each can be applied alone, so
// packages that share a namespace each carry the same OperatorGroup.
func subscriptions(placed placement, c *config.Config) []file {
	inUse := placed.namespaces()
	for _, namespace := range placed.namespaces() {
		inUse = append(inUse, placed[namespace].targets()...)
	}
	env := proxyEnv(c, inUse)
	var files []file
	for _, g := range placed {
		for _, pkg := range g.members {
			spec := subscriptionSpec{Package: pkg.Name, Channel: pkg.DefaultChannel, Source: catalogName(c), SourceNamespace: c.Cluster.Namespace}
			spec.Config.Env = env
			subscription := newObject("operators.coreos.com/v1alpha1", "Subscription", metadata{Name: label(pkg.Name), Namespace: g.namespace}, spec)
			files = append(files, file{kind: Subscriptions, pkg: pkg.Name, notes: g.notes(c, env), objects: append(g.objects(), subscription)})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.pkg, b.pkg) })
	return files
}

// objects returns what must exist before a Subscription in the group's namespace can work.
func (g *group) objects() []object {
	if g.builtIn {
		return nil
	}
	var objects []object
	for _, namespace := range sortedSet(append(g.targets(), g.namespace)) {
		objects = append(objects, namespaceObject(namespace))
	}
	return append(objects, newObject("operators.coreos.com/v1", "OperatorGroup", metadata{Name: g.namespace, Namespace: g.namespace}, operatorGroupSpec{g.targets()}))
}

func (g *group) notes(c *config.Config, env []envVar) []string {
	var notes []string
	if g.builtIn {
		notes = append(notes, fmt.Sprintf("The namespace %s and its OperatorGroup come with OLM.", g.namespace))
	} else {
		notes = append(notes, fmt.Sprintf("Omit the OperatorGroup if the namespace %s already has one.", g.namespace))
	}
	if secret := c.Cluster.PullSecret; secret != "" {
		notes = append(notes, secretNote(secret, g.namespace))
	}
	if slices.ContainsFunc(env, func(v envVar) bool { return v.From.Secret.Name != "" }) {
		notes = append(notes, fmt.Sprintf("Needs the Secret %s in the namespace %s, containing the proxy's URL with its credentials.", proxySecret, g.namespace))
	}
	return notes
}
