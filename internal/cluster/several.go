package cluster

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// Catalog is a publication with its config.
type Catalog struct {
	Publication *model.Publication
	Config      *config.Config
}

// ManifestsOfAll is Manifests for catalogs that serve one cluster, in the order of Kinds.
// OLM installs a package once, so the first catalog that has it gets its Subscription.
func ManifestsOfAll(catalogs []Catalog, o Options) (all []Manifest, err error) {
	type use struct {
		kind Kind
		pkg  string
	}
	first, groups := map[use]string{}, map[objectID]object{}
	for _, catalog := range catalogs {
		manifests, err := Manifests(catalog.Publication, catalog.Config, o)
		if err != nil {
			return nil, err
		}
		name := catalogName(catalog.Config)
		for _, m := range manifests {
			key := use{m.Kind, m.Package}
			switch {
			case first[key] == "":
				first[key], m.Warning = name, strings.TrimPrefix(m.Warning+groupConflict(groups, m), ". ")
			case m.Kind == DefaultCatalogs:
				continue
			case m.Package != "":
				m = Manifest{Kind: m.Kind, Package: m.Package,
					Warning: fmt.Sprintf("%s is installed from %s, though %s has it too; --catalog picks the other", label(m.Package), first[key], name)}
			}
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b Manifest) int { return slices.Index(Kinds, a.Kind) - slices.Index(Kinds, b.Kind) })
	return all, nil
}

// groupConflict finds an OperatorGroup that another catalog's package needs to be otherwise. Each catalog places its packages alone.
func groupConflict(groups map[objectID]object, m Manifest) string {
	for _, o := range m.objects {
		if earlier, ok := groups[o.id()]; o.Kind == "OperatorGroup" && !ok {
			groups[o.id()] = o
		} else if ok && !reflect.DeepEqual(earlier.Spec, o.Spec) {
			return fmt.Sprintf(". %s needs another OperatorGroup in %s than a package of an earlier catalog; set another namespace for one of them", label(m.Package), o.Metadata.Namespace)
		}
	}
	return ""
}
