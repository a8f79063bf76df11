package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
)

// What WriteText shows at most.
const (
	textPackages = 10
	textWidth    = 300
)

// WriteText writes the few lines that a run ends with.
func (r *Report) WriteText(w io.Writer) error {
	s := r.Summary
	lines := []string{
		fmt.Sprintf("Catalog %s (%s)", r.Catalog.Name, r.Catalog.Digest),
		fmt.Sprintf("%s, %s, %s, %s. %s.", english.Plural(s.Packages, "package", ""), english.Plural(s.Bundles, "bundle", ""), english.Plural(s.Images, "image", ""), english.Plural(s.Files, "file", ""), r.changeSummary()),
		r.answer() + ".",
	}
	concerns := r.concerns()
	for _, c := range concerns[:min(len(concerns), textPackages)] {
		lines = append(lines, "  "+c.line())
	}
	if more := len(concerns) - textPackages; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; the report lists them all", more))
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

func (c concern) line() string {
	line := fmt.Sprintf("%s (%s)", cmp.Or(c.Name, "the catalog"), c.Status.Label())
	if len(c.Issues) > 0 {
		if subject := c.Issues[0].Subject(); subject != "" {
			line += ": " + subject
		}
		line += ": " + c.Issues[0].Why
	}
	// A bundle's text must not drive the terminal, or forge a line of the log.
	line = shorten(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, line), textWidth)
	if len(c.Issues) > 1 {
		line += fmt.Sprintf(" (and %d more)", len(c.Issues)-1)
	}
	return line
}

func shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return s
}
