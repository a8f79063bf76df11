package selection

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// pick is the selection from one package, as it grows.
type pick struct {
	*catalog.Package
	graphs  []*graph // the default channel first, then by name: the order in which OLM looks
	history []model.Release
	frozen  bool

	configured bool
	channels   []string         // those that the config names
	asked      map[*node]string // what the config asks for, and why
	needed     map[*node]bool   // what was added for other packages
	cuts       map[string]*cut  // by channel

	requiredBy map[*catalog.Bundle][]string
	unmet      map[*catalog.Bundle][]model.Finding
	findings   []model.Finding
}

func newPick(p *catalog.Package, r Request) *pick {
	k := &pick{
		Package: p, history: r.History[p.Name], frozen: r.Held[p.Name],
		asked: map[*node]string{}, needed: map[*node]bool{}, cuts: map[string]*cut{},
		requiredBy: map[*catalog.Bundle][]string{}, unmet: map[*catalog.Bundle][]model.Finding{},
	}
	broken := r.Broken[p.Name]
	if k.frozen {
		broken = nil
	}
	for _, channel := range p.Channels {
		g := newGraph(p, channel, broken)
		if channel.Name == p.DefaultChannel {
			k.graphs = slices.Insert(k.graphs, 0, g)
		} else {
			k.graphs = append(k.graphs, g)
		}
	}
	return k
}

func (k *pick) freeze() {
	for _, g := range k.graphs {
		k.cuts[g.Name] = g.whole()
		for _, n := range g.nodes {
			k.asked[n] = "held as it was last published"
		}
	}
}

// ask marks what v takes from a channel, and says whether it matches anything, broken or not.
func (k *pick) ask(g *graph, v versions) bool {
	matches := g.filter(func(n *node) bool { return v.within == nil || v.within(n.bundle.Semver) })
	whole := slices.DeleteFunc(slices.Clone(matches), func(n *node) bool { return n.broken })
	if v.heads {
		if head := g.top(whole); head != nil && head.Name == g.Head {
			k.asked[head] = "head of channel " + g.Name
		} else if head != nil {
			k.asked[head] = "newest whole version in channel " + g.Name
		}
		return true
	}
	for _, n := range whole {
		k.asked[n] = "all versions are selected"
		if v.within != nil {
			k.asked[n] = "in the range " + v.text
		}
	}
	return len(matches) > 0
}

func (k *pick) wants(n *node) bool { return k.asked[n] != "" || k.needed[n] }

// solve cuts every channel anew.
func (k *pick) solve() {
	k.cuts = map[string]*cut{}
	for _, g := range k.graphs {
		if c := g.cut(g.filter(k.wants), k.releases(g.Name)); c != nil {
			k.cuts[g.Name] = c
		}
	}
	// A cluster whose channel is gone can change to one that is left.
	guests := map[string][]release{}
	for _, gone := range k.goneChannels() {
		for _, r := range k.releases(gone) {
			if k.refuge(r) != nil {
				continue
			}
			for _, kept := range k.kept() {
				g := kept.graph
				wider := g.cut(g.filter(k.wants), slices.Concat(k.releases(g.Name), guests[g.Name], []release{r}))
				if wider.chain.leadsOn(r) {
					k.cuts[g.Name] = wider
					guests[g.Name] = append(guests[g.Name], r)
					break
				}
			}
		}
	}
}

// kept lists the cuts in the order of graphs.
func (k *pick) kept() []*cut {
	var cuts []*cut
	for _, g := range k.graphs {
		if c := k.cuts[g.Name]; c != nil {
			cuts = append(cuts, c)
		}
	}
	return cuts
}

// bundles lists what is kept, oldest first.
func (k *pick) bundles() []*catalog.Bundle {
	kept := map[*catalog.Bundle]bool{}
	for _, c := range k.cuts {
		for _, n := range c.nodes() {
			kept[n.bundle] = true
		}
	}
	return slices.SortedFunc(maps.Keys(kept), (*catalog.Bundle).Compare)
}

// releases lists what was ever published in a channel, oldest first.
func (k *pick) releases(channel string) []release {
	var releases []release
	for _, r := range k.history {
		if slices.Contains(r.Channels, channel) {
			version, _ := semver.ParseTolerant(r.Version)
			releases = append(releases, release{r.Name, version})
		}
	}
	slices.SortFunc(releases, func(a, b release) int { return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.name, b.name)) })
	return slices.CompactFunc(releases, func(a, b release) bool { return a.name == b.name })
}

// goneChannels were published before, and are not kept now.
func (k *pick) goneChannels() []string {
	return slices.DeleteFunc(publishedChannels(k.history), func(name string) bool { return k.cuts[name] != nil })
}

func publishedChannels(history []model.Release) []string {
	var names []string
	for _, r := range history {
		names = append(names, r.Channels...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// refuge is a kept channel in which r reaches the head, or nil.
func (k *pick) refuge(r release) *cut {
	for _, c := range k.kept() {
		if c.chain.leadsOn(r) {
			return c
		}
	}
	return nil
}
