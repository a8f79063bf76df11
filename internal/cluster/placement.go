package cluster

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// OLM's install modes.
const (
	allNamespaces   = "AllNamespaces"
	ownNamespace    = "OwnNamespace"
	singleNamespace = "SingleNamespace"
	multiNamespace  = "MultiNamespace"
)

// group is a namespace's one OperatorGroup. With a second, OLM installs nothing there.
type group struct {
	namespace string
	builtIn   bool     // OLM installs both the namespace and the group
	modes     []string // those that every member supports, best first
	members   []model.Package
}

// placement holds the groups by namespace.
type placement map[string]*group

// NamespaceConflicts says, by name, why packages cannot share the namespace that the config gives them with those before them.
func NamespaceConflicts(packages []model.Package, c *config.Config) map[string]error {
	placed, _ := builtInGroups(c)
	conflicts := map[string]error{}
	for _, pkg := range packages {
		if err := placed.tryAdd(c.Package(pkg.Name).Namespace, pkg); err != nil {
			conflicts[pkg.Name] = err
		}
	}
	return conflicts
}

func (p placement) tryAdd(namespace string, pkg model.Package) error {
	if !p.fits(namespace, pkg) {
		return fault.Usagef("package %q supports the install modes %q, but the OperatorGroup of namespace %q allows only %q; set another namespace for the package",
			pkg.Name, pkg.Head().Install.Modes, namespace, p[namespace].modes)
	}
	p.add(namespace, pkg)
	return nil
}

// place gives each package a namespace. The config's choices come first; any other package takes the first
// candidate whose group it can share, unless it may not resolve. Dependencies are then brought together.
func place(pub *model.Publication, c *config.Config) (*layout, error) {
	placed, shared := builtInGroups(c)
	l := &layout{placement: placed, operators: newOperators(pub, c), config: c, at: map[string]string{}}
	var conflicts []error
	var unassigned, unmet []string
	for _, pkg := range pub.Packages {
		namespace := c.Package(pkg.Name).Namespace
		switch {
		case len(pkg.Bundles) == 0:
		case namespace != "":
			conflicts = append(conflicts, l.tryAdd(namespace, l.operators[pkg.Name]))
			l.at[pkg.Name] = namespace
		case l.operators.unmet(pkg.Name) != "":
			unmet = append(unmet, pkg.Name)
		default:
			unassigned = append(unassigned, pkg.Name)
		}
	}
	for _, name := range unassigned {
		candidates := []string{l.operators[name].Head().Install.Namespace, shared, label(name)}
		candidates = slices.DeleteFunc(candidates, func(namespace string) bool { return !mayChoose(namespace, c) })
		l.put(l.firstFit(candidates, l.operators[name]), name)
	}
	for _, name := range unmet {
		l.put(l.unused(name), name)
	}
	if err := errors.Join(conflicts...); err != nil {
		return l, err
	}
	l.gatherDependencies()
	return l, nil
}

// unused finds a package a namespace that no other has, and that no cluster shares among operators.
func (l *layout) unused(name string) string {
	candidates := []string{l.operators[name].Head().Install.Namespace, label(name), hashed("operator-" + name)}
	for n := 0; ; n++ {
		namespace := candidates[n]
		if mayChoose(namespace, l.config) && l.placement[namespace] == nil && namespace != "operators" && namespace != "openshift-operators" {
			return namespace
		}
		candidates = append(candidates, hashed(candidates[len(candidates)-1]))
	}
}

func (l *layout) put(namespace, name string) {
	l.add(namespace, l.operators[name])
	l.at[name] = namespace
}

// remove leaves a group's modes as they are, so that its other members watch what they did.
func (l *layout) remove(name string) {
	g := l.placement[l.at[name]]
	g.members = slices.DeleteFunc(g.members, func(pkg model.Package) bool { return pkg.Name == name })
	if len(g.members) == 0 && !g.builtIn {
		delete(l.placement, g.namespace)
	}
}

// builtInGroups returns the groups that come with OLM, and the namespace of the one for all namespaces.
func builtInGroups(c *config.Config) (placement, string) {
	shared, own := "operators", "olm"
	if isOpenShift(c) {
		shared, own = "openshift-operators", "openshift-operator-lifecycle-manager"
	}
	return placement{
		shared: {namespace: shared, builtIn: true, modes: []string{allNamespaces}},
		own:    {namespace: own, builtIn: true, modes: []string{ownNamespace}},
	}, shared
}

func isOpenShift(c *config.Config) bool { return strings.HasPrefix(c.Cluster.Namespace, "openshift-") }

// mayChoose keeps a catalog from placing an operator in the cluster's own namespaces.
func mayChoose(namespace string, c *config.Config) bool {
	return isLabel(namespace) && !strings.HasPrefix(namespace, "kube-") &&
		!slices.Contains([]string{"default", "olm", "openshift-operator-lifecycle-manager", "openshift-monitoring", c.Cluster.Namespace}, namespace)
}

// installModes lists them, best first.
func installModes() []string {
	return []string{allNamespaces, ownNamespace, singleNamespace, multiNamespace}
}

func supportedModes(pkg model.Package) []string {
	if supported := intersect(installModes(), pkg.Head().Install.Modes); len(supported) > 0 {
		return supported
	}
	return installModes() // no group can help such a bundle, so it rules none out
}

// commonModes lists the install modes that suit both pkg and the namespace's group, best first.
func (p placement) commonModes(namespace string, pkg model.Package) []string {
	supported := supportedModes(pkg)
	if g := p[namespace]; g != nil {
		return intersect(g.modes, supported)
	}
	return supported
}

func (p placement) fits(namespace string, pkg model.Package) bool {
	return len(p.commonModes(namespace, pkg)) > 0
}

// firstFit falls back to a generated namespace if no candidate fits.
func (p placement) firstFit(candidates []string, pkg model.Package) string {
	for _, namespace := range candidates {
		if p.fits(namespace, pkg) {
			return namespace
		}
	}
	namespace := hashed("operator-" + pkg.Name)
	for !p.fits(namespace, pkg) {
		namespace = hashed(namespace)
	}
	return namespace
}

// add puts pkg into a namespace that fits it.
func (p placement) add(namespace string, pkg model.Package) {
	modes := p.commonModes(namespace, pkg)
	if p[namespace] == nil {
		p[namespace] = &group{namespace: namespace}
	}
	g := p[namespace]
	g.modes = modes
	g.members = append(g.members, pkg)
}

// namespaces lists those that have a Subscription.
func (p placement) namespaces() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(namespace string) bool { return len(p[namespace].members) == 0 })
}

// targets lists the namespaces that the group watches; none means all. OLM
// lets an operator watch its own only under OwnNamespace.
func (g *group) targets() []string {
	switch g.modes[0] {
	case ownNamespace:
		return []string{g.namespace}
	case singleNamespace:
		return []string{label(g.namespace + "-watched")}
	case multiNamespace:
		return []string{label(g.namespace + "-watched"), label(g.namespace + "-watched-2")}
	}
	return nil
}

func intersect(ordered, other []string) []string {
	return slices.DeleteFunc(slices.Clone(ordered), func(s string) bool { return !slices.Contains(other, s) })
}
