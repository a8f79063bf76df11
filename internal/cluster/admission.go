package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/recipe"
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

// scope is where a policy changes images.
type scope struct {
	infix string // of the policy's name
	owned string // an expression for the objects to leave alone
	rules []resourceRule
}

func matching(group string, resources ...string) resourceRule {
	return resourceRule{[]string{group}, []string{"v1"}, []string{"CREATE", "UPDATE"}, resources}
}

var (
	podScope      = scope{"", ownedPodExpression, []resourceRule{matching("", "pods", "pods/ephemeralcontainers")}}
	workloadScope = scope{"-workloads", ownedReplicaSetExpression, []resourceRule{
		matching("", "pods"), matching("apps", "daemonsets", "deployments", "replicasets", "statefulsets"), matching("batch", "cronjobs", "jobs")}}
)

// admissionPolicy shards the mapping over policies. No name is in two shards
// of a scope and no result is a name, so their order does not matter.
func admissionPolicy(pub *model.Publication, c *config.Config, api string) (file, error) {
	mirror, name, all := c.Layout().PullAs, catalogName(c), NewMapping(pub, c)
	inWorkloads, err := workloadImages(all, pub, c)
	if err != nil {
		return file{}, err
	}
	f := file{kind: AdmissionPolicy, notes: []string{
		"Optional. Points mirrored images at the mirror, by digest, in the namespaces that opt in:",
		"  kubectl label namespace NAME " + optInLabel + "=true",
	}}
	add := func(s scope, m Mapping) error {
		tables, err := m.tables(mirror, tableBytes)
		if len(tables) == 0 {
			tables = []string{"{'':{'':''}}"} // typed like any other, and it replaces an earlier mapping
		}
		for shard, shardTables := range slices.Collect(slices.Chunk(tables, tablesPerPolicy)) {
			meta := metadata{Name: fmt.Sprintf("recatalog-%s%s-%d", name, s.infix, shard), Labels: map[string]string{catalogLabel: name}}
			f.objects = append(f.objects,
				newObject("admissionregistration.k8s.io/"+api, "MutatingAdmissionPolicy", meta, policy(s, variables(mirror.String(), s.owned, shardTables))),
				newObject("admissionregistration.k8s.io/"+api, "MutatingAdmissionPolicyBinding", meta, bindingSpec{meta.Name}))
		}
		return err
	}
	err = add(podScope, all)
	if err == nil && len(inWorkloads) > 0 {
		err = add(workloadScope, inWorkloads)
	}
	return f, err
}

// workloadImages keeps the repositories of the packages that ask for it, unless an operator that does not has them too.
func workloadImages(all Mapping, pub *model.Publication, c *config.Config) (Mapping, error) {
	allowed, refused := map[target]bool{}, map[target]bool{}
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) == 0 {
			continue
		}
		admission, err := recipe.Admission(c.Package(pkg.Name), pkg.Bundles[len(pkg.Bundles)-1].Version)
		if err != nil {
			return nil, err
		}
		paths := refused
		if admission == config.AdmitWorkloads {
			paths = allowed
		}
		for _, bundle := range pkg.Bundles {
			for _, r := range bundle.References {
				paths[target{cache: r.Cache, path: r.Path}] = true
			}
		}
	}
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(_ ref.Image, to target) bool {
		repository := target{cache: to.cache, path: to.path}
		return !allowed[repository] || refused[repository]
	})
	return kept, nil
}

func policy(s scope, variables []variable) policySpec {
	spec := policySpec{
		FailurePolicy:      "Ignore",   // a fallback must not block pods that do not need it
		ReinvocationPolicy: "IfNeeded", // webhooks add containers after us
		Variables:          variables,
		Mutations:          []mutation{{PatchType: "JSONPatch"}},
	}
	spec.Mutations[0].JSONPatch.Expression = patchExpression
	spec.Match.Namespaces.Labels = map[string]string{optInLabel: "true"}
	spec.Match.Rules = s.rules
	return spec
}
