package report

import (
	"slices"

	"github.com/recatalog/recatalog/internal/model"
)

// OLMv1 says whether OLM v1 can install a bundle, and upgrade to it.
type OLMv1 struct {
	Support model.Support `json:"support"`
	Why     []string      `json:"why,omitempty"`
	Upgrade string        `json:"upgrade,omitempty"` // what its CRDs need
}

func newOLMv1(b *model.Bundle) (o OLMv1) {
	o.Support, o.Why = b.OLMv1()
	switch {
	case o.Support == model.Unsupported:
	case b.AddsCRDDefault():
		o.Upgrade = "OLM v1 refuses an upgrade that changes the defaults which recatalog gives its CRDs, so its ClusterExtension has " + model.CRDSafetySetting
	case b.RewritesCRD():
		o.Upgrade = "a CRD's default names the mirror; if OLM v1 refuses an upgrade that changes it, set " + model.CRDSafetySetting + " in the ClusterExtension"
	}
	return o
}

// olmV1Note is the bundles of one package that have the same to say.
type olmV1Note struct {
	OLMv1
	Package string
	Bundles []string
}

func (r *Report) olmV1Notes() (notes []*olmV1Note) {
	for _, p := range r.Packages {
		var ofPackage []*olmV1Note
		for _, b := range p.Bundles {
			if b.OLMv1.Support == model.Supported && b.OLMv1.Upgrade == "" {
				continue
			}
			at := slices.IndexFunc(ofPackage, func(n *olmV1Note) bool { return slices.Equal(n.Why, b.OLMv1.Why) && n.Upgrade == b.OLMv1.Upgrade })
			if at < 0 {
				at, ofPackage = len(ofPackage), append(ofPackage, &olmV1Note{OLMv1: b.OLMv1, Package: p.Name})
			}
			ofPackage[at].Bundles = append(ofPackage[at].Bundles, b.Name)
		}
		notes = append(notes, ofPackage...)
	}
	return notes
}
