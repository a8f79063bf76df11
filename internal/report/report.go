// Package report tells the mirror's owner what a publication holds and what
// may not work offline: as a web page, as JSON, and in a few lines of text.
package report

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Version is the format of report.json. New fields do not change it.
const Version = 1

// Report is report.json. Names in the mirror are spelt as the cluster pulls them.
type Report struct {
	Version  int           `json:"version"`
	Summary  Summary       `json:"summary"`
	Catalog  Catalog       `json:"catalog"`
	Source   Catalog       `json:"source"`
	Changes  model.Changes `json:"changes"`
	Findings []Finding     `json:"findings,omitempty"` // those of no one package
	Packages []Package     `json:"packages"`
	Extra    []Reference   `json:"extra,omitempty"` // images.extra
}

// Summary counts the packages of each Status, and what they hold.
type Summary struct {
	Packages       int `json:"packages"` // those in the catalog
	WorksOffline   int `json:"worksOffline"`
	NeedsAttention int `json:"needsAttention"`
	Held           int `json:"held"`
	NotPublished   int `json:"notPublished"`
	Bundles        int `json:"bundles"`
	Images         int `json:"images"`
	Files          int `json:"files"`
}

// Catalog is a catalog image, or a folder.
type Catalog struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Status is the answer for one package.
type Status string

// The statuses.
const (
	WorksOffline   Status = "works-offline"
	NeedsAttention Status = "needs-attention"
	Held           Status = "held"
	NotPublished   Status = "not-published"
)

// Package is one package, published or not.
type Package struct {
	Name           string          `json:"name"`
	Status         Status          `json:"status"`
	DefaultChannel string          `json:"defaultChannel,omitempty"`
	Findings       []Finding       `json:"findings,omitempty"` // its bundles' too
	Channels       []model.Channel `json:"channels,omitempty"`
	Bundles        []Bundle        `json:"bundles,omitempty"` // oldest first
	History        []model.Release `json:"history,omitempty"`
}

// Finding is a lock's finding, with what its kind means for the package.
type Finding struct {
	model.Finding
	NeedsAttention bool `json:"needsAttention"`
}

// Bundle is one rebuilt bundle.
type Bundle struct {
	Name       string          `json:"name"`
	Version    string          `json:"version"`
	Reasons    []string        `json:"reasons,omitempty"`
	Before     string          `json:"before"`
	After      string          `json:"after"`
	References []Reference     `json:"references,omitempty"`
	Files      []Reference     `json:"files,omitempty"`
	Settings   []model.Setting `json:"settings,omitempty"`
}

// Reference is an image or a file, upstream and in the mirror.
type Reference struct {
	Kind    model.Kind  `json:"kind"`
	Before  string      `json:"before"`
	Fetched string      `json:"fetched,omitempty"` // the image that was copied, with its digest
	After   string      `json:"after"`
	Uses    []model.Use `json:"uses,omitempty"`
}

// New describes a publication. The config only gives the names that the cluster uses.
func New(l *model.Publication, c *config.Config) *Report {
	names := mirror{c.Layout().PullAs, c.Files.BaseURL}
	r := &Report{
		Version:  Version,
		Catalog:  Catalog{c.PulledCatalog().String(), l.Catalog.Digest},
		Source:   Catalog{l.Source.Catalog, l.Source.Digest},
		Changes:  l.Changes,
		Findings: judge(l.Findings, ""),
		Packages: make([]Package, len(l.Packages)),
		Extra:    names.references(l.Extra),
	}
	count := map[Status]int{}
	for n, p := range l.Packages {
		r.Packages[n] = names.describe(p)
		count[r.Packages[n].Status]++
	}
	s := &r.Summary
	s.WorksOffline, s.NeedsAttention, s.Held, s.NotPublished = count[WorksOffline], count[NeedsAttention], count[Held], count[NotPublished]
	counts := l.Count()
	s.Packages, s.Bundles, s.Images, s.Files = counts.Packages, counts.Bundles, counts.Images, counts.Files
	return r
}

// WriteJSON writes report.json.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// mirror is where the cluster finds images and files.
type mirror struct {
	images  ref.Prefix
	baseURL string
}

func (m mirror) describe(p model.Package) Package {
	described := Package{Name: p.Name, DefaultChannel: p.DefaultChannel, Channels: p.Channels, History: p.History, Findings: judge(p.Findings, "")}
	for _, b := range p.Bundles {
		bundle := Bundle{
			Name: b.Name, Version: b.Version, Reasons: b.Reasons, Before: b.Source, After: m.images.Join(b.Path).At(b.Digest).String(),
			References: m.references(b.References), Settings: b.Settings,
		}
		for _, d := range b.Downloads {
			bundle.Files = append(bundle.Files, Reference{Kind: d.Kind, Before: d.URL, After: d.ServedAt(m.baseURL), Uses: d.Uses})
		}
		described.Bundles = append(described.Bundles, bundle)
		described.Findings = append(described.Findings, judge(b.Findings, b.Name)...)
	}
	switch {
	case len(p.Bundles) == 0:
		described.Status = NotPublished
	case p.Held:
		described.Status = Held
	case slices.ContainsFunc(described.Findings, func(f Finding) bool { return f.NeedsAttention }):
		described.Status = NeedsAttention
	default:
		described.Status = WorksOffline
	}
	return described
}

func (m mirror) references(locked []model.Reference) []Reference {
	var references []Reference
	for _, r := range locked {
		reference := Reference{Kind: r.Kind, Before: r.Source.String(), After: r.Pinned(m.images).String(), Uses: r.Uses}
		if r.Upstream != (ref.Image{}) {
			reference.Fetched = r.Upstream.String()
		}
		references = append(references, reference)
	}
	return references
}

func judge(locked []model.Finding, bundle string) []Finding {
	var findings []Finding
	for _, f := range locked {
		if f.Bundle == "" {
			f.Bundle = bundle
		}
		findings = append(findings, Finding{f, f.Kind.NeedsAttention()})
	}
	return findings
}
