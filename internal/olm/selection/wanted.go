package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// wanted lists the packages that the config asks for. Under hold, "every package" includes those that upstream has lost.
func (s *selector) wanted() []config.Package {
	if len(s.Config.Packages) > 0 {
		return s.Config.Packages
	}
	names := s.catalog.Names()
	for _, name := range slices.Sorted(maps.Keys(s.Published)) {
		if s.Config.OnMissing == config.Hold && len(s.Published[name].Bundles) > 0 && s.catalog.Package(name) == nil {
			names = append(names, name)
		}
	}
	names = slices.DeleteFunc(names, s.Config.Excludes)
	return model.Convert(names, func(name string) config.Package { return config.Package{Name: name} })
}

// scope is one thing that the config asks of a package: some versions, from one channel or from all.
type scope struct {
	channel  string // "" for all
	versions versions
	required bool // the config is wrong if it matches nothing
	matched  bool
}

func (sc *scope) covers(channel string) bool { return sc.channel == "" || sc.channel == channel }

func (s *selector) selectPackage(want config.Package) {
	p := s.catalog.Package(want.Name)
	if p != nil && len(want.Bundles) > 0 {
		if want.Versions = s.versionsOf(p, want.Bundles); want.Versions == "" {
			return
		}
	}
	scopes := s.scopes(want)
	if p == nil {
		s.absentPackage(want.Name)
		return
	}
	if !s.valid(p) {
		return
	}
	ps := cmp.Or(s.selections[p.Name], newPackageSelection(p, s.Request))
	ps.configured = true
	before := len(s.configErrors)
	scopes = slices.DeleteFunc(scopes, func(sc *scope) bool { return sc.channel != "" && !s.hasChannel(ps, sc.channel) })
	if len(scopes) == 0 || len(s.configErrors) > before {
		return
	}
	for _, sc := range scopes {
		s.take(ps, sc)
	}
	matched := slices.ContainsFunc(scopes, func(sc *scope) bool { return sc.matched })
	mustMatch := !matched && len(s.Config.Packages) > 0
	for _, sc := range scopes {
		s.checkScope(ps, sc, mustMatch)
	}
	if matched {
		ps.solve()
		s.selections[p.Name] = ps
	} else if mustMatch && len(s.problems[p.Name]) == 0 && len(s.configErrors) == before {
		s.configErrorf("package %s: versions %q selects nothing; its selected channels run %s", p.Name, scopes[0].versions.text, ps.span(scopes...))
	}
}

// versionsOf is the range that takes some bundles, or "" if one is unknown. One that was published has its version in the history.
func (s *selector) versionsOf(p *catalog.Package, bundles []string) string {
	known := map[string]string{}
	for _, release := range s.History[p.Name] {
		known[release.Name] = release.Version
	}
	for _, bundle := range p.Bundles {
		known[bundle.Name] = bundle.Version
	}
	var versions []string
	for _, name := range bundles {
		switch version, ok := known[name]; {
		case !ok:
			s.configErrorf("package %s has no bundle %q; did you mean %q?", p.Name, name, fault.Nearest(name, slices.Sorted(maps.Keys(known))))
		case version == "" || CheckVersions(version) != nil:
			s.configErrorf("package %s: the bundle %s has no valid version; select it by its channel", p.Name, name)
		default:
			versions = append(versions, version)
		}
	}
	if len(versions) < len(bundles) {
		return ""
	}
	return strings.Join(versions, " || ")
}

// scopes is nil if a range cannot be read.
func (s *selector) scopes(want config.Package) (scopes []*scope) {
	channels := want.Channels
	if len(channels) == 0 {
		channels = []config.Channel{{}}
		if want.DefaultChannel != "" {
			channels = append(channels, config.Channel{Name: want.DefaultChannel})
		}
	}
	for _, channel := range channels {
		own := cmp.Or(channel.Versions, want.Versions)
		v, err := parseVersions(cmp.Or(own, s.Config.Versions))
		if err != nil {
			if own != "" {
				s.configErrorf("package %s: versions: %w", want.Name, err)
			}
			return nil
		}
		isDefault := channel.Name != "" && channel.Name == want.DefaultChannel
		scopes = append(scopes, &scope{channel: channel.Name, versions: v, required: channel.Versions != "" || isDefault})
	}
	return scopes
}

// take selects a scope's versions. A channel that is unusable counts as a match, since the config is not to blame.
func (s *selector) take(ps *packageSelection, sc *scope) {
	for _, g := range ps.graphs {
		if !sc.covers(g.Name) {
			continue
		}
		if err := ps.CheckChannel(g.Name); err != nil && !g.hasOneHeadIn(sc.versions) {
			why := fmt.Sprintf("package %s is invalid in the source catalog: channel %s: %v", ps.Name, g.Name, err)
			s.unusable(ps.Name, model.Finding{Value: g.Name, Why: why}, "choose other channels or versions, or "+s.howToDrop())
			sc.matched = true
			continue
		}
		matches := ps.selectVersions(g, sc.versions)
		sc.matched = sc.matched || matches
	}
}

// checkScope reports the versions that a scope asks for and upstream does not have.
func (s *selector) checkScope(ps *packageSelection, sc *scope, mustMatch bool) {
	required := !sc.matched && (sc.required || mustMatch)
	gone := ps.withdrawnVersions(sc)
	if !required { // what left the mirror earlier is no reason to hold the package now
		gone = slices.DeleteFunc(gone, func(r model.Release) bool { return !s.isPublished(ps.Name, sc, r.Name) })
	}
	switch {
	case len(gone) > 0:
		what := fmt.Sprintf("package %s: version %s", ps.Name, gone[len(gone)-1].Version)
		if sc.channel != "" {
			what += " of channel " + sc.channel
		}
		s.withdrawn(ps.Name, what, fmt.Sprintf("change versions %q; upstream's run %s", sc.versions.text, ps.span(sc)), required)
	case sc.matched:
	case sc.required:
		s.configErrorf("package %s: versions %q selects nothing from channel %s, which runs %s", ps.Name, sc.versions.text, sc.channel, ps.span(sc))
	case sc.channel != "":
		ps.findings = append(ps.findings, model.Finding{
			Kind: model.Warning, Value: sc.channel, Next: "widen versions, or remove the channel from channels",
			Why: fmt.Sprintf("channel %s has no version in the range %s", sc.channel, sc.versions.text),
		})
	}
}

// withdrawnVersions lists the releases that a scope pins, or that were all it matched, and that upstream has lost.
// A range that still matches something loses its old versions as a matter of course.
func (ps *packageSelection) withdrawnVersions(sc *scope) (gone []model.Release) {
	nodes := ps.nodes(sc)
	for _, r := range ps.history {
		version := releaseOf(r).version
		if sc.versions.within == nil || !sc.versions.within(version) || !slices.ContainsFunc(r.Channels, sc.covers) {
			continue
		}
		lostPin := slices.ContainsFunc(sc.versions.pins, func(pin semver.Range) bool {
			return pin(version) && !slices.ContainsFunc(nodes, func(n *node) bool { return n.isIn(pin) })
		})
		if lostPin || !sc.matched {
			gone = append(gone, r)
		}
	}
	return gone
}

func (s *selector) isPublished(pkg string, sc *scope, bundle string) bool {
	published := s.Published[pkg]
	return published != nil && slices.ContainsFunc(published.Channels, func(channel model.Channel) bool {
		return sc.covers(channel.Name) && slices.ContainsFunc(channel.Entries, func(e model.Entry) bool { return e.Name == bundle })
	})
}

// nodes lists upstream's entries in the scopes' channels.
func (ps *packageSelection) nodes(scopes ...*scope) (nodes []*node) {
	for _, g := range ps.graphs {
		if slices.ContainsFunc(scopes, func(sc *scope) bool { return sc.covers(g.Name) }) {
			nodes = append(nodes, g.nodes...)
		}
	}
	return nodes
}

// span names the oldest and the newest version in the scopes' channels.
func (ps *packageSelection) span(scopes ...*scope) string {
	nodes := slices.DeleteFunc(ps.nodes(scopes...), func(n *node) bool { return !n.bundle.HasSemver })
	if len(nodes) == 0 {
		return "over no valid version"
	}
	byAge := func(a, b *node) int { return a.bundle.Compare(b.bundle) }
	return fmt.Sprintf("from %s to %s", slices.MinFunc(nodes, byAge).bundle.Version, slices.MaxFunc(nodes, byAge).bundle.Version)
}

func (s *selector) absentPackage(name string) {
	if len(s.History[name]) > 0 {
		s.withdrawn(name, "package "+name, s.howToDrop()+" to drop it from the mirror's catalog, or use an older source.catalog", true)
	} else if nearest := fault.Nearest(name, s.catalog.Names()); nearest != "" {
		s.configErrorf("package %q is not in the catalog; did you mean %q?", name, nearest)
	} else {
		s.configErrorf("package %q is not in the catalog, which holds no package; check source.catalog", name)
	}
}

// hasChannel reports a channel that upstream does not have.
func (s *selector) hasChannel(ps *packageSelection, name string) bool {
	names := model.Convert(ps.Channels, func(channel model.Channel) string { return channel.Name })
	switch {
	case slices.Contains(names, name):
		return true
	case slices.Contains(publishedChannels(ps.history), name):
		s.withdrawn(ps.Name, fmt.Sprintf("package %s: channel %s", ps.Name, name), "choose from "+strings.Join(names, ", "), true)
	default:
		s.configErrorf("package %s has no channel %q; did you mean %q? It has %s", ps.Name, name, fault.Nearest(name, names), strings.Join(names, ", "))
	}
	return false
}
