package selection

import (
	"cmp"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// packageSelection is the selection from one package, as it grows.
type packageSelection struct {
	*catalog.Package
	graphs  []*graph // the default channel first, then by name: the order in which OLM looks
	history []model.Release
	held    bool

	want       config.Package
	configured bool
	excluded   map[*node]string     // what the config rules out with !=, and by which range
	selected   map[*node]string     // what the config asks for, and why
	needed     map[*node]bool       // what was added for other packages
	subgraphs  map[string]*subgraph // by channel

	requiredBy map[*catalog.Bundle][]string
	unmet      map[*catalog.Bundle][]model.Finding
	findings   []model.Finding
}

func newPackageSelection(p *catalog.Package, r Request) *packageSelection {
	ps := &packageSelection{
		Package: p, history: r.History[p.Name], held: r.Held[p.Name], want: r.Config.Package(p.Name), excluded: map[*node]string{},
		selected: map[*node]string{}, needed: map[*node]bool{}, subgraphs: map[string]*subgraph{},
		requiredBy: map[*catalog.Bundle][]string{}, unmet: map[*catalog.Bundle][]model.Finding{},
	}
	oldest := ps.want.OldestInUse()
	ps.history = slices.DeleteFunc(slices.Clone(ps.history), func(r model.Release) bool { return releaseOf(r).version.LT(oldest) })
	broken := r.Broken[p.Name]
	if ps.held {
		broken = nil
	}
	for _, channel := range p.Channels {
		g := newGraph(p, channel, broken, r.Blocked[p.Name])
		if channel.Name == ps.preferredDefault() {
			ps.graphs = slices.Insert(ps.graphs, 0, g)
		} else {
			ps.graphs = append(ps.graphs, g)
		}
	}
	return ps
}

// preferredDefault is the default channel, if it is kept. A held package keeps the one that it was published with.
func (ps *packageSelection) preferredDefault() string {
	if ps.held {
		return ps.DefaultChannel
	}
	return cmp.Or(ps.want.DefaultChannel, ps.DefaultChannel)
}

// namedChannels are those that the config lists.
func (ps *packageSelection) namedChannels() []string {
	return model.Convert(ps.want.Channels, func(channel config.Channel) string { return channel.Name })
}

// hold keeps all but what is blocked.
func (ps *packageSelection) hold() {
	for _, g := range ps.graphs {
		if g.Head == "" { // no run publishes such a channel
			continue
		}
		allowed := g.filter(func(n *node) bool { return !n.blocked })
		if len(allowed) == len(g.nodes) {
			ps.subgraphs[g.Name] = g.keepAll()
		} else if sub := g.prune(allowed, ps.releases(g.Name)); sub != nil {
			ps.subgraphs[g.Name] = sub
		}
		for _, n := range allowed {
			ps.selected[n] = "held as it was last published"
		}
	}
}

// selectVersions marks what v takes from a channel, and says whether it matches anything, broken or not.
func (ps *packageSelection) selectVersions(g *graph, v versions) bool {
	matches := g.filter(v.takes)
	for _, n := range g.filter(v.excludes) {
		ps.excluded[n] = v.text
	}
	usable := slices.DeleteFunc(slices.Clone(matches), func(n *node) bool { return n.broken })
	if v.heads {
		if head := g.headOf(usable); head != nil && head.Name == g.Head {
			ps.selected[head] = "head of channel " + g.Name
		} else if head != nil {
			ps.selected[head] = "newest version that can be mirrored in channel " + g.Name
		}
		return true
	}
	for _, n := range usable {
		ps.selected[n] = "all versions are selected"
		if v.within != nil {
			ps.selected[n] = "in the range " + v.text
		}
	}
	return len(matches) > 0
}

func (ps *packageSelection) wants(n *node) bool { return ps.selected[n] != "" || ps.needed[n] }

// solve prunes every channel again.
func (ps *packageSelection) solve() {
	ps.subgraphs = map[string]*subgraph{}
	for _, g := range ps.graphs {
		if sub := g.prune(g.filter(ps.wants), ps.releases(g.Name)); sub != nil {
			ps.subgraphs[g.Name] = sub
		}
	}
	// A cluster whose channel was removed can switch to one that is kept.
	migrating := map[string][]release{}
	for _, removed := range ps.removedChannels() {
		for _, r := range ps.releases(removed) {
			if ps.fallback(r) != nil {
				continue
			}
			for _, kept := range ps.kept() {
				g := kept.graph
				wider := g.prune(g.filter(ps.wants), slices.Concat(ps.releases(g.Name), migrating[g.Name], []release{r}))
				if wider.chain.reachesHead(r) {
					ps.subgraphs[g.Name] = wider
					migrating[g.Name] = append(migrating[g.Name], r)
					break
				}
			}
		}
	}
}

// kept lists the subgraphs in the order of graphs.
func (ps *packageSelection) kept() []*subgraph {
	var subgraphs []*subgraph
	for _, g := range ps.graphs {
		if sub := ps.subgraphs[g.Name]; sub != nil {
			subgraphs = append(subgraphs, sub)
		}
	}
	return subgraphs
}

// bundles lists what is kept, oldest first.
func (ps *packageSelection) bundles() []*catalog.Bundle {
	kept := map[*catalog.Bundle]bool{}
	for _, sub := range ps.subgraphs {
		for _, n := range sub.nodes() {
			kept[n.bundle] = true
		}
	}
	return slices.SortedFunc(maps.Keys(kept), (*catalog.Bundle).Compare)
}

// releases lists what was ever published in a channel, oldest first.
func (ps *packageSelection) releases(channel string) []release {
	var releases []release
	for _, r := range ps.history {
		if slices.Contains(r.Channels, channel) {
			releases = append(releases, releaseOf(r))
		}
	}
	slices.SortFunc(releases, func(a, b release) int { return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.name, b.name)) })
	return slices.CompactFunc(releases, func(a, b release) bool { return a.name == b.name })
}

// removedChannels were published before, and are not kept now.
func (ps *packageSelection) removedChannels() []string {
	return slices.DeleteFunc(publishedChannels(ps.history), func(name string) bool { return ps.subgraphs[name] != nil })
}

func publishedChannels(history []model.Release) []string {
	var names []string
	for _, r := range history {
		names = append(names, r.Channels...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// fallback is a kept channel in which r reaches the head, or nil.
func (ps *packageSelection) fallback(r release) *subgraph {
	for _, sub := range ps.kept() {
		if sub.chain.reachesHead(r) {
			return sub
		}
	}
	return nil
}
