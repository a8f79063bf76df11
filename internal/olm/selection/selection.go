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
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// Request is what a selection starts from. Its maps are keyed by package.
type Request struct {
	Config  *config.Config
	History map[string][]model.Release // all that earlier runs published
	Broken  map[string]map[string]bool // bundles that must not be kept
	Held    map[string]bool            // packages to keep unchanged
}

// Select returns the kept packages, sorted by name. A package that ends with no
// bundle has only its Findings. All errors in the config are returned together, in a fault.Usage.
func Select(c *catalog.Catalog, r Request) ([]model.Package, error) {
	// This selection becomes the next run's history. Look for a fixed point, so
	// that the next run selects the same.
	const maxPasses = 8
	base := r.History
	candidateCache := map[string][]*catalog.Package{}
	for pass := 0; ; pass++ {
		s := &selector{Request: r, catalog: c, selections: map[string]*packageSelection{}, candidateCache: candidateCache}
		if err := s.start(); err != nil {
			return nil, err
		}
		s.followDependencies()
		packages := s.result()
		if pass >= maxPasses {
			base = r.History // a history that only grows cannot oscillate
		}
		next := withPublished(base, packages)
		if maps.EqualFunc(next, r.History, sameReleases) {
			return packages, nil
		}
		r.History = next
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

// selector is one pass over the catalog.
type selector struct {
	Request
	catalog        *catalog.Catalog
	selections     map[string]*packageSelection
	candidateCache map[string][]*catalog.Package // by requirement

	configErrors []error // in the config
	invalid      fault.List
}

// start selects what the config asks for.
func (s *selector) start() error {
	wanted := s.Config.Packages
	if len(wanted) == 0 {
		for _, name := range s.catalog.Names() {
			wanted = append(wanted, config.Package{Name: name})
		}
	}
	for name, held := range s.Held {
		if p := s.catalog.Package(name); held && p != nil && s.valid(p) {
			s.selections[name] = newPackageSelection(p, s.Request)
			s.selections[name].hold()
		}
	}
	if err := CheckVersions(s.Config.Versions); err != nil {
		s.configErrorf("versions: %w", err)
	}
	for _, want := range wanted {
		if !s.Held[want.Name] {
			s.selectPackage(want)
		}
	}
	switch {
	case len(s.configErrors) > 0:
		return &fault.Usage{Err: errors.Join(s.configErrors...)}
	case len(s.invalid) > 0:
		slices.SortFunc(s.invalid, func(a, b fault.Failure) int { return cmp.Compare(a.Cause, b.Cause) })
		return s.invalid
	case len(wanted) == 0 && len(s.Held) == 0:
		return fault.Usagef("the catalog holds no package; check source.catalog")
	case len(s.selections) == 0 && len(s.Held) == 0:
		return fault.Usagef("versions: %q selects nothing from any package; `recatalog list` shows the available versions", s.Config.Versions)
	}
	return nil
}

func (s *selector) configErrorf(format string, args ...any) {
	s.configErrors = append(s.configErrors, fmt.Errorf(format, args...))
}

func (s *selector) valid(p *catalog.Package) bool {
	err := p.Check()
	if err != nil {
		s.invalid = append(s.invalid, fault.Failure{
			Cause: fmt.Sprintf("package %s is invalid in the source catalog: %v", p.Name, err),
			Next:  "ask the catalog's publisher to fix it, or list only the other packages under packages",
		})
	}
	return err == nil
}

func (s *selector) selectPackage(want config.Package) {
	v, err := parseVersions(cmp.Or(want.Versions, s.Config.Versions))
	if err != nil && want.Versions != "" {
		s.configErrorf("package %s: versions: %w", want.Name, err)
	}
	p := s.catalog.Package(want.Name)
	if p == nil {
		s.unknownPackage(want.Name)
		return
	}
	if !s.valid(p) || !s.knownChannels(p, want.Channels) || err != nil {
		return
	}
	ps := s.selections[p.Name]
	if ps == nil {
		ps = newPackageSelection(p, s.Request)
	}
	ps.configured = true
	ps.channels = append(ps.channels, want.Channels...)
	matched := false
	var present []*node
	for _, g := range ps.graphs {
		named := slices.Contains(want.Channels, g.Name)
		if !named && len(want.Channels) > 0 {
			continue
		}
		present = append(present, g.nodes...)
		matches := ps.selectVersions(g, v)
		if matches {
			matched = true
		} else if named {
			ps.findings = append(ps.findings, model.Finding{
				Kind: model.Warning, Value: g.Name, Next: "widen versions, or remove the channel from channels",
				Why: fmt.Sprintf("channel %s has no version in the range %s", g.Name, v.text),
			})
		}
	}
	if matched {
		ps.solve()
		s.selections[p.Name] = ps
	} else if len(s.Config.Packages) > 0 {
		byAge := func(a, b *node) int { return a.bundle.Compare(b.bundle) }
		s.configErrorf("package %s: versions %q selects nothing; its selected channels run from %s to %s",
			p.Name, v.text, slices.MinFunc(present, byAge).bundle.Version, slices.MaxFunc(present, byAge).bundle.Version)
	}
}

func (s *selector) unknownPackage(name string) {
	nearest := fault.Nearest(name, s.catalog.Names())
	switch {
	case len(s.History[name]) > 0:
		s.configErrorf("package %s was published before but is no longer in the source catalog; "+
			"remove it from packages to drop it from the mirror's catalog, or use an older source.catalog", name)
	case nearest == "":
		s.configErrorf("package %q is not in the catalog, which holds no package; check source.catalog", name)
	default:
		s.configErrorf("package %q is not in the catalog; did you mean %q?", name, nearest)
	}
}

func (s *selector) knownChannels(p *catalog.Package, wanted []string) bool {
	var names []string
	for _, channel := range p.Channels {
		names = append(names, channel.Name)
	}
	before := len(s.configErrors)
	for _, name := range wanted {
		switch {
		case slices.Contains(names, name):
		case slices.Contains(publishedChannels(s.History[p.Name]), name):
			s.configErrorf("package %s: channel %s was published before but is no longer in the source catalog; choose from %s",
				p.Name, name, strings.Join(names, ", "))
		default:
			s.configErrorf("package %s has no channel %q; did you mean %q? It has %s", p.Name, name, fault.Nearest(name, names), strings.Join(names, ", "))
		}
	}
	return len(s.configErrors) == before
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
	return slices.SortedFunc(maps.Values(packages), func(a, b model.Package) int { return cmp.Compare(a.Name, b.Name) })
}
