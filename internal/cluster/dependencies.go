package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// OLM resolves each namespace alone. It installs a dependency that has no Subscription there beside its
// dependent, and one Subscription that cannot resolve stops all the others in its namespace.

// operators is the published packages, by name. Each one's DefaultChannel is the channel that its Subscription follows.
type operators map[string]model.Package

func newOperators(pub *model.Publication, c *config.Config) operators {
	o := operators{}
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) == 0 {
			continue
		}
		if channel := c.SubscriptionOf(pkg.Name, nil).Channel; channel != "" {
			pkg.DefaultChannel = channel
		}
		o[pkg.Name] = pkg
	}
	// A dependency's default channel may not have the version that is needed.
	for name, channels := range o.neededChannels() {
		if pkg := o[name]; len(channels) > 0 && !slices.Contains(channels, pkg.DefaultChannel) && c.SubscriptionOf(name, nil).Channel == "" {
			pkg.DefaultChannel = channels[0]
			o[name] = pkg
		}
	}
	return o
}

func (o operators) names() []string { return slices.Sorted(maps.Keys(o)) }

// neededChannels lists each provider's channels that suit all its dependents.
func (o operators) neededChannels() map[string][]string {
	needed := map[string][]string{}
	for _, name := range o.names() {
		for _, provider := range o.providers(name) {
			if earlier, isKnown := needed[provider.Package]; isKnown {
				provider.Channels = intersect(earlier, provider.Channels)
			}
			needed[provider.Package] = provider.Channels
		}
	}
	return needed
}

func (o operators) providers(name string) []model.Provider {
	return slices.DeleteFunc(slices.Clone(o[name].Head().Requires), func(p model.Provider) bool { return o[p.Package].Name == "" })
}

// closure lists what OLM installs beside a package, the nearest first.
func (o operators) closure(name string) []string {
	all := []string{name}
	for n := 0; n < len(all); n++ {
		for _, provider := range o.providers(all[n]) {
			if !slices.Contains(all, provider.Package) {
				all = append(all, provider.Package)
			}
		}
	}
	return all[1:]
}

// unmet names the package, itself or one that it needs, which has a dependency that the catalog does not meet; or returns "".
func (o operators) unmet(name string) string {
	for _, needed := range append([]string{name}, o.closure(name)...) {
		pkg := o[needed]
		if slices.ContainsFunc(pkg.Findings, func(f model.Finding) bool { return f.Kind == model.Dependency && f.Bundle == pkg.Head().Name }) {
			return needed
		}
	}
	return ""
}

// layout is the operators in their namespaces.
type layout struct {
	placement
	operators operators
	config    *config.Config
	at        map[string]string // the namespace of each package
}

// gatherDependencies moves packages together where a second copy of a dependency would fail. The others stay.
func (l *layout) gatherDependencies() {
	hopeless := map[string]bool{}
	for moved := true; moved; {
		moved = false
		for _, name := range l.operators.names() {
			// A package that may not resolve joins none that can.
			needed := slices.DeleteFunc(l.failing(name), func(provider string) bool {
				return (l.operators.unmet(provider) == "") != (l.operators.unmet(name) == "")
			})
			if len(needed) > 0 && !hopeless[name] {
				hopeless[name] = !l.gather(l.tiedTo(append(needed, name)))
				moved = moved || !hopeless[name]
			}
		}
	}
}

// failing lists the dependencies whose copy beside a package would fail: for
// its install modes, or because two operators would own one API in a namespace.
func (l *layout) failing(name string) []string {
	here := l.placement[l.at[name]]
	return slices.DeleteFunc(l.operators.closure(name), func(provider string) bool {
		there := l.placement[l.at[provider]]
		return here == there || here.modes[0] != allNamespaces && there.modes[0] != allNamespaces && slices.Contains(supportedModes(l.operators[provider]), here.modes[0])
	})
}

// tiedTo adds the packages that must move with these, as they share a namespace and a dependency.
func (l *layout) tiedTo(names []string) []string {
	needs := func(a, b string) bool { return slices.Contains(l.operators.closure(a), b) }
	for n := 0; n < len(names); n++ {
		for _, other := range l.placement[l.at[names[n]]].members {
			if !slices.Contains(names, other.Name) && (needs(other.Name, names[n]) || needs(names[n], other.Name)) {
				names = append(names, other.Name)
			}
		}
	}
	return names
}

// gather puts packages into one namespace, if there is one. It prefers the config's, and then a
// dependency's own, so that a new dependent does not move an operator that is installed.
func (l *layout) gather(names []string) bool {
	slices.SortStableFunc(names, func(a, b string) int { return len(l.operators.closure(a)) - len(l.operators.closure(b)) })
	modes := installModes()
	var configured, candidates []string
	for _, name := range names {
		modes = intersect(modes, supportedModes(l.operators[name]))
		candidates = append(candidates, l.at[name])
		if namespace := l.config.Package(name).Namespace; namespace != "" {
			configured = append(configured, namespace)
		}
	}
	switch configured = sortedSet(configured); {
	case len(modes) == 0 || len(configured) > 1:
		return false
	case len(configured) == 1:
		candidates = configured
	default:
		candidates = append(candidates, l.unused(names[0]))
	}
	for _, namespace := range candidates {
		g := l.placement[namespace]
		isOthers := func(pkg model.Package) bool { return !slices.Contains(names, pkg.Name) }
		isFixed := g != nil && (g.builtIn || slices.ContainsFunc(g.members, isOthers))
		if isFixed && !slices.Contains(modes, g.modes[0]) { // another mode would change what the others watch
			continue
		}
		for _, name := range names {
			l.remove(name)
		}
		for _, name := range names {
			l.put(namespace, name)
		}
		return true
	}
	return false
}

// warnings says why a package's Subscription may not work. Names are made labels, since they come from the catalog.
func (l *layout) warnings(name string) (warnings []string) {
	pkg, g := l.operators[name], l.placement[l.at[name]]
	if unmet := l.operators.unmet(name); unmet != "" {
		cause := "has a dependency"
		if unmet != name {
			cause = "needs " + label(unmet) + ", which has a dependency"
		}
		effect := "so it has the namespace " + g.namespace + " to itself"
		if isBlocked := func(other model.Package) bool { return l.operators.unmet(other.Name) == "" }; g.builtIn || slices.ContainsFunc(g.members, isBlocked) {
			effect = "and until then it stops every other Subscription in " + g.namespace + "; give it a namespace of its own"
		}
		warnings = append(warnings, fmt.Sprintf("%s %s that this catalog does not meet: its Subscription resolves only once another catalog does, %s", label(name), cause, effect))
	}
	if failing := l.failing(name); len(failing) > 0 {
		modes := supportedModes(pkg)
		for _, provider := range failing {
			modes = intersect(modes, supportedModes(l.operators[provider]))
		}
		fix := "give them one namespace in the config, with no operator there that needs another install mode"
		if len(modes) == 0 {
			fix = "they have no install mode in common, so no namespace suits them all"
		}
		warnings = append(warnings, fmt.Sprintf("%s needs %s, and the second copy that OLM installs in %s will fail: %s",
			label(name), english.WordSeries(model.Convert(failing, label), "and"), g.namespace, fix))
	}
	for _, provider := range l.operators.providers(name) {
		if l.at[provider.Package] == g.namespace && len(provider.Channels) > 0 && !slices.Contains(provider.Channels, l.operators[provider.Package].DefaultChannel) {
			warnings = append(warnings, fmt.Sprintf("%s needs a version of %s that the channel of its Subscription lacks, so nothing in %s resolves; set its subscription.channel to one of %s",
				label(name), label(provider.Package), g.namespace, strings.Join(model.Convert(provider.Channels, func(channel string) string { return fmt.Sprintf("%+q", channel) }), ", ")))
		}
	}
	return warnings
}
