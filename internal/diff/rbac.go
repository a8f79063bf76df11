package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Rule is verbs that something has gained or lost on one resource, or a role that it is bound to.
type Rule struct {
	Change  Change `json:"change"`
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Grant
	Verbs []string `json:"verbs,omitempty"`
}

// Grant is a Rule without its verbs.
type Grant struct {
	Subject string `json:"subject"` // such as "ServiceAccount db-operator" or "ClusterRole db-viewer"
	Cluster bool   `json:"cluster"` // in every namespace; OLM widens the rest too for an operator that watches all

	APIGroup     string `json:"apiGroup,omitempty"`
	Resource     string `json:"resource,omitempty"`
	ResourceName string `json:"resourceName,omitempty"`
	URL          string `json:"url,omitempty"`
	Role         string `json:"role,omitempty"`
}

func (r Rule) String() string {
	what := strings.Join(r.Verbs, ", ") + " on " + cmp.Or(r.URL, strings.TrimSuffix(r.Resource+"."+r.APIGroup, "."))
	if r.ResourceName != "" {
		what += " named " + r.ResourceName
	}
	if r.Role != "" {
		what = "the rules of " + r.Role
	}
	if r.Cluster {
		return r.Subject + ", cluster-wide: " + what
	}
	return r.Subject + ": " + what
}

// permissions holds each Grant's verbs. A binding's one verb is "".
type permissions map[Grant]map[string]bool

func (m *manifests) grant(g Grant, verbs ...string) {
	for _, verb := range verbs {
		if !m.step() {
			return
		}
		if m.permissions[g] == nil {
			m.permissions[g] = map[string]bool{}
		}
		m.permissions[g][verb] = true
	}
}

func (m *manifests) addCSV(csv *yaml.Node) {
	for key, isCluster := range map[string]bool{"permissions": false, "clusterPermissions": true} {
		for _, account := range splice.Items(csv, "spec", "install", "spec", key) {
			m.addRules(Grant{Subject: "ServiceAccount " + splice.Text(account, "serviceAccountName"), Cluster: isCluster}, account)
		}
	}
}

func (m *manifests) addRole(kind string, role *yaml.Node) {
	name := kind + " " + splice.Text(role, "metadata", "name")
	m.addRules(Grant{Subject: name, Cluster: kind == "ClusterRole"}, role)
	for _, builtIn := range []string{"admin", "edit", "view"} {
		if splice.Text(role, "metadata", "labels", "rbac.authorization.k8s.io/aggregate-to-"+builtIn) == "true" {
			m.grant(Grant{Subject: "ClusterRole " + builtIn, Cluster: true, Role: name}, "")
		}
	}
	if splice.Get(role, "aggregationRule") != nil {
		m.grant(Grant{Subject: name, Cluster: true, Role: "the ClusterRoles that its aggregationRule selects"}, "")
	}
}

func (m *manifests) addBinding(kind string, binding *yaml.Node) {
	role := splice.Text(binding, "roleRef", "kind") + " " + splice.Text(binding, "roleRef", "name")
	for _, subject := range splice.Items(binding, "subjects") {
		m.grant(Grant{Subject: splice.Text(subject, "kind") + " " + splice.Text(subject, "name"), Cluster: kind == "ClusterRoleBinding", Role: role}, "")
	}
}

func (m *manifests) addRules(g Grant, holder *yaml.Node) {
	for _, rule := range splice.Items(holder, "rules") {
		if !m.step() {
			return
		}
		verbs, resources, names := m.texts(rule, "verbs"), m.texts(rule, "resources"), m.texts(rule, "resourceNames")
		if len(names) == 0 {
			names = []string{""}
		}
		for _, url := range m.texts(rule, "nonResourceURLs") {
			m.grant(Grant{Subject: g.Subject, Cluster: g.Cluster, URL: url}, verbs...)
		}
		for _, g.APIGroup = range m.texts(rule, "apiGroups") {
			for _, g.Resource = range resources {
				for _, g.ResourceName = range names {
					if !m.step() {
						return
					}
					m.grant(g, verbs...)
				}
			}
		}
	}
}

func (m *manifests) texts(n *yaml.Node, key string) (texts []string) {
	for _, item := range splice.Items(n, key) {
		if !m.step() {
			break
		}
		texts = append(texts, splice.Text(item))
	}
	return texts
}

// allows follows wildcards, and takes a permission in every namespace to cover one in a single namespace.
func (p permissions) allows(g Grant, verb string) bool {
	for _, g.Cluster = range []bool{g.Cluster, true} {
		for _, group := range []string{g.APIGroup, "*"} {
			for _, resource := range []string{g.Resource, "*"} {
				for _, name := range []string{g.ResourceName, ""} {
					verbs := p[Grant{g.Subject, g.Cluster, group, resource, name, g.URL, g.Role}]
					if verbs[verb] || verbs["*"] {
						return true
					}
				}
			}
		}
	}
	return false
}

// beyond lists what p allows and other does not.
func (p permissions) beyond(other permissions, change Change) (rules []Rule) {
	for g, all := range p {
		verbs := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(verb string) bool { return other.allows(g, verb) })
		if len(verbs) > 0 && g.Role != "" {
			rules = append(rules, Rule{Change: change, Grant: g})
		} else if len(verbs) > 0 {
			rules = append(rules, Rule{Change: change, Grant: g, Verbs: verbs})
		}
	}
	slices.SortFunc(rules, func(a, b Rule) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.APIGroup, b.APIGroup), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.String(), b.String()))
	})
	return rules
}
