package report

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/model"
)

// The graph's dimensions, in pixels. Labels are monospaced, so their width is known.
const (
	nodeHeight   = 26
	nodePadding  = 22
	charWidth    = 7
	nodeGap      = 36
	margin       = 6
	maxArcHeight = 56
)

// removedShown is how many versions that have left the catalog are drawn, besides those with no upgrade path.
const removedShown = 3

// graph is a channel's upgrade graph: its versions in a row, oldest first,
// with replaces and skips drawn above and skipRange below.
type graph struct {
	Channel            string
	Default            bool
	Top, Width, Height int
	Nodes              []*node
	Edges              []edge
}

type node struct {
	Label, Title, Class string
	X, Width            int

	entry           Entry
	version         semver.Version
	hasOutgoingEdge bool
}

// Middle is the x of the node's centre.
func (n *node) Middle() int { return n.X + n.Width/2 }

type edge struct{ Class, Path, Title string }

func newGraph(p Package, channel Channel) *graph {
	g := &graph{Channel: channel.Name, Default: channel.Name == p.DefaultChannel, Nodes: nodes(p, channel), Height: nodeHeight}
	byName := map[string]*node{}
	x := margin
	for _, n := range g.Nodes {
		n.X = x
		n.Width = utf8.RuneCountInString(n.Label)*charWidth + nodePadding
		x += n.Width + nodeGap
		byName[n.entry.Name] = n
	}
	for _, to := range g.Nodes {
		g.connect(byName[to.entry.Replaces], to, "replaces")
		for _, name := range to.entry.Skips {
			g.connect(byName[name], to, "skips")
		}
	}
	g.connectRanges()
	g.Width = x - nodeGap + margin
	g.Top -= margin
	g.Height += margin - g.Top
	return g
}

func nodes(p Package, channel Channel) []*node {
	classOf := map[model.FindingKind]string{model.Stranded: "no-path", model.KeptForGraph: "kept"}
	class := map[string]string{channel.Head: "head"}
	for _, f := range p.Findings {
		if f.Value == channel.Name && f.Bundle != channel.Head && (f.Kind == model.Stranded || f.Kind == model.KeptForGraph && class[f.Bundle] == "") {
			class[f.Bundle] = classOf[f.Kind]
		}
	}
	newNode := func(e Entry, version string) *node {
		parsed, _ := semver.ParseTolerant(version)
		return &node{Label: truncate(cmp.Or(version, e.Name), 32), Title: e.Name, Class: class[e.Name], entry: e, version: parsed}
	}
	oldestFirst := func(a, b *node) int { return a.version.Compare(b.version) }

	versions := map[string]string{}
	for _, b := range p.Bundles {
		versions[b.Name] = b.Version
	}
	var all, removed []*node
	kept := map[string]bool{}
	for _, e := range channel.Entries {
		all = append(all, newNode(e, versions[e.Name]))
		kept[e.Name] = true
	}
	for _, r := range p.History {
		if !kept[r.Name] && slices.Contains(r.Channels, channel.Name) {
			removed = append(removed, newNode(Entry{Name: r.Name}, r.Version))
		}
	}
	slices.SortStableFunc(removed, oldestFirst)
	for i, n := range removed {
		if n.Class != "" || i >= len(removed)-removedShown {
			n.Class = "removed " + n.Class
			n.Title += ", published earlier"
			all = append(all, n)
		}
	}
	slices.SortStableFunc(all, oldestFirst)
	return all
}

// connectRanges draws each skipRange from the oldest version that it covers,
// and from any that has no other edge. All of them would hide the graph.
func (g *graph) connectRanges() {
	for _, to := range slices.Backward(g.Nodes) {
		covers, err := semver.ParseRange(to.entry.SkipRange)
		if err != nil || covers == nil {
			continue
		}
		oldest := true
		for _, from := range g.Nodes {
			if from == to || !covers(from.version) {
				continue
			}
			if (oldest || !from.hasOutgoingEdge) && from.entry.Name != to.entry.Replaces {
				g.connect(from, to, "skipRange")
			}
			oldest = false
		}
	}
}

func (g *graph) connect(from, to *node, kind string) {
	if from == nil || from == to {
		return
	}
	from.hasOutgoingEdge = true
	e := edge{Class: kind, Title: fmt.Sprintf("%s %s %s", to.Label, kind, from.Label)}
	// An arc leaves and arrives off centre, so that the two do not meet on one node.
	start, end := from.Middle()+8, to.Middle()-8
	rise := min(maxArcHeight, 16+max(end-start, start-end)/12)
	arc := func(y, pull int) string {
		return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", start, y, start, pull, end, pull, end, y)
	}
	switch {
	case kind == "skipRange":
		e.Title = fmt.Sprintf("%s has the skipRange %s", to.Label, to.entry.SkipRange)
		e.Path = arc(nodeHeight, nodeHeight+rise*4/3)
		g.Height = max(g.Height, nodeHeight+rise)
	case kind == "replaces" && from.X+from.Width+nodeGap == to.X:
		e.Path = fmt.Sprintf("M%d %dH%d", from.X+from.Width, nodeHeight/2, to.X)
	default:
		e.Path = arc(0, -rise*4/3)
		g.Top = min(g.Top, -rise)
	}
	g.Edges = append(g.Edges, e)
}
