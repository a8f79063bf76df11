package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
)

// findingGroup is one finding with all its duplicates: most recur in every version of an operator.
type findingGroup struct {
	Finding
	Bundles   []string
	Locations []string
}

// groupFindings merges duplicates, and puts the most severe first.
func groupFindings(findings []Finding) []*findingGroup {
	var all []*findingGroup
	known := map[Finding]*findingGroup{}
	for _, f := range findings {
		key := Finding{Kind: f.Kind, Value: f.Value, Why: f.Why, Next: f.Next}
		g := known[key]
		if g == nil {
			g = &findingGroup{Finding: f}
			known[key] = g
			all = append(all, g)
		}
		g.Bundles = appendNew(g.Bundles, f.Bundle)
		g.Locations = appendNew(g.Locations, strings.TrimSpace(f.File+" "+f.Field))
	}
	slices.SortStableFunc(all, func(a, b *findingGroup) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

func appendNew(list []string, s string) []string {
	if s == "" || slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

func (g *findingGroup) rank() int {
	severe := []model.FindingKind{model.Missing, model.Unusable, model.Withdrawn, model.HeldBack, model.Skipped, model.Stranded, model.Dependency, model.EmbeddedMissing}
	switch at := slices.Index(severe, g.Kind); {
	case at >= 0:
		return at
	case g.Kind == model.NotRepointed: // the others say why a verdict is worse than redirect
		return len(severe) + 1
	case g.NeedsAttention:
		return len(severe)
	}
	return len(severe) + 2
}

// Subject is the value that the finding is about, unless Why contains it already.
func (g *findingGroup) Subject() string {
	if strings.Contains(g.Why, g.Value) {
		return ""
	}
	return g.Value
}

// attentionItem is a package, or with no Name the catalog itself, that needs attention.
type attentionItem struct {
	Name     string
	Status   Status
	Offline  model.Offline
	Findings []*findingGroup
}

// attentionItems lists what needs attention, with what is held or not published first.
func (r *Report) attentionItems() []attentionItem {
	var all []attentionItem
	for _, p := range append([]Package{{Status: NeedsAttention, Findings: r.Findings}}, r.Packages...) {
		severe := slices.DeleteFunc(groupFindings(p.Findings), func(g *findingGroup) bool { return !g.NeedsAttention })
		if len(severe) > 0 || p.Status == Held {
			all = append(all, attentionItem{p.Name, p.Status, p.Offline, severe})
		}
	}
	order := []Status{NotPublished, Held, NeedsAttention}
	slices.SortStableFunc(all, func(a, b attentionItem) int {
		return cmp.Or(slices.Index(order, a.Status)-slices.Index(order, b.Status), severity(a.Offline)-severity(b.Offline))
	})
	return all
}

// severity is lowest for the worst verdict.
func severity(verdict model.Offline) int { return slices.Index(model.Verdicts(), verdict) }

// label is a status in words, with the verdict where that says more.
func label(status Status, verdict model.Offline) string {
	switch text := strings.ReplaceAll(string(status), "-", " "); {
	case verdict == "" || status == NotPublished || status != WorksOffline && verdict == model.Ready:
		return text
	case status == Held:
		return text + ", " + string(verdict)
	default:
		return string(verdict)
	}
}

// headline is the report in one sentence. A package that the config merely deselected is not counted.
func (r *Report) headline() string {
	works := r.Summary.WorksOffline
	total := works
	for _, item := range r.attentionItems() {
		if item.Name != "" {
			total++
		}
	}
	switch {
	case total == 0 && r.Export != nil:
		return "The export carries no bundle"
	case total == 0:
		return "No operator is published"
	case works < total:
		return fmt.Sprintf("%d of %s will work offline", works, english.Plural(total, "operator", ""))
	case total == 1:
		return "The operator will work offline"
	case total == 2:
		return "Both operators will work offline"
	}
	return fmt.Sprintf("All %d operators will work offline", total)
}

func (r *Report) changeSummary() string {
	c := r.Changes
	switch {
	case r.Export != nil && r.Export.LeftOut > 0:
		return fmt.Sprintf("Export %d carries these, and leaves out %s that the mirror has", r.Export.Number, english.Plural(r.Export.LeftOut, "bundle", ""))
	case r.Export != nil:
		return fmt.Sprintf("Export %d carries every bundle", r.Export.Number)
	case len(c.Added)+len(c.Rebuilt)+len(c.Dropped) > 0 && c.Previous != "":
		return fmt.Sprintf("%s added, %d rebuilt, %d dropped", english.Plural(len(c.Added), "bundle", ""), len(c.Rebuilt), len(c.Dropped))
	case c.Previous != "":
		return "No bundle has changed"
	}
	return "This is the first publication"
}
