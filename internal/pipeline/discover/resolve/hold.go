package resolve

import (
	"context"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// hold keeps a package as it was last published, or out of the catalog if it is not published.
func (s *selector) hold(ctx context.Context, pkg, because string) error {
	if s.held[pkg] {
		return nil
	}
	s.held[pkg] = true
	if s.isPublished(pkg) {
		s.request.Held[pkg] = true
		err := s.restorePackage(ctx, pkg)
		why := "the package stays as it was last published"
		if s.catalog.Package(pkg) == nil && s.Receipt == nil {
			why = "the mirror has lost the package as it was last published, and it cannot be published anew"
		}
		s.findings[pkg] = append(s.findings[pkg], model.Finding{Kind: model.HeldBack, Why: why + because})
		if err == nil && s.Import != nil {
			err = s.holdProviders(ctx, pkg)
		}
		return err
	}
	s.findings[pkg] = append(s.findings[pkg], model.Finding{Kind: model.HeldBack, Why: "the package is not published yet" + because})
	if upstream := s.catalog.Package(pkg); upstream != nil {
		for _, entry := range upstream.Bundles {
			s.markBroken(model.BundleID{Package: pkg, Bundle: entry.Name})
		}
	}
	return nil
}

func (r *resolver) isPublished(pkg string) bool { return len(r.previous.packageNamed(pkg).Bundles) > 0 }

// holdUnavailable applies onMissing: hold to the packages that the source catalog cannot give as selected.
func (s *selector) holdUnavailable(ctx context.Context, packages []model.Package) (changed bool, err error) {
	if s.Import != nil {
		return s.holdStranded(ctx, packages)
	}
	if s.Config.OnMissing != config.Hold {
		return false, nil
	}
	for _, pkg := range packages {
		problems := slices.DeleteFunc(slices.Clone(pkg.Findings), func(f model.Finding) bool { return !selection.IsProblem(f) })
		if s.standby[pkg.Name] && len(pkg.Bundles) > 0 {
			problems = []model.Finding{{Kind: model.Withdrawn,
				Why:  "the source catalog no longer has a valid version of " + pkg.Name + " that meets the dependency on it",
				Next: "ask the catalog's publisher to fix it, or list the package under excludePackages"}}
		}
		if len(problems) == 0 || s.held[pkg.Name] {
			continue
		}
		logging.From(ctx).Debug("package held back", "package", pkg.Name, "reason", problems[0].Why)
		s.findings[pkg.Name] = append(s.findings[pkg.Name], problems...)
		if err := s.hold(ctx, pkg.Name, ", because what it needs from the source catalog is invalid or gone"); err != nil {
			return false, err
		}
		changed = true
	}
	return changed, nil
}

// restoreProviders offers the packages that are about to leave the catalog, as they were
// published, to the dependencies that upstream does not meet. One that is then selected is held.
func (s *selector) restoreProviders(ctx context.Context, packages []model.Package) (changed bool, err error) {
	kept := map[string]bool{}
	unmet := false
	for _, pkg := range packages {
		kept[pkg.Name] = len(pkg.Bundles) > 0
		unmet = unmet || slices.ContainsFunc(pkg.Findings, func(f model.Finding) bool { return f.Kind == model.Dependency })
	}
	// With every package selected, a provider has been held already. An import takes that from the other side.
	if !unmet || s.Config.OnMissing != config.Hold || len(s.Config.Packages) == 0 || s.Import != nil {
		return false, nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.previous.packages)) {
		if kept[name] || s.standby[name] || !s.isPublished(name) || s.Config.Excludes(name) {
			continue
		}
		if err := s.restorePackage(ctx, name); err != nil {
			return false, err
		}
		s.standby[name], changed = true, true
	}
	return changed, nil
}
