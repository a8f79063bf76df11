package selection

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// release is a version that a cluster may be running.
type release struct {
	name    string
	version semver.Version
}

func releaseOf(r model.Release) release {
	version, _ := semver.ParseTolerant(r.Version)
	return release{r.Name, version}
}

// node is an entry of a channel.
type node struct {
	model.Entry
	bundle    *catalog.Bundle
	broken    bool
	blocked   bool         // and so broken too
	skipRange semver.Range // nil if it has none
}

func (n *node) release() release { return release{n.Name, n.bundle.Semver} }

func (n *node) isIn(versions semver.Range) bool {
	return n.bundle.HasSemver && versions(n.bundle.Semver)
}

// replacesOrSkips says whether n replaces or skips a bundle. Only these edges count when opm looks for the head.
func (n *node) replacesOrSkips(name string) bool {
	return n.Replaces == name || slices.Contains(n.Skips, name)
}

// upgradesFrom says whether an edge of any kind leads from r to n.
func (n *node) upgradesFrom(r release) bool {
	return n.Name != r.name && (n.replacesOrSkips(r.name) || n.skipRange != nil && n.skipRange(r.version))
}

// graph is one of upstream's channels.
type graph struct {
	model.Channel
	nodes  []*node // newest first
	byName map[string]*node
}

func newGraph(p *catalog.Package, channel model.Channel, broken map[string]bool, blocked map[string]string) *graph {
	g := &graph{Channel: channel, byName: map[string]*node{}}
	for _, e := range slices.Backward(channel.Entries) {
		n := newNode(e)
		n.bundle, n.blocked = p.Bundle(e.Name), blocked[e.Name] != ""
		n.broken = broken[e.Name] || n.blocked
		g.add(n)
	}
	return g
}

func newNode(e model.Entry) *node {
	n := &node{Entry: e}
	if e.SkipRange != "" {
		n.skipRange, _ = semver.ParseRange(e.SkipRange) // the catalog has dropped one that does not parse
	}
	return n
}

func (g *graph) add(n *node) { g.nodes, g.byName[n.Name] = append(g.nodes, n), n }

func (g *graph) filter(keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !keep(n) })
}

// predecessors returns all that the given nodes replace or skip, directly or not.
func (g *graph) predecessors(from ...*node) map[*node]bool {
	seen := map[*node]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, name := range append([]string{queue[0].Replaces}, queue[0].Skips...) {
			if n := g.byName[name]; n != nil && !seen[n] {
				seen[n] = true
				queue = append(queue, n)
			}
		}
	}
	return seen
}

// headOf is the newest of the nodes that none of the others replaces or skips, even indirectly, or nil.
// The graph takes precedence over the version, since a channel may go from 2.0 on to 1.1.
func (g *graph) headOf(among []*node) *node {
	among = slices.DeleteFunc(slices.Clone(among), func(n *node) bool { return n.replacesOrSkips(n.Name) })
	if len(among) == 0 {
		return nil
	}
	below := g.predecessors(among...)
	return among[max(0, slices.IndexFunc(among, func(n *node) bool { return !below[n] }))]
}

// hasOneHeadIn says whether a range avoids the flaw of a channel that has no single head:
// it matches nothing, or one entry that all its other matches lead to.
func (g *graph) hasOneHeadIn(v versions) bool {
	if v.within == nil || len(g.nodes) == 0 {
		return false
	}
	matches := g.filter(v.takes)
	head := g.headOf(matches)
	if head == nil {
		return len(matches) == 0
	}
	below := g.predecessors(head)
	return !below[head] && !slices.ContainsFunc(matches, func(n *node) bool { return n != head && !below[n] })
}

// chain is a head and the entries that follow it by replaces, none of them
// skipped. OLM v0 installs nothing else, and prefers what is nearest the head.
type chain []*node

// next is the index of the entry that OLM v0 upgrades r to, or -1.
func (c chain) next(r release) int {
	return slices.IndexFunc(c, func(n *node) bool { return n.upgradesFrom(r) })
}

// reachesHead says whether r reaches the head. One step is enough, since every link is replaced by the one above.
func (c chain) reachesHead(r release) bool { return r.name == c[0].Name || c.next(r) >= 0 }

// accepts says whether n can follow c without being skipped or closing a cycle.
func (c chain) accepts(n *node) bool {
	return !n.broken && !n.replacesOrSkips(n.Name) && !slices.ContainsFunc(c, func(above *node) bool {
		return above == n || n.replacesOrSkips(above.Name) || slices.Contains(above.Skips, n.Name)
	})
}

// chains lists the chains that can start at head. There is one, unless a
// broken bundle interrupts it: then each further one crosses a gap by a skipRange.
func (g *graph) chains(head *node) []chain {
	var all []chain
	for c := (chain{head}); c != nil && len(all) <= len(g.nodes); {
		gap := g.byName[c[len(c)-1].Replaces]
		for gap != nil && c.accepts(gap) {
			c = append(c, gap)
			gap = g.byName[gap.Replaces]
		}
		all = append(all, c)
		if gap == nil || !gap.broken {
			break
		}
		c = g.skipGap(c, gap)
	}
	return all
}

// skipGap continues c below gap, from the lowest entry whose skipRange reaches there. It is nil if none does.
func (g *graph) skipGap(c chain, gap *node) chain {
	beyond := g.predecessors(gap)
	for at, from := range slices.Backward(c) {
		upper := c[:at+1]
		target := g.headOf(g.filter(func(n *node) bool { return beyond[n] && from.upgradesFrom(n.release()) && upper.accepts(n) }))
		if target != nil {
			return append(slices.Clone(upper), target)
		}
	}
	return nil
}
