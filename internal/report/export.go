package report

import (
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// OfExport describes the bundles that an export carries. It has no verdict on the others, which the export did not read.
func OfExport(pub *model.Publication, c *config.Config) *Report {
	carried, export := *pub, &Export{Number: pub.Number, Time: pub.Time}
	carried.Packages, carried.Findings = nil, slices.Clone(pub.Findings)
	for _, pkg := range pub.Packages {
		all := pkg.Bundles
		pkg.Bundles = slices.DeleteFunc(slices.Clone(all), func(b *model.Bundle) bool { return b.LeftOut })
		export.LeftOut += len(all) - len(pkg.Bundles)
		for _, b := range all {
			if b.LeftOut {
				pkg.Findings = slices.Concat(pkg.Findings, b.Findings)
			}
		}
		if len(pkg.Bundles) > 0 || len(all) == 0 && len(pkg.Findings) > 0 {
			carried.Packages = append(carried.Packages, pkg)
		} else if len(all) > 0 { // as a package of its own it would pass for one that is not published
			carried.Findings = append(carried.Findings, pkg.Findings...)
		}
	}
	r := New(&carried, c)
	r.Export = export
	for n, pkg := range r.Packages {
		if carried.Packages[n].Held {
			r.Packages[n].Status = Held
		}
		for i := range pkg.Bundles {
			pkg.Bundles[i].After = "" // only an import builds it
		}
	}
	return r
}
