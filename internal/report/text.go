package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
)

// WriteText's limits.
const (
	textPackages = 10
	textWidth    = 300
)

// WriteText writes the few lines that a run ends with.
func (r *Report) WriteText(w io.Writer) error {
	s := r.Summary
	lines := []string{
		fmt.Sprintf("Catalog %s (%s)", r.Catalog.Name, r.Catalog.Digest),
		fmt.Sprintf("%s, %s, %s, %s. %s.", english.Plural(s.Packages, "package", ""), english.Plural(s.Bundles, "bundle", ""),
			english.Plural(s.Images, "image", ""), english.Plural(s.Files, "file", ""), r.changeSummary()),
		r.headline() + r.verdictCounts() + ".",
	}
	if r.Export != nil { // it has no catalog yet
		lines = lines[1:]
	}
	items := r.attentionItems()
	for _, item := range items[:min(len(items), textPackages)] {
		lines = append(lines, "  "+item.line())
	}
	if more := len(items) - textPackages; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; the report lists them all", more))
	}
	lines = append(lines, r.cacheLines()...)
	if r.Trust != nil {
		lines = append(lines, r.Trust.Line())
	}
	if losses := r.lossLines(); len(losses) > 0 {
		lines = slices.Concat(lines, []string{"No longer in the catalog:"}, losses)
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

// verdictCounts is empty if all are ready.
func (r *Report) verdictCounts() string {
	var counts []string
	for _, verdict := range slices.Backward(model.Verdicts()) {
		if n := r.Summary.Offline[verdict]; verdict == model.Ready && n > r.Summary.WorksOffline {
			counts = append(counts, fmt.Sprintf("%d ready, %d of them held or needing attention", n, n-r.Summary.WorksOffline))
		} else if n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", verdict))
		}
	}
	if r.Summary.Offline[model.Ready] == r.Summary.Packages {
		return ""
	}
	return " (" + strings.Join(counts, "; ") + ")"
}

func (item attentionItem) line() string {
	line := fmt.Sprintf("%s (%s)", cmp.Or(item.Name, "the catalog"), label(item.Status, item.Offline))
	if len(item.Findings) > 0 {
		if subject := item.Findings[0].Subject(); subject != "" {
			line += ": " + subject
		}
		line += ": " + item.Findings[0].Why
	}
	line = printable(line)
	if len(item.Findings) > 1 {
		line += fmt.Sprintf(" (and %d more)", len(item.Findings)-1)
	}
	return line
}

// lossLines names every loss, however many there are. Packages with the same reason share a line.
func (r *Report) lossLines() []string {
	var reasons []string
	packages := map[string][]string{}
	for _, p := range r.Packages {
		for _, f := range p.Findings {
			if f.Kind != model.Removed {
				continue
			}
			if packages[f.Why] == nil {
				reasons = append(reasons, f.Why)
			}
			packages[f.Why] = append(packages[f.Why], printable(p.Name))
		}
	}
	return model.Convert(reasons, func(why string) string { return "  " + strings.Join(packages[why], ", ") + ": " + printable(why) })
}

// printable keeps a bundle's text from controlling the terminal, or forging a log line.
func printable(text string) string {
	return truncate(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text), textWidth)
}

func truncate(s string, limit int) string {
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return s
}
