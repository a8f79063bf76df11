package resolve

import (
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// addRequires records, for each bundle, whether it has dependencies, and the other packages whose kept bundles meet them.
func addRequires(source *catalog.Catalog, packages []model.Package) {
	var kept []*catalog.Bundle
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			kept = append(kept, source.Package(pkg.Name).Bundle(b.Name))
		}
	}
	index := catalog.NewProviders(kept)
	var providers func(catalog.Requirement) []string
	providers = func(r catalog.Requirement) (names []string) {
		if len(r.Parts()) == 0 && !r.OnlyForbids() {
			return index.Of(r)
		}
		for _, part := range r.Parts() { // OLM may meet each with another bundle
			names = append(names, providers(part)...)
		}
		return names
	}
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			var names []string
			entry := source.Package(pkg.Name).Bundle(b.Name)
			b.Install.Dependencies = entry.HasDependencies
			for _, r := range entry.Requires {
				names = append(names, providers(r)...)
			}
			b.Requires = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(names, func(name string) bool { return name == pkg.Name }))))
		}
	}
}
