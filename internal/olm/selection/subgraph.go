package selection

import (
	"slices"

	"github.com/recatalog/recatalog/internal/model"
)

// subgraph is the kept part of a channel: the start of a replaces chain, and
// entries that it skips. opm accepts no other shape.
type subgraph struct {
	graph    *graph
	chain    chain
	offChain map[*node]bool

	dropped  []*node // wanted, but with no upgrade path to the head
	stranded int     // published releases with no upgrade path to the head
}

// prune keeps the wanted nodes, and the fewest others that let each release upgrade to the head.
// It is nil if nothing can be kept.
func (g *graph) prune(wanted []*node, releases []release) *subgraph {
	head := g.headOf(wanted)
	if head == nil {
		return nil
	}
	var best *subgraph
	for _, c := range g.chains(head) {
		next := g.pruneAlong(c, wanted, releases)
		if best == nil || next.stranded < best.stranded || next.stranded == best.stranded && len(next.dropped) < len(best.dropped) {
			best = next
		}
	}
	return best
}

// keepAll keeps a channel as it is.
func (g *graph) keepAll() *subgraph {
	sub := &subgraph{graph: g, chain: g.chains(g.byName[g.Head])[0], offChain: map[*node]bool{}}
	for _, n := range g.nodes {
		sub.offChain[n] = !slices.Contains(sub.chain, n)
	}
	return sub
}

func (g *graph) pruneAlong(full chain, wanted []*node, releases []release) *subgraph {
	sub := &subgraph{graph: g, offChain: map[*node]bool{}}
	position := map[*node]int{}
	for at, n := range full {
		position[n] = at
	}
	skippedBy := g.skippedBy(full, position)
	depth := 0
	keep := func(n *node) {
		for ; skippedBy[n] != nil; n = skippedBy[n] {
			sub.offChain[n] = true
		}
		depth = max(depth, position[n])
	}
	for _, n := range wanted {
		if _, onChain := position[n]; onChain || skippedBy[n] != nil {
			keep(n)
		} else {
			sub.dropped = append(sub.dropped, n)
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
		sub.stranded++
		// OLM v1 also upgrades to an entry that is skipped, so such a path is better than none.
		if at := slices.IndexFunc(g.nodes, func(n *node) bool { return skippedBy[n] != nil && n.upgradesFrom(r) }); at >= 0 {
			keep(g.nodes[at])
		}
	}
	sub.chain = full[:depth+1]
	return sub
}

// skippedBy maps each entry that can be kept off the chain to the one that skips it, as near the head as possible.
func (g *graph) skippedBy(c chain, position map[*node]int) map[*node]*node {
	skippedBy := map[*node]*node{}
	skipsChain := func(name string) bool {
		_, onChain := position[g.byName[name]]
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
				if n == nil || n.broken || skippedBy[n] != nil || n.Replaces == c[0].Name || slices.ContainsFunc(n.Skips, skipsChain) {
					continue
				}
				skippedBy[n] = queue[0]
				queue = append(queue, n)
			}
		}
	}
	return skippedBy
}

// entry is the entry to publish for a link of the chain. opm does not count a
// skipRange as an edge, so a step over a gap is written as replaces, and the old
// replaces moves to skips. The upgrades that the entry allows stay the same.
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

func (sub *subgraph) head() *node { return sub.chain[0] }

func (sub *subgraph) keeps(n *node) bool { return sub.offChain[n] || slices.Contains(sub.chain, n) }

// nodes lists what is kept, newest first.
func (sub *subgraph) nodes() []*node { return sub.graph.filter(sub.keeps) }

func (sub *subgraph) channel() model.Channel {
	channel := model.Channel{Name: sub.graph.Name, Head: sub.head().Name}
	for _, n := range slices.Backward(sub.nodes()) {
		e := n.Entry
		if at := slices.Index(sub.chain, n); at >= 0 {
			e = sub.chain.entry(at)
		}
		channel.Entries = append(channel.Entries, e)
	}
	return channel
}
