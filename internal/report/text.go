package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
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
		r.headline() + ".",
	}
	items := r.attentionItems()
	for _, item := range items[:min(len(items), textPackages)] {
		lines = append(lines, "  "+item.line())
	}
	if more := len(items) - textPackages; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; the report lists them all", more))
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

func (item attentionItem) line() string {
	line := fmt.Sprintf("%s (%s)", cmp.Or(item.Name, "the catalog"), item.Status.Label())
	if len(item.Findings) > 0 {
		if subject := item.Findings[0].Subject(); subject != "" {
			line += ": " + subject
		}
		line += ": " + item.Findings[0].Why
	}
	// A bundle's text must not control the terminal, or forge a log line.
	line = truncate(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, line), textWidth)
	if len(item.Findings) > 1 {
		line += fmt.Sprintf(" (and %d more)", len(item.Findings)-1)
	}
	return line
}

func truncate(s string, limit int) string {
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return s
}
