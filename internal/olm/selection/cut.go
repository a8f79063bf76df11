package selection

import (
	"slices"

	"github.com/recatalog/recatalog/internal/model"
)

// cut is the kept part of a channel: the top of a chain, and entries that hang
// from it by skips. opm accepts no other shape.
type cut struct {
	graph *graph
	chain chain
	hung  map[*node]bool

	leftOut  []*node // wanted, but they cannot be joined to the head
	stranded int
}

// cut keeps as little as holds the wanted nodes and leads each release to the head. It is nil if nothing can be kept.
func (g *graph) cut(wanted []*node, releases []release) *cut {
	head := g.top(wanted)
	if head == nil {
		return nil
	}
	var best *cut
	for _, c := range g.chains(head) {
		next := g.cutAlong(c, wanted, releases)
		if best == nil || next.stranded < best.stranded || next.stranded == best.stranded && len(next.leftOut) < len(best.leftOut) {
			best = next
		}
	}
	return best
}

// whole keeps a channel as it is.
func (g *graph) whole() *cut {
	c := &cut{graph: g, chain: g.chains(g.byName[g.Head])[0], hung: map[*node]bool{}}
	for _, n := range g.nodes {
		c.hung[n] = !slices.Contains(c.chain, n)
	}
	return c
}

func (g *graph) cutAlong(full chain, wanted []*node, releases []release) *cut {
	c := &cut{graph: g, hung: map[*node]bool{}}
	place := map[*node]int{}
	for at, n := range full {
		place[n] = at
	}
	hooks := g.hooks(full, place)
	depth := 0
	keep := func(n *node) {
		for ; hooks[n] != nil; n = hooks[n] {
			c.hung[n] = true
		}
		depth = max(depth, place[n])
	}
	for _, n := range wanted {
		if _, onChain := place[n]; onChain || hooks[n] != nil {
			keep(n)
		} else {
			c.leftOut = append(c.leftOut, n)
		}
	}
	for _, r := range releases {
		if r.name == full[0].Name {
			continue
		}
		if at := full.next(r); at >= 0 {
			depth = max(depth, at)
			continue
		}
		c.stranded++
		// OLM v1 also upgrades to an entry that is skipped, so such a way is better than none.
		if at := slices.IndexFunc(g.nodes, func(n *node) bool { return hooks[n] != nil && n.upgrades(r) }); at >= 0 {
			keep(g.nodes[at])
		}
	}
	c.chain = full[:depth+1]
	return c
}

// hooks maps each entry that can hang from the chain to the one that skips it, as near the head as can be.
func (g *graph) hooks(c chain, place map[*node]int) map[*node]*node {
	hooks := map[*node]*node{}
	skipsChain := func(name string) bool {
		_, onChain := place[g.byName[name]]
		return onChain
	}
	for at, link := range c {
		for queue := []*node{link}; len(queue) > 0; queue = queue[1:] {
			skips := queue[0].Skips
			if queue[0] == link {
				skips = c.entry(at).Skips
			}
			for _, name := range skips {
				n := g.byName[name]
				if n == nil || n.broken || hooks[n] != nil || n.Replaces == c[0].Name || slices.ContainsFunc(n.Skips, skipsChain) {
					continue
				}
				hooks[n] = queue[0]
				queue = append(queue, n)
			}
		}
	}
	return hooks
}

// entry is the entry to publish for a link of the chain. opm does not count a
// skipRange as an edge, so a leap is spelt as replaces, and the old replaces
// moves to skips. The upgrades that the entry allows stay the same.
func (c chain) entry(at int) model.Entry {
	e := c[at].Entry
	if at+1 < len(c) && e.Replaces != c[at+1].Name {
		if !slices.Contains(e.Skips, e.Replaces) {
			e.Skips = append(slices.Clone(e.Skips), e.Replaces)
		}
		e.Replaces = c[at+1].Name
	}
	return e
}

func (c *cut) head() *node { return c.chain[0] }

func (c *cut) keeps(n *node) bool { return c.hung[n] || slices.Contains(c.chain, n) }

// nodes lists what is kept, newest first.
func (c *cut) nodes() []*node { return c.graph.filter(c.keeps) }

func (c *cut) channel() model.Channel {
	channel := model.Channel{Name: c.graph.Name, Head: c.head().Name}
	for _, n := range slices.Backward(c.nodes()) {
		e := n.Entry
		if at := slices.Index(c.chain, n); at >= 0 {
			e = c.chain.entry(at)
		}
		channel.Entries = append(channel.Entries, e)
	}
	return channel
}
