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
			k := s.picks[b.Package]
			k.unmet[b] = append(k.unmet[b], s.unmet(b, r))
		case b:
		default:
			k := s.picks[provider.Package]
			k.requiredBy[provider] = append(k.requiredBy[provider], fmt.Sprintf("required by %s (%s)", b.Name, r))
		}
	})
}

func (s *selector) eachRequirement(visit func(*catalog.Bundle, catalog.Requirement)) {
	for _, name := range slices.Sorted(maps.Keys(s.picks)) {
		for _, b := range slices.Backward(s.picks[name].bundles()) {
			for _, r := range s.separate(b.Requires) {
				visit(b, r)
			}
		}
	}
}

// separate takes apart each "all" that no one bundle meets, so that every part is still mirrored.
func (s *selector) separate(requirements []catalog.Requirement) []catalog.Requirement {
	var separate []catalog.Requirement
	for _, r := range requirements {
		switch {
		case r.OnlyForbids():
		case len(r.Parts()) > 0 && len(s.offers(r)) == 0:
			separate = append(separate, s.separate(r.Parts())...)
		default:
			separate = append(separate, r)
		}
	}
	return separate
}

// offers lists the packages with a bundle that meets r, by name.
func (s *selector) offers(r catalog.Requirement) []*catalog.Package {
	offers, known := s.offered[r.String()]
	if !known {
		for _, name := range s.catalog.Names() {
			if p := s.catalog.Package(name); slices.ContainsFunc(p.Bundles, r.MetBy) {
				offers = append(offers, p)
			}
		}
		s.offered[r.String()] = offers
	}
	return offers
}

// provider is the kept bundle that OLM would install for b, or nil. Two
// versions of one package cannot be installed together.
func (s *selector) provider(b *catalog.Bundle, r catalog.Requirement) *catalog.Bundle {
	if r.MetBy(b) {
		return b
	}
	for _, p := range s.offers(r) {
		k := s.picks[p.Name]
		if k == nil || p.Name == b.Package {
			continue
		}
		for _, c := range k.kept() {
			if at := slices.IndexFunc(c.chain, func(n *node) bool { return r.MetBy(n.bundle) }); at >= 0 {
				return c.chain[at].bundle
			}
		}
	}
	return nil
}

// addProvider prefers a package that is kept already, and then one that clusters may have from an earlier run.
func (s *selector) addProvider(b *catalog.Bundle, r catalog.Requirement) bool {
	rank := func(p *catalog.Package) int {
		switch {
		case s.picks[p.Name] != nil:
			return 0
		case len(s.History[p.Name]) > 0:
			return 1
		}
		return 2
	}
	byRank := func(a, b *catalog.Package) int { return cmp.Compare(rank(a), rank(b)) }
	for _, p := range slices.SortedStableFunc(slices.Values(s.offers(r)), byRank) {
		if p.Name == b.Package || s.Held[p.Name] || p.Check() != nil {
			continue
		}
		k := s.picks[p.Name]
		if k == nil {
			k = newPick(p, s.Request)
		}
		added := k.provide(r)
		if added {
			s.picks[p.Name] = k
			return true
		}
	}
	return false
}

// provide adds the bundle that meets r and disturbs least: one below a kept
// head, else one in a channel of its own, else one that becomes a new head.
func (k *pick) provide(r catalog.Requirement) bool {
	const belowHead, newChannel, newHead = 0, 1, 2
	var options [3][]*node
	for _, g := range k.graphs {
		before := k.cuts[g.Name]
		wanted := g.filter(k.wants)
		for _, n := range g.preferred() {
			if n.broken || k.wants(n) || !r.MetBy(n.bundle) {
				continue
			}
			after := g.cut(g.filter(func(other *node) bool { return other == n || slices.Contains(wanted, other) }), k.releases(g.Name))
			if after == nil || !slices.Contains(after.chain, n) || before != nil && len(after.leftOut) > len(before.leftOut) {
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
	if !k.configured {
		options[newChannel], options[newHead] = options[newHead], options[newChannel]
	}
	best := slices.Concat(options[:]...)
	if len(best) == 0 {
		return false
	}
	k.needed[best[0]] = true
	k.solve()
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

func (s *selector) unmet(b *catalog.Bundle, r catalog.Requirement) model.Finding {
	cause, next := "no package of this catalog provides it", "make sure that the cluster has it from another catalog"
	if r.Opaque() {
		cause, next = "that rule cannot be followed", "list the package that meets it under packages"
	}
	for _, p := range s.offers(r) {
		skipped := func(offer *catalog.Bundle) bool { return r.MetBy(offer) && s.Broken[p.Name][offer.Name] }
		switch {
		case p.Name == b.Package:
		case p.Check() != nil:
			cause = fmt.Sprintf("package %s, which provides it, is invalid upstream: %v", p.Name, p.Check())
		case slices.ContainsFunc(p.Bundles, skipped):
			cause, next = "the bundles of "+p.Name+" that provide it were skipped", "mend what "+p.Name+" is missing"
		default:
			cause, next = "no version of "+p.Name+" that provides it can join the kept channels", "select such a version of "+p.Name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Held)) {
		if s.Held[name] && r.Names(name) {
			cause, next = "package "+name+" is held back without such a version", "mend what "+name+" is missing"
		}
	}
	return model.Finding{Kind: model.Dependency, Bundle: b.Name, Value: r.String(), Why: fmt.Sprintf("it requires %s, but %s", r, cause), Next: next}
}
