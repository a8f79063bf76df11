package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// followDependencies adds providers until every kept bundle has what the catalog can give it.
func (s *selector) followDependencies() {
	for grew := true; grew; {
		grew = false
		// Named packages go first, since they often bring the APIs too.
		for _, named := range []bool{true, false} {
			s.eachRequirement(func(b *catalog.Bundle, r catalog.Requirement) {
				if r.NamesPackage() == named && s.provider(b, r) == nil {
					added := s.addProvider(b, r)
					grew = grew || added
				}
			})
		}
	}
	s.eachRequirement(func(b *catalog.Bundle, r catalog.Requirement) {
		switch provider := s.provider(b, r); provider {
		case nil:
			ps := s.selections[b.Package]
			ps.unmet[b] = append(ps.unmet[b], s.unmet(b, r))
		case b:
		default:
			ps := s.selections[provider.Package]
			ps.requiredBy[provider] = append(ps.requiredBy[provider], fmt.Sprintf("required by %s (%s)", b.Name, r))
		}
	})
}

func (s *selector) eachRequirement(visit func(*catalog.Bundle, catalog.Requirement)) {
	for _, name := range slices.Sorted(maps.Keys(s.selections)) {
		for _, b := range slices.Backward(s.selections[name].bundles()) {
			for _, r := range s.splitAll(b.Requires) {
				visit(b, r)
			}
		}
	}
}

// splitAll splits each "all" that no one bundle meets, so that every part is still mirrored.
func (s *selector) splitAll(requirements []catalog.Requirement) []catalog.Requirement {
	var split []catalog.Requirement
	for _, r := range requirements {
		switch {
		case r.OnlyForbids():
		case len(r.Parts()) > 0 && len(s.candidates(r)) == 0:
			split = append(split, s.splitAll(r.Parts())...)
		default:
			split = append(split, r)
		}
	}
	return split
}

// candidates lists the packages with a bundle that meets r, by name.
func (s *selector) candidates(r catalog.Requirement) []*catalog.Package {
	return model.Convert(s.providers.Of(r), s.catalog.Package)
}

// provider is the kept bundle that OLM would install for b, or nil. Two
// versions of one package cannot be installed together.
func (s *selector) provider(b *catalog.Bundle, r catalog.Requirement) *catalog.Bundle {
	if r.MetBy(b) {
		return b
	}
	for _, p := range s.candidates(r) {
		ps := s.selections[p.Name]
		if ps == nil || p.Name == b.Package {
			continue
		}
		for _, sub := range ps.kept() {
			if at := slices.IndexFunc(sub.chain, func(n *node) bool { return r.MetBy(n.bundle) }); at >= 0 {
				return sub.chain[at].bundle
			}
		}
	}
	return nil
}

// addProvider prefers a package that is kept already, and then one that clusters may have from an earlier run.
func (s *selector) addProvider(b *catalog.Bundle, r catalog.Requirement) bool {
	rank := func(p *catalog.Package) int {
		switch {
		case s.selections[p.Name] != nil:
			return 0
		case len(s.History[p.Name]) > 0:
			return 1
		}
		return 2
	}
	byRank := func(a, b *catalog.Package) int { return cmp.Compare(rank(a), rank(b)) }
	for _, p := range slices.SortedStableFunc(slices.Values(s.candidates(r)), byRank) {
		if p.Name == b.Package || s.Held[p.Name] || s.Config.Excludes(p.Name) || p.Check() != nil {
			continue
		}
		ps := s.selections[p.Name]
		if ps == nil {
			ps = newPackageSelection(p, s.Request)
		}
		added := ps.provide(r)
		if added {
			s.selections[p.Name] = ps
			return true
		}
	}
	return false
}

// provide adds the bundle that meets r and changes the least: one below a kept
// head, else one in a channel of its own, else one that becomes a new head.
func (ps *packageSelection) provide(r catalog.Requirement) bool {
	const belowHead, newChannel, newHead = 0, 1, 2
	var options [3][]*node
	for _, g := range ps.graphs {
		if ps.CheckChannel(g.Name) != nil {
			continue
		}
		before := ps.subgraphs[g.Name]
		wanted := g.filter(ps.wants)
		for _, n := range g.preferred() {
			if n.broken || ps.wants(n) || !r.MetBy(n.bundle) || n.bundle.Check() != nil {
				continue
			}
			after := g.prune(g.filter(func(other *node) bool { return other == n || slices.Contains(wanted, other) }), ps.releases(g.Name))
			if after == nil || !slices.Contains(after.chain, n) || before != nil && len(after.dropped) > len(before.dropped) {
				continue
			}
			option := newHead
			if before == nil {
				option = newChannel
			} else if before.head() == after.head() {
				option = belowHead
			}
			options[option] = append(options[option], n)
			if option != newHead {
				break
			}
		}
	}
	// Only a head that the config chose is worth a further channel.
	if !ps.configured {
		options[newChannel], options[newHead] = options[newHead], options[newChannel]
	}
	best := slices.Concat(options[:]...)
	if len(best) == 0 {
		return false
	}
	ps.needed[best[0]] = true
	ps.solve()
	return true
}

// preferred lists the entries as OLM ranks them, with those that upstream skips last.
func (g *graph) preferred() []*node {
	var ranked []*node
	seen := map[*node]bool{}
	for n := g.byName[g.Head]; n != nil && !seen[n]; n = g.byName[n.Replaces] {
		ranked = append(ranked, n)
		seen[n] = true
	}
	return append(ranked, g.filter(func(n *node) bool { return !seen[n] })...)
}

// providerFlaw is a flaw that keeps p from meeting r. It is nil if a valid channel has a valid bundle that does.
func providerFlaw(p *catalog.Package, r catalog.Requirement) (flaw error) {
	if err := p.Check(); err != nil {
		return err
	}
	for _, channel := range p.Channels {
		for _, e := range channel.Entries {
			if b := p.Bundle(e.Name); r.MetBy(b) {
				flaw = cmp.Or(p.CheckChannel(channel.Name), b.Check())
				if flaw == nil {
					return nil
				}
			}
		}
	}
	return flaw
}

func (s *selector) unmet(b *catalog.Bundle, r catalog.Requirement) model.Finding {
	const elsewhere = "make sure that the cluster has it from another catalog"
	cause, next := "no package of this catalog provides it", elsewhere
	if r.Unsupported() {
		cause, next = "recatalog cannot evaluate that rule", "list the package that meets it under packages"
	}
	for _, p := range s.candidates(r) {
		skipped := func(candidate *catalog.Bundle) bool { return r.MetBy(candidate) && s.Broken[p.Name][candidate.Name] }
		switch flaw := providerFlaw(p, r); {
		case p.Name == b.Package:
		case s.Config.Excludes(p.Name):
			cause, next = "package "+p.Name+", which provides it, is in excludePackages", "remove it from that list, or "+elsewhere
		case flaw != nil:
			cause = fmt.Sprintf("package %s, which provides it, is invalid upstream: %v", p.Name, flaw)
		case slices.ContainsFunc(p.Bundles, func(b *catalog.Bundle) bool { return r.MetBy(b) && s.Blocked[p.Name][b.Name] != "" }):
			cause, next = "the bundles of "+p.Name+" that provide it are blocked", "block this bundle too, or "+elsewhere
		case slices.ContainsFunc(p.Bundles, skipped):
			cause, next = "the bundles of "+p.Name+" that provide it were skipped", "fix the errors reported for "+p.Name
		default:
			cause, next = "no version of "+p.Name+" that provides it can be added to the kept channels", "select such a version of "+p.Name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Held)) {
		if s.Held[name] && r.Names(name) {
			cause, next = "package "+name+" is held back without such a version", "fix the errors reported for "+name
		}
	}
	return model.Finding{Kind: model.Dependency, Bundle: b.Name, Value: r.String(), Why: fmt.Sprintf("it requires %s, but %s", r, cause), Next: next}
}
