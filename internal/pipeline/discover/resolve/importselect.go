package resolve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// An import keeps each package's graph as it was given. Selection still runs, for what only this side
// knows: which versions its clusters may run, what it last published of a held package, and what it cannot take.

// startImport holds the packages that the export holds, and those whose entries neither side has.
func (s *selector) startImport(ctx context.Context) error {
	for _, pkg := range s.Import.Packages {
		if len(pkg.Bundles) > 0 && s.withoutEntries[pkg.Name] == nil {
			s.request.Held[pkg.Name] = true
		}
	}
	for _, pkg := range s.Import.Packages {
		var err error
		if lack := s.withoutEntries[pkg.Name]; lack != nil {
			err = s.holdOrFail(ctx, pkg.Name, model.Missing, "", lack, becauseMissing)
		} else if pkg.Held && len(pkg.Bundles) == 0 {
			err = s.hold(ctx, pkg.Name, ", because the other side holds it back")
		}
		if err != nil {
			return err
		}
	}
	// One that is not published, and cannot be, is no longer selected.
	s.Config.Packages = slices.DeleteFunc(s.Config.Packages, func(pkg config.Package) bool { return !s.request.Held[pkg.Name] })
	if len(s.Config.Packages) == 0 {
		return s.checkNotEmpty(ctx, s.finish(ctx, nil, nil))
	}
	return s.failures.Err(ctx)
}

func (s *selector) holdOrFail(ctx context.Context, pkg string, kind model.FindingKind, bundle string, err error, because string) error {
	failure := fault.New("", []string{pkg}, err)
	if s.Config.OnMissing == config.Fail {
		failure.Next += "; onMissing: hold publishes the rest"
		s.failures.Add(failure)
		return nil
	}
	s.findings[pkg] = append(s.findings[pkg], model.Finding{Kind: kind, Bundle: bundle, Why: failure.Cause, Next: failure.Next})
	return s.hold(ctx, pkg, because)
}

// holdProviders keeps what a held package depends on and the import no longer has.
func (s *selector) holdProviders(ctx context.Context, pkg string) error {
	for _, b := range s.previous.packages[pkg].Bundles {
		for _, provider := range b.Requires {
			if len(s.imported.packageNamed(provider.Package).Bundles) > 0 || !s.isPublished(provider.Package) {
				continue
			}
			if err := s.hold(ctx, provider.Package, ", because "+pkg+" is held back and depends on it"); err != nil {
				return err
			}
		}
	}
	return nil
}

// isNewlyStranded says whether a finding is about a version that this mirror has published, and the other side did not know of.
func (s *selector) isNewlyStranded(pkg string, f model.Finding) bool {
	isKnown := func(r model.Release) bool { return r.Name == f.Bundle && slices.Contains(r.Channels, f.Value) }
	return f.Kind == model.Stranded && f.Bundle != "" && !slices.ContainsFunc(s.imported.packageNamed(pkg).History, isKnown)
}

// holdStranded refuses a graph that would cut an upgrade path which a direct run would have kept. Under onMissing: skip it stays a finding.
func (s *selector) holdStranded(ctx context.Context, packages []model.Package) (changed bool, err error) {
	next := ExportAgain
	if !s.Import.IsExport() {
		next = "select the versions in between for " + s.Import.Name
	}
	for _, pkg := range packages {
		for _, f := range pkg.Findings {
			hasChannel := slices.ContainsFunc(pkg.Channels, func(c model.Channel) bool { return c.Name == f.Value })
			if s.held[pkg.Name] || s.Config.OnMissing == config.Skip || !hasChannel || !s.isNewlyStranded(pkg.Name, f) ||
				slices.ContainsFunc(s.previous.packageNamed(pkg.Name).Findings, isAbout(f)) {
				continue
			}
			cause := errors.New(f.Bundle + " was published here, and has no upgrade path in channel " + f.Value + " of " + s.Import.Name + ", which was made without knowing of it")
			if err := s.holdOrFail(ctx, pkg.Name, model.Withdrawn, f.Bundle, fault.Advise(cause, next), ", because an upgrade path would be lost"); err != nil {
				return false, err
			}
			changed = true
		}
	}
	return changed, s.failures.Err(ctx)
}

func isAbout(f model.Finding) func(model.Finding) bool {
	return func(other model.Finding) bool {
		return other.Kind == f.Kind && other.Bundle == f.Bundle && other.Value == f.Value
	}
}

// isOfThisSide says whether a finding depends on what this mirror has published or holds.
func isOfThisSide(f model.Finding) bool {
	return f.Kind == model.Stranded && f.Bundle != "" || f.Kind == model.Dependency || f.Kind == model.Removed
}

// takeReasons gives the selected packages the reasons of the side that selected them.
func (s *selector) takeReasons(packages []model.Package) {
	for n, pkg := range packages {
		if s.held[pkg.Name] {
			continue
		}
		for _, b := range pkg.Bundles {
			if record := s.imported.bundles[model.BundleID{Package: pkg.Name, Bundle: b.Name}]; record != nil {
				b.Reasons = record.Reasons
			}
		}
		given := s.imported.packageNamed(pkg.Name).Findings
		packages[n].Findings = slices.DeleteFunc(pkg.Findings, func(f model.Finding) bool {
			isExplained := f.Kind == model.Stranded && !s.isNewlyStranded(pkg.Name, f) && !slices.ContainsFunc(given, isAbout(f))
			return s.request.Held[pkg.Name] && s.request.Blocked[pkg.Name] == nil && (!isOfThisSide(f) || isExplained)
		})
	}
}

// takeFindings adds the other side's findings to the finished packages, and prefers its words, since it saw the whole catalog.
func (s *selector) takeFindings(packages []model.Package) []model.Package {
	byName := map[string]model.Package{}
	for _, pkg := range packages {
		byName[pkg.Name] = pkg
	}
	for _, given := range s.Import.Packages {
		pkg := byName[given.Name]
		pkg.Name = given.Name
		for _, f := range given.Findings {
			own := slices.IndexFunc(pkg.Findings, isAbout(f))
			switch {
			case own >= 0 && isOfThisSide(f):
				pkg.Findings[own] = f
			case !isOfThisSide(f) && (own < 0 || f.Kind != model.HeldBack && !slices.Contains(pkg.Findings, f)):
				pkg.Findings = append(pkg.Findings, f)
			}
		}
		if given.Held && !pkg.Held { // another mirror gives it as it was last published there
			pkg.Held, s.fromOriginals[pkg.Name] = true, nil
		}
		if len(pkg.History)+len(pkg.Findings) > 0 {
			byName[pkg.Name] = pkg
		}
	}
	return model.Convert(slices.Sorted(maps.Keys(byName)), func(name string) model.Package { return byName[name] })
}
