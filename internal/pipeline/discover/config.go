package discover

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// checkConfig finds the settings that do not suit this catalog. A namespace is the
// config's mistake, unless upstream has changed the package's install modes since it was published.
func (p *placer) checkConfig(base catalogimage.Base, packages []model.Package) (map[string]error, error) {
	if _, err := base.WithCache(); err != nil && p.Config.Destination.PrebuildCache {
		return nil, &fault.Usage{Err: err}
	}
	// Of two packages that cannot share a namespace, the one of the later kind is blamed.
	const same, changed, added = 0, 1, 2
	kindOf := func(pkg model.Package) int {
		last := p.previous.Package(pkg.Name)
		switch {
		case len(last.History) == 0:
			return added
		case len(last.Bundles) > 0 && slices.Equal(last.Head().Install.Modes, pkg.Head().Install.Modes):
			return same
		}
		return changed
	}
	slices.SortStableFunc(packages, func(a, b model.Package) int { return kindOf(a) - kindOf(b) })
	conflicts := cluster.NamespaceConflicts(packages, p.Config)
	var mistakes []error
	for _, pkg := range packages {
		if err := conflicts[pkg.Name]; kindOf(pkg) != changed {
			mistakes = append(mistakes, err)
		} else if err != nil && p.Config.OnMissing == config.Fail {
			mistakes = append(mistakes, fmt.Errorf("%w; onMissing: hold or skip publishes the rest", err))
		}
	}
	return conflicts, errors.Join(mistakes...)
}
