package resolve

import (
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// addRequires records, for each bundle, whether it has dependencies, and the other packages whose kept bundles meet them.
func addRequires(source *catalog.Catalog, packages []model.Package) {
	p := providers{source: source, packages: map[string]model.Package{}, channels: map[[2]string][]string{}}
	var kept []*catalog.Bundle
	for _, pkg := range packages {
		p.packages[pkg.Name] = pkg
		for _, b := range pkg.Bundles {
			kept = append(kept, source.Package(pkg.Name).Bundle(b.Name))
		}
	}
	p.index = catalog.NewProviders(kept)
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			entry := source.Package(pkg.Name).Bundle(b.Name)
			b.Install.Dependencies, b.Requires = entry.HasDependencies, p.of(entry)
		}
	}
}

type providers struct {
	source   *catalog.Catalog
	index    *catalog.Providers
	packages map[string]model.Package
	channels map[[2]string][]string // by package and requirement
}

// of takes one provider for each requirement, since OLM installs no second. One that the bundle needs anyway comes first.
func (p providers) of(entry *catalog.Bundle) (needed []model.Provider) {
	requirements := slices.DeleteFunc(split(entry.Requires), func(r catalog.Requirement) bool { return r.MetBy(entry) })
	slices.SortStableFunc(requirements, func(a, b catalog.Requirement) int { return len(p.index.Of(a)) - len(p.index.Of(b)) })
	chosen := map[string][]string{}
	for _, r := range requirements {
		names := slices.DeleteFunc(slices.Clone(p.index.Of(r)), func(name string) bool { return name == entry.Package })
		if len(names) == 0 {
			continue
		}
		name := names[max(0, slices.IndexFunc(names, func(name string) bool { return chosen[name] != nil }))]
		channels := p.channelsOf(name, r)
		if both := slices.DeleteFunc(slices.Clone(chosen[name]), func(channel string) bool { return !slices.Contains(channels, channel) }); len(both) > 0 {
			channels = both
		}
		chosen[name] = channels
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		needed = append(needed, model.Provider{Package: name, Channels: chosen[name]})
	}
	return needed
}

// split takes each "all" apart, since OLM may meet each part with another bundle.
func split(requirements []catalog.Requirement) (parts []catalog.Requirement) {
	for _, r := range requirements {
		if len(r.Parts()) == 0 && !r.OnlyForbids() {
			parts = append(parts, r)
		}
		parts = append(parts, split(r.Parts())...)
	}
	return parts
}

func (p providers) channelsOf(pkg string, r catalog.Requirement) []string {
	key := [2]string{pkg, r.String()}
	if names, isKnown := p.channels[key]; isKnown {
		return names
	}
	meets := func(entry model.Entry) bool { return r.MetBy(p.source.Package(pkg).Bundle(entry.Name)) }
	var names []string
	for _, channel := range p.packages[pkg].Channels {
		if slices.ContainsFunc(channel.Entries, meets) {
			names = append(names, channel.Name)
		}
	}
	p.channels[key] = names
	return names
}
