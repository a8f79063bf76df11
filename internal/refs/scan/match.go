// Package scan finds the image references and download URLs in a manifest.
package scan

import (
	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Form is how much of a reference a Match holds, and so what may be written there.
type Form int

// The forms.
const (
	Full     Form = iota // a reference, which may gain a digest
	Name                 // a repository, whose tag is in another field, or absent
	Registry             // the start of a repository, which other fields continue
	URL                  // a download
)

// Match is one place that names an image or a download.
type Match struct {
	Field string
	Text  string // as written, without oci:// or docker://
	Form  Form
	Image ref.Image // the full reference, joined from its fields; zero for a URL

	// Kind is empty for a weak match: text too common to ask a registry about, which
	// counts only if something else shows it to be an image or a mirrored file.
	Kind model.Kind
	// Rest is what other fields add to a Registry to make the repository.
	Rest string
	// InProse means that it is one word of several, and is assigned to no key.
	InProse bool

	Span Span
}

// Span is a range of a scalar's value. Matches that share a Registry field have equal Spans.
type Span struct {
	file       *splice.File
	node       *yaml.Node
	start, end int
}

// Replace writes text in the span's place.
func (s Span) Replace(text string) { s.file.Replace(s.node, s.start, s.end, text) }

func (s Span) text() string { return s.node.Value[s.start:s.end] }

func (s Span) part(start, end int) Span {
	return Span{s.file, s.node, s.start + start, s.start + end}
}

// Result is what one file holds. Its Findings name neither bundle nor file.
type Result struct {
	Matches  []Match
	Findings []model.Finding
	// Incomplete has the names that Findings report for want of a tag or of a registry, each as far as it is known.
	Incomplete []Match
}
