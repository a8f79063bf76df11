package report

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/model"
)

// The picture's measures, in pixels. Labels are monospaced, so their width is known.
const (
	boxHeight  = 26
	boxPadding = 22
	charWidth  = 7
	boxGap     = 36
	margin     = 6
	tallestArc = 56
)

// formerShown is how many versions that have left the catalog are drawn, besides the stranded.
const formerShown = 3

// picture is a channel's upgrade graph: its versions in a row, oldest first,
// with replaces and skips drawn above and skipRange below.
type picture struct {
	Channel            string
	Default            bool
	Top, Width, Height int
	Boxes              []*box
	Arrows             []arrow
}

type box struct {
	Label, Title, Class string
	X, Width            int

	entry   Entry
	version semver.Version
	leads   bool // an arrow starts here
}

// Middle is the x of the box's centre.
func (b *box) Middle() int { return b.X + b.Width/2 }

type arrow struct{ Class, Path, Title string }

func draw(p Package, channel Channel) *picture {
	pic := &picture{Channel: channel.Name, Default: channel.Name == p.DefaultChannel, Boxes: boxes(p, channel), Height: boxHeight}
	byName := map[string]*box{}
	x := margin
	for _, b := range pic.Boxes {
		b.X = x
		b.Width = utf8.RuneCountInString(b.Label)*charWidth + boxPadding
		x += b.Width + boxGap
		byName[b.entry.Name] = b
	}
	for _, to := range pic.Boxes {
		pic.connect(byName[to.entry.Replaces], to, "replaces")
		for _, name := range to.entry.Skips {
			pic.connect(byName[name], to, "skips")
		}
	}
	pic.connectRanges()
	pic.Width = x - boxGap + margin
	pic.Top -= margin
	pic.Height += margin - pic.Top
	return pic
}

func boxes(p Package, channel Channel) []*box {
	class := map[string]string{channel.Head: "head"}
	for _, f := range p.Findings {
		if f.Value == channel.Name && f.Bundle != channel.Head && (f.Kind == model.Stranded || f.Kind == model.KeptForGraph && class[f.Bundle] == "") {
			class[f.Bundle] = string(f.Kind)
		}
	}
	newBox := func(e Entry, version string) *box {
		parsed, _ := semver.ParseTolerant(version)
		return &box{Label: shorten(cmp.Or(version, e.Name), 32), Title: e.Name, Class: class[e.Name], entry: e, version: parsed}
	}
	oldestFirst := func(a, b *box) int { return a.version.Compare(b.version) }

	versions := map[string]string{}
	for _, b := range p.Bundles {
		versions[b.Name] = b.Version
	}
	var all, former []*box
	kept := map[string]bool{}
	for _, e := range channel.Entries {
		all = append(all, newBox(e, versions[e.Name]))
		kept[e.Name] = true
	}
	for _, r := range p.History {
		if !kept[r.Name] && slices.Contains(r.Channels, channel.Name) {
			former = append(former, newBox(Entry{Name: r.Name}, r.Version))
		}
	}
	slices.SortStableFunc(former, oldestFirst)
	for n, b := range former {
		if b.Class != "" || n >= len(former)-formerShown {
			b.Class = "former " + b.Class
			b.Title += ", published earlier"
			all = append(all, b)
		}
	}
	slices.SortStableFunc(all, oldestFirst)
	return all
}

// connectRanges draws each skipRange from the oldest version that it covers,
// and from any that has no other arrow. All of them would hide the graph.
func (pic *picture) connectRanges() {
	for _, to := range slices.Backward(pic.Boxes) {
		covers, err := semver.ParseRange(to.entry.SkipRange)
		if err != nil || covers == nil {
			continue
		}
		oldest := true
		for _, from := range pic.Boxes {
			if from == to || !covers(from.version) {
				continue
			}
			if (oldest || !from.leads) && from.entry.Name != to.entry.Replaces {
				pic.connect(from, to, "skipRange")
			}
			oldest = false
		}
	}
}

func (pic *picture) connect(from, to *box, edge string) {
	if from == nil || from == to {
		return
	}
	from.leads = true
	a := arrow{Class: edge, Title: fmt.Sprintf("%s %s %s", to.Label, edge, from.Label)}
	// An arc leaves and arrives off centre, so that the two do not meet on one box.
	start, end := from.Middle()+8, to.Middle()-8
	rise := min(tallestArc, 16+max(end-start, start-end)/12)
	arc := func(y, pull int) string {
		return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", start, y, start, pull, end, pull, end, y)
	}
	switch {
	case edge == "skipRange":
		a.Title = fmt.Sprintf("%s has the skipRange %s", to.Label, to.entry.SkipRange)
		a.Path = arc(boxHeight, boxHeight+rise*4/3)
		pic.Height = max(pic.Height, boxHeight+rise)
	case edge == "replaces" && from.X+from.Width+boxGap == to.X:
		a.Path = fmt.Sprintf("M%d %dH%d", from.X+from.Width, boxHeight/2, to.X)
	default:
		a.Path = arc(0, -rise*4/3)
		pic.Top = min(pic.Top, -rise)
	}
	pic.Arrows = append(pic.Arrows, a)
}
