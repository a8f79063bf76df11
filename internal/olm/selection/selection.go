// Package selection decides which bundles of a catalog to keep: those that the
// config asks for, what they depend on, and what keeps every version that was
// ever published on an upgrade path.
package selection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// Request is what a selection starts from. Its maps are keyed by package.
type Request struct {
	Config    *config.Config
	Published map[string]*model.Package    // the last publication
	History   map[string][]model.Release   // all that earlier runs published
	Broken    map[string]map[string]bool   // bundles that must not be kept
	Blocked   map[string]map[string]string // the same, even in a held package, with the reason
	Held      map[string]bool              // packages to keep unchanged
}

// Select returns the kept packages, sorted by name. A package that ends with no
// bundle has only its Findings. All errors in the config are returned together, in a fault.Usage.
// What is invalid upstream or was withdrawn is an error under onMissing: fail, and else a finding: see IsProblem.
func Select(c *catalog.Catalog, r Request) ([]model.Package, error) {
	broken := map[string]map[string]bool{}
	for name, bundles := range r.Broken {
		broken[name] = maps.Clone(bundles)
	}
	r.Broken = broken
	var bundles []*catalog.Bundle
	for _, p := range c.Packages() {
		bundles = append(bundles, p.Bundles...)
	}
	s := &selector{Request: r, catalog: c, providers: catalog.NewProviders(bundles), problems: map[string][]model.Finding{}}
	for {
		s.History = r.History
		if err := s.settle(); err != nil {
			return nil, err
		}
		flawed := s.findFlawed()
		if err := s.failures(); err != nil {
			return nil, err
		}
		if len(flawed) == 0 {
			return s.result(), nil
		}
		for _, b := range flawed {
			if broken[b.Package] == nil {
				broken[b.Package] = map[string]bool{}
			}
			broken[b.Package][b.Name] = true
		}
	}
}

// settle looks for a fixed point. This selection becomes the next run's history, and that run must select the same.
func (s *selector) settle() error {
	const maxPasses = 8
	base := s.History
	for pass := 0; ; pass++ {
		s.selections = map[string]*packageSelection{}
		if err := s.start(); err != nil {
			return err
		}
		s.followDependencies()
		if pass >= maxPasses {
			base = s.History // a history that only grows cannot oscillate
		}
		next := withPublished(base, s.result())
		if maps.EqualFunc(next, s.History, sameReleases) {
			return nil
		}
		s.History = next
	}
}

func sameReleases(a, b []model.Release) bool {
	return slices.EqualFunc(a, b, func(a, b model.Release) bool { return a.Name == b.Name && slices.Equal(a.Channels, b.Channels) })
}

// withPublished is the history after packages are published.
func withPublished(before map[string][]model.Release, packages []model.Package) map[string][]model.Release {
	history := map[string][]model.Release{}
	for name, releases := range before {
		history[name] = slices.Clip(releases)
	}
	for _, p := range packages {
		known := map[[2]string]bool{}
		for _, r := range history[p.Name] {
			for _, channel := range r.Channels {
				known[[2]string{channel, r.Name}] = true
			}
		}
		version := map[string]string{}
		for _, b := range p.Bundles {
			version[b.Name] = b.Version
		}
		for _, channel := range p.Channels {
			for _, e := range channel.Entries {
				if !known[[2]string{channel.Name, e.Name}] {
					history[p.Name] = append(history[p.Name], model.Release{Name: e.Name, Version: version[e.Name], Channels: []string{channel.Name}})
				}
			}
		}
	}
	return history
}

// selector is the state of one Select.
type selector struct {
	Request
	catalog    *catalog.Catalog
	selections map[string]*packageSelection // of the current pass
	providers  *catalog.Providers

	configErrors []error
	problems     map[string][]model.Finding // by package
}

// start selects what the config asks for.
func (s *selector) start() error {
	for name, held := range s.Held {
		if p := s.catalog.Package(name); held && p != nil && s.valid(p) {
			s.selections[name] = newPackageSelection(p, s.Request)
			s.selections[name].hold()
		}
	}
	if err := CheckVersions(s.Config.Versions); err != nil {
		s.configErrorf("versions: %w", err)
	}
	wanted := s.wanted()
	for _, want := range wanted {
		if !s.Held[want.Name] {
			s.selectPackage(want)
		}
	}
	switch {
	case len(s.configErrors) > 0:
		return &fault.Usage{Err: errors.Join(s.configErrors...)}
	case len(s.selections)+len(s.Held) > 0, len(s.problems) > 0 && (s.Config.OnMissing != config.Fail || s.failures() != nil):
		return nil //nolint:nilerr // the caller reports the problems
	case s.Config.Source.Catalog == config.NoSource:
		return nil
	case len(s.catalog.Names()) == 0:
		return fault.Usagef("the catalog holds no package; check source.catalog")
	case len(wanted) == 0:
		return fault.Usagef("excludePackages lists every package of the catalog; remove some from it")
	}
	return fault.Usagef("versions: %q selects nothing from any package; `recatalog list` shows the available versions", s.Config.Versions)
}

func (s *selector) configErrorf(format string, args ...any) {
	s.configErrors = append(s.configErrors, fmt.Errorf(format, args...))
}

func (s *selector) result() []model.Package {
	packages := map[string]model.Package{}
	// These may have ended with no bundle, and the caller has findings to add to them.
	for name, held := range s.Held {
		if held {
			packages[name] = model.Package{Name: name}
		}
	}
	for name, broken := range s.Broken {
		if len(broken) > 0 {
			packages[name] = model.Package{Name: name}
		}
	}
	for name, ps := range s.selections {
		packages[name] = ps.result()
	}
	for name, problems := range s.problems {
		p := packages[name]
		p.Name, p.Findings = name, slices.Concat(problems, p.Findings)
		packages[name] = p
	}
	return slices.SortedFunc(maps.Values(packages), func(a, b model.Package) int { return cmp.Compare(a.Name, b.Name) })
}
