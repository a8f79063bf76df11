package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/recipe"
)

type operatorGroupSpec struct {
	Targets []string `yaml:"targetNamespaces,omitempty"`
}

type subscriptionSpec struct {
	Package         string             `yaml:"name"`
	Channel         string             `yaml:"channel,omitempty"`
	Source          string             `yaml:"source"`
	SourceNamespace string             `yaml:"sourceNamespace"`
	Approval        olm.Approval       `yaml:"installPlanApproval,omitempty"`
	StartingCSV     string             `yaml:"startingCSV,omitempty"`
	Config          subscriptionConfig `yaml:"config,omitempty"`
}

// subscriptionConfig is OLM's own type, which knows only JSON.
type subscriptionConfig olm.SubscriptionConfig

func (s subscriptionConfig) MarshalYAML() (any, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	err = yaml.Unmarshal(text, &fields)
	return fields, err
}

// subscriptions returns one file per package, sorted. Each can be applied alone, so
// packages that share a namespace each carry the same OperatorGroup.
func subscriptions(l *layout) []file {
	c, inUse := l.config, l.namespaces()
	for _, namespace := range l.namespaces() {
		inUse = append(inUse, l.placement[namespace].targets()...)
	}
	proxy := proxyEnv(c, inUse)
	return model.Convert(l.operators.names(), func(name string) file {
		pkg, g := l.operators[name], l.placement[l.at[name]]
		fields := c.SubscriptionOf(name, carriedEnv(pkg, c.Package(name)))
		spec := subscriptionSpec{Package: name, Channel: pkg.DefaultChannel, Source: cmp.Or(fields.CatalogSource, catalogName(c)),
			SourceNamespace: cmp.Or(fields.CatalogSourceNamespace, c.Cluster.Namespace), Approval: fields.InstallPlanApproval, StartingCSV: fields.StartingCSV,
			Config: subscriptionConfig(*cmp.Or(fields.Config, &olm.SubscriptionConfig{}))}
		spec.Config.Env = config.MergeEnv(proxy, spec.Config.Env)
		meta := metadata{Name: label(name), Namespace: g.namespace, Labels: fields.Labels, Annotations: fields.Annotations}
		f := file{kind: Subscriptions, pkg: name, notes: g.notes(c, proxy), objects: append(g.objects(), newObject("operators.coreos.com/v1alpha1", "Subscription", meta, spec))}
		if spec.Approval == olm.ApprovalManual {
			f.notes = append(f.notes, fmt.Sprintf("Manual approval holds for every operator in the namespace %s, since they share their InstallPlans.", g.namespace))
		}
		warnings := slices.Concat(l.warnings(name), missingFromCatalog(pkg, spec, g.namespace))
		for _, warning := range warnings {
			f.notes = append(f.notes, warning+".")
		}
		f.warning = strings.Join(warnings, ". ")
		return f
	})
}

// carriedEnv is what the package's env sets, which OLM passes on to an operator that is installed already.
// A plain value comes from the config, and so needs no run; one that names the mirror, from the published bundle.
func carriedEnv(pkg model.Package, entry config.Package) (env []corev1.EnvVar) {
	settings := pkg.Head().Settings
	for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
		n := slices.IndexFunc(settings, func(s model.Setting) bool { return s.By == recipe.ByConfig && s.Kind == recipe.Env && s.Name == name })
		switch value := entry.Env[name]; {
		case !entry.CarriesEnv(name):
		case !strings.Contains(value, "${"):
			env = append(env, corev1.EnvVar{Name: name, Value: value})
		case n >= 0:
			env = append(env, corev1.EnvVar{Name: name, Value: settings[n].Value})
		}
	}
	return env
}

// missingFromCatalog only warns, since an operator that is installed does not mind that its startingCSV has left the catalog.
func missingFromCatalog(pkg model.Package, spec subscriptionSpec, namespace string) []string {
	n := slices.IndexFunc(pkg.Channels, func(channel model.Channel) bool { return channel.Name == spec.Channel })
	switch {
	case n < 0 && len(pkg.Channels) > 0:
		return []string{fmt.Sprintf("%s has no published channel %+q, so nothing in %s resolves; correct subscription.channel, or add it to the package's channels", label(pkg.Name), spec.Channel, namespace)}
	case n >= 0 && spec.StartingCSV != "" && !slices.ContainsFunc(pkg.Channels[n].Entries, func(entry model.Entry) bool { return entry.Name == spec.StartingCSV }):
		return []string{fmt.Sprintf("the published channel of %s lacks its startingCSV %+q, so until it is installed nothing in %s resolves; select that version, or remove the key", label(pkg.Name), spec.StartingCSV, namespace)}
	}
	return nil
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

func (g *group) notes(c *config.Config, env []corev1.EnvVar) []string {
	var notes []string
	if g.builtIn {
		notes = append(notes, fmt.Sprintf("The namespace %s and its OperatorGroup come with OLM.", g.namespace))
	} else {
		notes = append(notes, fmt.Sprintf("Omit the OperatorGroup if the namespace %s already has one.", g.namespace))
	}
	if secret := c.Cluster.PullSecret; secret != "" {
		notes = append(notes, secretNote(secret, g.namespace))
	}
	if slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil }) {
		notes = append(notes, fmt.Sprintf("Needs the Secret %s in the namespace %s, containing the proxy's URL with its credentials.", proxySecret, g.namespace))
	}
	return notes
}
