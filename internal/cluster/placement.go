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

// place gives each package a namespace. The config's choices come first; any
// other package takes the first candidate whose group it can share.
func place(pub *model.Publication, c *config.Config) (placement, error) {
	placed, shared := builtInGroups(c)
	var conflicts []error
	var unassigned []model.Package
	for _, pkg := range pub.Packages {
		namespace := c.Package(pkg.Name).Namespace
		switch {
		case len(pkg.Bundles) == 0:
		case namespace == "":
			unassigned = append(unassigned, pkg)
		default:
			conflicts = append(conflicts, placed.tryAdd(namespace, pkg))
		}
	}
	for _, pkg := range unassigned {
		candidates := []string{pkg.Head().Install.Namespace, shared, label(pkg.Name)}
		candidates = slices.DeleteFunc(candidates, func(namespace string) bool { return !mayChoose(namespace, c) })
		placed.add(placed.firstFit(candidates, pkg), pkg)
	}
	return placed, errors.Join(conflicts...)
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

// commonModes lists the install modes that suit both pkg and the namespace's group, best first.
func (p placement) commonModes(namespace string, pkg model.Package) []string {
	known := []string{allNamespaces, ownNamespace, singleNamespace, multiNamespace}
	supported := intersect(known, pkg.Head().Install.Modes)
	if len(supported) == 0 {
		supported = known // no group can help such a bundle, so it rules none out
	}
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
