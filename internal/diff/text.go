package diff

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// Section is one kind of change, in the form that text, Markdown and the HTML report share.
type Section struct {
	Title string
	Lines []Line
}

// Line is one change. Its Text is a single line of printable characters.
type Line struct {
	Change  Change
	Package string
	Text    string
}

// Sign is the line's first character in a unified diff.
func (l Line) Sign() string {
	return cmp.Or(map[Change]string{Added: "+", Removed: "-"}[l.Change], "!")
}

const maxLine = 500

func line(change Change, pkg, text string) Line {
	runes := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text))
	if len(runes) > maxLine {
		runes = append(runes[:maxLine], '…')
	}
	return Line{change, pkg, string(runes)}
}

// Sections leaves out those with no change. What needs a decision comes before the long lists.
func (d *Diff) Sections() []Section {
	artifact := func(a Artifact) Line { return line(a.Change, a.Package, a.Name+"@"+a.Digest) }
	all := []Section{
		{"Bundles", model.Convert(d.Bundles, Bundle.line)},
		{"Channel heads", model.Convert(d.Heads, Head.line)},
		{"Stranded: installed versions with no upgrade path", model.Convert(d.Stranded, func(s selection.Stranded) Line { return line(Changed, s.Package, s.String()) })},
		{"Offline verdicts that got worse", model.Convert(d.Verdicts, Verdict.line)},
		{"RBAC rules", model.Convert(d.RBAC, func(r Rule) Line { return line(r.Change, r.Package, r.Bundle+": "+r.String()) })},
		{"CRDs", model.Convert(d.CRDs, func(c CRD) Line { return line(c.Change, c.Package, c.Bundle+": "+c.String()) })},
		{"Not compared for RBAC rules and CRDs", model.Convert(d.NotCompared, func(n NotCompared) Line { return line(Changed, n.Package, n.Bundle+": "+n.Why) })},
		{"Settings", model.Convert(d.Settings, func(s Setting) Line {
			return line(s.Change, s.Package, fmt.Sprintf("%s: %s %s=%s", s.Bundle, s.Kind, s.Name, s.Value))
		})},
		{"Images", model.Convert(d.Images, artifact)},
		{"Files", model.Convert(d.Files, func(a Artifact) Line { return line(a.Change, a.Package, a.Name+" ("+a.Digest+")") })},
	}
	return slices.DeleteFunc(all, func(s Section) bool { return len(s.Lines) == 0 })
}

func (b Bundle) line() Line {
	text := b.Name
	if !strings.HasSuffix(b.Name, b.Version) {
		text += " (" + b.Version + ")"
	}
	if b.NewSource {
		text += ": upstream has replaced its image"
	} else if b.Change == Changed {
		text += ": rebuilt"
	}
	return line(b.Change, b.Package, text)
}

func (h Head) line() Line {
	switch {
	case h.Channel == "":
		return line(Changed, h.Package, fmt.Sprintf("%s: the default channel is %s, was %s", h.Package, h.To, h.From))
	case h.From == "":
		return line(Added, h.Package, fmt.Sprintf("%s, channel %s: %s", h.Package, h.Channel, h.To))
	case h.To == "":
		return line(Removed, h.Package, fmt.Sprintf("%s, channel %s: %s", h.Package, h.Channel, h.From))
	}
	return line(Changed, h.Package, fmt.Sprintf("%s, channel %s: %s, was %s", h.Package, h.Channel, h.To, h.From))
}

func (v Verdict) line() Line {
	text := fmt.Sprintf("%s: %s", cmp.Or(v.Bundle, v.Package), v.To)
	if v.From == "" {
		text += ", and new"
	} else if v.From != v.To {
		text += ", was " + string(v.From)
	}
	if v.Held {
		text += "; it is now held back"
	}
	return line(Changed, v.Package, text)
}

func (p Publication) String() string {
	switch {
	case p.Number == 0:
		return "an empty catalog"
	case p.Time.IsZero():
		return fmt.Sprintf("publication %d (%s)", p.Number, p.Digest)
	}
	return fmt.Sprintf("publication %d of %s (%s)", p.Number, p.Time.UTC().Format("2006-01-02 15:04 UTC"), p.Digest)
}

// Conclusion says what was compared and is the same, so that a missing section is not mistaken for a missing check.
func (d *Diff) Conclusion() string {
	var same []string
	for _, kind := range []struct {
		name    string
		changes int
	}{{"bundles", len(d.Bundles)}, {"RBAC rules", len(d.RBAC) + len(d.NotCompared)}, {"CRDs", len(d.CRDs) + len(d.NotCompared)}, {"images", len(d.Images)}, {"files", len(d.Files)}} {
		if kind.changes == 0 {
			same = append(same, kind.name)
		}
	}
	text := "RBAC rules and CRDs that an operator creates as it runs are not compared."
	if len(same) > 0 {
		text = "No change to: " + strings.Join(same, ", ") + ". " + text
	}
	return text
}

// WriteText writes it for a terminal.
func (d *Diff) WriteText(w io.Writer) {
	fmt.Fprintf(w, "From %s\nto   %s\n", d.From, d.To)
	for _, section := range d.Sections() {
		fmt.Fprintf(w, "\n%s:\n", section.Title)
		for _, l := range section.Lines {
			fmt.Fprintf(w, "  %s %s\n", l.Sign(), l.Text)
		}
	}
	fmt.Fprintf(w, "\n%s\n", d.Conclusion())
}

// WriteMarkdown keeps all of a bundle's text in code blocks. It cannot end one, since each line starts with its sign.
func (d *Diff) WriteMarkdown(w io.Writer) {
	fmt.Fprintf(w, "## Catalog changes\n\n- From %s\n- To %s\n", d.From, d.To)
	for _, section := range d.Sections() {
		fmt.Fprintf(w, "\n### %s\n\n```diff\n", section.Title)
		for _, l := range section.Lines {
			fmt.Fprintf(w, "%s %s\n", l.Sign(), l.Text)
		}
		fmt.Fprintln(w, "```")
	}
	fmt.Fprintf(w, "\n%s\n", d.Conclusion())
}
