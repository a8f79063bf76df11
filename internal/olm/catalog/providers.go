package catalog

import "slices"

// Providers finds the packages that meet a requirement, without testing every bundle.
type Providers struct {
	all       []*Bundle
	byPackage map[string][]*Bundle
	byFeature map[string][]*Bundle
	found     map[string][]string // by requirement
}

// NewProviders indexes bundles.
func NewProviders(bundles []*Bundle) *Providers {
	p := &Providers{all: bundles, byPackage: map[string][]*Bundle{}, byFeature: map[string][]*Bundle{}, found: map[string][]string{}}
	for _, b := range bundles {
		p.byPackage[b.Package] = append(p.byPackage[b.Package], b)
		for _, feature := range b.provides {
			p.byFeature[feature] = append(p.byFeature[feature], b)
		}
	}
	return p
}

// Of names, in order, the packages with a bundle that meets r.
func (p *Providers) Of(r Requirement) []string {
	names, isKnown := p.found[r.text]
	if !isKnown {
		for _, b := range p.mayMeet(r) {
			if r.MetBy(b) {
				names = append(names, b.Package)
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		p.found[r.text] = names
	}
	return names
}

func (p *Providers) mayMeet(r Requirement) (bundles []*Bundle) {
	switch {
	case r.pkg != "":
		return p.byPackage[r.pkg]
	case r.feature != "":
		return p.byFeature[r.feature]
	case r.OnlyForbids():
		return p.all
	case len(r.all) > 0:
		return p.mayMeet(r.all[slices.IndexFunc(r.all, func(part Requirement) bool { return !part.OnlyForbids() })])
	}
	for _, part := range r.anyOf {
		bundles = append(bundles, p.mayMeet(part)...)
	}
	return bundles
}
