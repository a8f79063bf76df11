package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
)

// issue is one finding with all its repeats: most recur in every version of an operator.
type issue struct {
	Finding
	Bundles []string
	Places  []string
}

// issues groups findings, with the gravest first.
func issues(findings []Finding) []*issue {
	var all []*issue
	known := map[Finding]*issue{}
	for _, f := range findings {
		key := Finding{Kind: f.Kind, Value: f.Value, Why: f.Why, Next: f.Next}
		i := known[key]
		if i == nil {
			i = &issue{Finding: f}
			known[key] = i
			all = append(all, i)
		}
		i.Bundles = appendNew(i.Bundles, f.Bundle)
		i.Places = appendNew(i.Places, strings.TrimSpace(f.File+" "+f.Field))
	}
	slices.SortStableFunc(all, func(a, b *issue) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

func appendNew(list []string, s string) []string {
	if s == "" || slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

func (i *issue) rank() int {
	grave := []model.FindingKind{model.Missing, model.HeldBack, model.Skipped, model.Stranded, model.Dependency}
	switch at := slices.Index(grave, i.Kind); {
	case at >= 0:
		return at
	case i.NeedsAttention:
		return len(grave)
	}
	return len(grave) + 1
}

// Subject is the value that the issue is about, unless Why names it already.
func (i *issue) Subject() string {
	if strings.Contains(i.Why, i.Value) {
		return ""
	}
	return i.Value
}

// concern is a package, or with no Name the whole catalog, that needs attention.
type concern struct {
	Name   string
	Status Status
	Issues []*issue
}

// concerns lists what needs attention, with what is held or not published first.
func (r *Report) concerns() []concern {
	var all []concern
	for _, p := range append([]Package{{Status: NeedsAttention, Findings: r.Findings}}, r.Packages...) {
		grave := slices.DeleteFunc(issues(p.Findings), func(i *issue) bool { return !i.NeedsAttention })
		if len(grave) > 0 || p.Status == Held {
			all = append(all, concern{p.Name, p.Status, grave})
		}
	}
	order := []Status{NotPublished, Held, NeedsAttention}
	slices.SortStableFunc(all, func(a, b concern) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
	return all
}

// Label is the status in words.
func (s Status) Label() string {
	return strings.ReplaceAll(string(s), "-", " ")
}

// answer is the report in one sentence. A package that the config merely dropped is not counted.
func (r *Report) answer() string {
	works := r.Summary.WorksOffline
	total := works
	for _, c := range r.concerns() {
		if c.Name != "" {
			total++
		}
	}
	switch {
	case total == 0:
		return "No operator is published"
	case works < total:
		return fmt.Sprintf("%d of %s will work offline", works, english.Plural(total, "operator", ""))
	case total == 1:
		return "The one operator will work offline"
	case total == 2:
		return "Both operators will work offline"
	}
	return fmt.Sprintf("All %d operators will work offline", total)
}

func (r *Report) changeSummary() string {
	c := r.Changes
	switch {
	case len(c.Added)+len(c.Rebuilt)+len(c.Dropped) > 0 && c.Previous != "":
		return fmt.Sprintf("%s added, %d rebuilt, %d dropped", english.Plural(len(c.Added), "bundle", ""), len(c.Rebuilt), len(c.Dropped))
	case c.Previous != "":
		return "No bundle has changed"
	}
	return "This is the first publication"
}
