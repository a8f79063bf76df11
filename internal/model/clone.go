package model

import (
	"maps"
	"slices"
)

// Clone returns a copy whose bundles, references and findings can be changed while p is read.
func (p *Publication) Clone() *Publication {
	clone := *p
	clone.Tags = maps.Clone(p.Tags)
	clone.Findings = slices.Clone(p.Findings)
	clone.Extra = Convert(p.Extra, Reference.clone)
	clone.Packages = Convert(p.Packages, func(pkg Package) Package {
		pkg.Findings = slices.Clone(pkg.Findings)
		pkg.Bundles = Convert(pkg.Bundles, (*Bundle).Clone)
		return pkg
	})
	return &clone
}

// Clone returns a copy whose references and findings can be changed while b is read.
func (b *Bundle) Clone() *Bundle {
	clone := *b
	clone.Findings = slices.Clone(b.Findings)
	clone.References = Convert(b.References, Reference.clone)
	clone.Downloads = Convert(b.Downloads, func(d Download) Download {
		d.Uses = slices.Clone(d.Uses)
		return d
	})
	return &clone
}

func (r Reference) clone() Reference {
	r.Uses = slices.Clone(r.Uses)
	return r
}
