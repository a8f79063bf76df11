package cluster

import (
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

const (
	optInLabel   = "recatalog.io/rewrite-images"
	catalogLabel = "recatalog.io/catalog"

	// CEL rejects an expression of more than 100,000 characters. Two tables
	// keep a policy within the 256 KiB annotation in which kubectl apply
	// stores a copy of it, and so well within etcd's 1.5 MiB.
	tableBytes      = 95_000
	tablesPerPolicy = 2
)

// policySpec has no matchConditions: beside variables, they can make an API
// server reject the policy (kubernetes/kubernetes#134808).
type policySpec struct {
	Match struct {
		Namespaces struct {
			Labels map[string]string `yaml:"matchLabels"`
		} `yaml:"namespaceSelector"`
		Rules []resourceRule `yaml:"resourceRules"`
	} `yaml:"matchConstraints"`
	FailurePolicy      string     `yaml:"failurePolicy"`
	ReinvocationPolicy string     `yaml:"reinvocationPolicy"`
	Variables          []variable `yaml:"variables"`
	Mutations          []mutation `yaml:"mutations"`
}

type resourceRule struct {
	Groups     []string `yaml:"apiGroups,flow"`
	Versions   []string `yaml:"apiVersions,flow"`
	Operations []string `yaml:"operations,flow"`
	Resources  []string `yaml:"resources,flow"`
}

type variable struct {
	Name       string `yaml:"name"`
	Expression string `yaml:"expression"`
}

type mutation struct {
	PatchType string `yaml:"patchType"`
	JSONPatch struct {
		Expression string `yaml:"expression"`
	} `yaml:"jsonPatch"`
}

type bindingSpec struct {
	PolicyName string `yaml:"policyName"`
}

// admissionPolicy shards the mapping over policies. No name is in two shards
// and no result is a name, so their order does not matter.
func admissionPolicy(pub *model.Publication, c *config.Config, api string) (file, error) {
	mirror := c.Layout().PullAs
	name := catalogName(c)
	tables, err := NewMapping(pub, c).tables(mirror, tableBytes)
	if err != nil {
		return file{}, err
	}
	if len(tables) == 0 {
		tables = []string{"{'':{'':''}}"} // typed like any other, and it replaces an earlier mapping
	}
	f := file{kind: AdmissionPolicy, notes: []string{
		"Optional. Points mirrored images at the mirror, by digest, in the namespaces that opt in:",
		"  kubectl label namespace NAME " + optInLabel + "=true",
	}}
	shard := 0
	for shardTables := range slices.Chunk(tables, tablesPerPolicy) {
		meta := metadata{Name: fmt.Sprintf("recatalog-%s-%d", name, shard), Labels: map[string]string{catalogLabel: name}}
		f.objects = append(f.objects,
			object{"admissionregistration.k8s.io/" + api, "MutatingAdmissionPolicy", meta, policy(variables(mirror.String(), shardTables))},
			object{"admissionregistration.k8s.io/" + api, "MutatingAdmissionPolicyBinding", meta, bindingSpec{meta.Name}})
		shard++
	}
	return f, nil
}

func policy(variables []variable) policySpec {
	spec := policySpec{
		FailurePolicy:      "Ignore",   // a fallback must not block pods that do not need it
		ReinvocationPolicy: "IfNeeded", // webhooks add containers after us
		Variables:          variables,
		Mutations:          []mutation{{PatchType: "JSONPatch"}},
	}
	spec.Mutations[0].JSONPatch.Expression = patchExpression
	spec.Match.Namespaces.Labels = map[string]string{optInLabel: "true"}
	rule := func(group string, resources ...string) resourceRule {
		return resourceRule{[]string{group}, []string{"v1"}, []string{"CREATE", "UPDATE"}, resources}
	}
	spec.Match.Rules = []resourceRule{
		rule("", "pods", "pods/ephemeralcontainers"),
		rule("apps", "daemonsets", "deployments", "replicasets", "statefulsets"),
		rule("batch", "cronjobs", "jobs"),
	}
	return spec
}
