package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/parallel"
)

// selector selects again until every kept bundle is complete, since dropping
// a broken bundle or holding a package back changes what else is needed.
type selector struct {
	*resolver
	request  selection.Request
	findings map[string][]model.Finding // by package
	held     map[string]bool
	standby  map[string]bool // packages put back as they were published, in case a dependency needs them
	failures fault.Collector

	heldUntrusted parallel.Once[*model.Bundle, string]
}

// selectBundles returns the packages with their bundles resolved, and images.extra.
func (r *resolver) selectBundles(ctx context.Context, base catalogimage.Base) ([]model.Package, *resolved, error) {
	s := &selector{resolver: r, findings: map[string][]model.Finding{}, held: map[string]bool{}, standby: map[string]bool{}, request: selection.Request{
		Config: r.Config, Published: r.previous.packages, History: r.previous.history(), Broken: map[string]map[string]bool{}, Held: map[string]bool{}}}
	upstream := r.catalog.Packages() // holding a package back replaces it in the catalog
	if r.Import != nil {
		if err := s.startImport(ctx); err != nil {
			return nil, nil, err
		}
	}
	var extra *resolved
	for {
		s.request.Blocked = s.findBlocked(ctx)
		packages, err := selection.Select(r.catalog, s.request)
		if err != nil {
			return nil, nil, err
		}
		changed, err := s.holdUnavailable(ctx, packages)
		if err != nil {
			return nil, nil, err
		}
		if changed {
			continue
		}
		if err := s.checkConfig(ctx, base, packages); err != nil {
			return nil, nil, err
		}
		for _, b := range s.resolveAll(ctx, packages, s.announceFirst) {
			s.announce(b)
		}
		if extra == nil {
			extra = r.resolveExtra(ctx)
			r.addFailures(model.BundleID{}, extra)
			extra.Findings = append(extra.Findings, s.applyOnMissing(ctx, extra)...)
		}
		broken := s.findBroken(ctx, packages)
		if err := s.failures.Err(ctx); err != nil {
			return nil, nil, err
		}
		if len(broken) > 0 {
			if err := s.exclude(ctx, broken); err != nil {
				return nil, nil, err
			}
			continue
		}
		changed, err = s.restoreProviders(ctx, packages)
		if err != nil {
			return nil, nil, err
		}
		if !changed {
			packages = s.finish(ctx, packages, upstream)
			extra.Findings = slices.Concat(extra.Findings, s.unknownExclusions(upstream), s.unknownBlocked(upstream))
			return packages, extra, s.checkNotEmpty(ctx, packages)
		}
	}
}

// resolveAll resolves the selected bundles that no earlier pass has, gives each to then, and returns them.
func (s *selector) resolveAll(ctx context.Context, packages []model.Package, then func(*resolved)) (all []*resolved) {
	var ids []model.BundleID
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			if id := (model.BundleID{Package: pkg.Name, Bundle: b.Name}); s.bundles[id] == nil && !s.held[pkg.Name] {
				logging.From(ctx).Debug("bundle selected", "package", pkg.Name, "bundle", b.Name, "reason", strings.Join(b.Reasons, "; "))
				ids = append(ids, id)
			}
		}
	}
	s.Meter.AddTotal(len(ids))
	atOnce := s.Config.Network.Concurrency
	if s.Receipt != nil { // an export downloads no layer until it knows its size, so the link is idle until this ends
		atOnce *= 4
	}
	parallel.Each(ctx, atOnce, ids, func(id model.BundleID) {
		defer s.Meter.Done()
		defer s.Meter.Working(id.Bundle)()
		ctx := logging.With(ctx, "bundle", id.Bundle)
		b := s.resolveBundle(ctx, s.catalog.Package(id.Package).Bundle(id.Bundle))
		s.addFailures(id, b)
		s.addForbidden(ctx, b)
		b.log(ctx)
		then(b)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.bundles[id], all = b, append(all, b)
	})
	return all
}

func (r *resolver) announce(b *resolved) {
	if (b.isComplete() || b.isRateLimited()) && r.OnResolved != nil {
		r.OnResolved(b.images)
	}
}

// announceFirst announces the images that the inspection will wait for. With none to wait for, that is all of them.
func (r *resolver) announceFirst(b *resolved) {
	first := *b
	if r.inspects() && b.operator != nil {
		first.images = slices.DeleteFunc(model.Convert(b.operator.Containers, b.imageOf), func(image *Image) bool { return image == nil })
	}
	r.announce(&first)
}

// findBroken returns the incomplete bundles, and records their problems.
func (s *selector) findBroken(ctx context.Context, packages []model.Package) (broken []model.BundleID) {
	for _, pkg := range packages {
		for _, kept := range pkg.Bundles {
			id := model.BundleID{Package: pkg.Name, Bundle: kept.Name}
			if b := s.bundles[id]; b != nil && !b.isComplete() && !s.held[pkg.Name] {
				broken = append(broken, id)
				s.findings[pkg.Name] = append(s.findings[pkg.Name], s.applyOnMissing(ctx, b)...)
			}
		}
	}
	return broken
}

// applyOnMissing makes each problem a failure of the run, or a finding where onMissing allows that.
func (s *selector) applyOnMissing(ctx context.Context, b *resolved) (findings []model.Finding) {
	for _, p := range b.problems {
		failure := fault.New(p.what, []string{b.label}, p.err)
		if errors.Is(p.err, store.ErrNotFound) && !errors.Is(p.err, store.ErrUnconfirmed) {
			failure.Next = "name a replacement under images.substitute, or choose other versions"
		}
		if p.missing && s.Config.OnMissing != config.Fail {
			s.addPending(s.watchTag(ctx, p))
			findings = append(findings, model.Finding{Kind: model.Missing, Bundle: b.Name, File: p.use.File, Field: p.use.Field,
				Value: p.what, Why: failure.Cause, Next: failure.Next})
			continue
		}
		if p.missing {
			failure.Next += "; onMissing: hold or skip publishes the rest"
		}
		s.failures.Add(failure)
	}
	return findings
}

const becauseMissing = ", because an image or a file that it needs is missing or unusable"

func (s *selector) exclude(ctx context.Context, broken []model.BundleID) error {
	for _, id := range broken {
		logging.From(ctx).Debug("bundle left out", "package", id.Package, "bundle", id.Bundle, "onMissing", string(s.Config.OnMissing))
		if s.Config.OnMissing == config.Skip {
			s.markBroken(id)
			s.findings[id.Package] = append(s.findings[id.Package], model.Finding{Kind: model.Skipped, Bundle: id.Bundle, Why: "the bundle was skipped" + becauseMissing})
		} else if err := s.hold(ctx, id.Package, becauseMissing); err != nil {
			return err
		}
	}
	return nil
}

func (s *selector) markBroken(id model.BundleID) {
	if s.request.Broken[id.Package] == nil {
		s.request.Broken[id.Package] = map[string]bool{}
	}
	s.request.Broken[id.Package][id.Bundle] = true
	delete(s.request.Held, id.Package) // an import can no longer keep its graph as it was given
}

// finish puts the resolved bundles into the selection, with each package's findings and history.
func (s *selector) finish(ctx context.Context, selected []model.Package, upstream map[string]*catalog.Package) []model.Package {
	if s.Import != nil {
		s.takeReasons(selected)
	}
	packages := map[string]model.Package{}
	for _, pkg := range selected {
		for n, kept := range pkg.Bundles {
			id := model.BundleID{Package: pkg.Name, Bundle: kept.Name}
			reason := strings.Join(kept.Reasons, "; ")
			if s.held[pkg.Name] {
				s.bundles[id] = s.fromOriginals[pkg.Name][kept.Name]
				if s.bundles[id] == nil {
					s.bundles[id] = s.reuseBundle(ctx, s.previous.bundles[id])
				}
				reason = "its package is held back"
			} else {
				s.bundles[id].Reasons = kept.Reasons
			}
			logging.From(ctx).Debug("bundle kept", "package", pkg.Name, "bundle", kept.Name, "reason", reason, "fromLock", s.bundles[id].reused)
			pkg.Bundles[n] = s.bundles[id].Bundle
		}
		pkg.Findings = append(pkg.Findings, s.blockedFindings(pkg.Name)...)
		packages[pkg.Name] = pkg
	}
	names := slices.Concat(slices.Collect(maps.Keys(packages)), slices.Collect(maps.Keys(s.findings)), slices.Collect(maps.Keys(s.previous.packages)))
	slices.Sort(names)
	var all []model.Package
	for _, name := range slices.Compact(names) {
		pkg := packages[name]
		pkg.Name, pkg.Held = name, s.held[name]
		isRecorded := func(f model.Finding) bool { return slices.Contains(s.findings[name], f) }
		pkg.Findings = slices.Concat(s.findings[name], slices.DeleteFunc(pkg.Findings, isRecorded))
		if published := s.previous.packages[name]; published != nil && (s.Receipt == nil || !pkg.Held) {
			pkg.Findings = append(pkg.Findings, selection.Losses(s.Config, upstream[name], *published, pkg)...)
		}
		pkg.History = history(pkg, s.request.History[name])
		if len(pkg.History)+len(pkg.Findings) > 0 {
			all = append(all, pkg)
		}
	}
	if s.Import != nil {
		return s.takeFindings(all)
	}
	return all
}

// unknownExclusions only warns, since upstream may drop an excluded package at any time.
func (s *selector) unknownExclusions(upstream map[string]*catalog.Package) (findings []model.Finding) {
	for _, name := range s.Config.ExcludePackages {
		if upstream[name] == nil && s.previous.packages[name] == nil && !s.Config.IsOneOfSeveral {
			findings = append(findings, model.Finding{Kind: model.Warning, Value: name,
				Why:  fmt.Sprintf("excludePackages lists %q, which is not in the catalog", name),
				Next: fmt.Sprintf("did you mean %q? If not, remove it from the list", fault.Nearest(name, slices.Sorted(maps.Keys(upstream))))})
		}
	}
	return findings
}

// checkNotEmpty keeps a run in which everything is missing, as behind a proxy that refuses every host, from emptying the catalog.
func (s *selector) checkNotEmpty(ctx context.Context, packages []model.Package) error {
	if slices.ContainsFunc(packages, func(pkg model.Package) bool { return len(pkg.Bundles) > 0 }) {
		return nil
	}
	if s.Config.Source.Catalog == config.NoSource {
		if slices.ContainsFunc(slices.Collect(maps.Keys(s.previous.packages)), s.isPublished) {
			return fault.Usagef("the source none would replace a published catalog with one that has no packages; give these images another destination.catalog")
		}
		return nil
	}
	for _, pkg := range packages {
		for _, f := range pkg.Findings {
			if f.Kind == model.Missing {
				s.failures.Add(fault.Failure{Image: f.Value, Bundles: []string{f.Bundle}, Cause: f.Why, Next: f.Next})
			} else if selection.IsProblem(f) || f.Kind == model.Blocked {
				s.failures.Add(fault.Failure{Cause: f.Why, Next: f.Next})
			}
		}
	}
	s.failures.AddError(fault.Advise(errors.New("no bundle is left to publish"), "check source.catalog and packages, and fix what is missing"))
	return s.failures.Err(ctx)
}

// history adds today's bundles to those published before.
func history(pkg model.Package, before []model.Release) []model.Release {
	releases := map[string]model.Release{}
	for _, release := range before {
		releases[release.Name] = release
	}
	versions := map[string]string{}
	for _, bundle := range pkg.Bundles {
		versions[bundle.Name] = bundle.Version
	}
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			channels := slices.Sorted(slices.Values(append(slices.Clone(releases[entry.Name].Channels), channel.Name)))
			releases[entry.Name] = model.Release{Name: entry.Name, Version: versions[entry.Name], Channels: slices.Compact(channels)}
		}
	}
	return slices.SortedFunc(maps.Values(releases), func(a, b model.Release) int { return cmp.Compare(a.Name, b.Name) })
}
