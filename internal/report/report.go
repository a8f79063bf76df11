// Package report tells the mirror's owner what a publication contains and what
// may not work offline: as a web page, as JSON, and in a few lines of text.
package report

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/diff"
	"github.com/recatalog/recatalog/internal/model"
)

// Version is the format of report.json. New fields do not change it.
const Version = 1

// Report is report.json. Names in the mirror are written as the cluster pulls them.
// It contains no struct of the model, so the model can change and the format stays.
type Report struct {
	Version  int         `json:"version"`
	Summary  Summary     `json:"summary"`
	Catalog  Catalog     `json:"catalog"`
	Source   Catalog     `json:"source"`
	Changes  Changes     `json:"changes"`
	Findings []Finding   `json:"findings,omitempty"` // those that belong to no package
	Packages []Package   `json:"packages"`
	Extra    []Reference `json:"extra,omitempty"` // images.extra
	Trust    *Trust      `json:"trust,omitempty"`
	Export   *Export     `json:"export,omitempty"` // in an export's report, which has only the bundles that it carries

	// Diff is for the page alone. It depends on what the mirror still has, and recatalog diff gives it as JSON.
	Diff *diff.Diff `json:"-"`

	hasCachedImages, hasCachedFiles bool
}

// Export says which export a report describes.
type Export struct {
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`
	LeftOut int       `json:"leftOut"` // bundles
}

// Summary counts the packages of each Status, and their contents.
type Summary struct {
	Packages       int `json:"packages"` // those in the catalog
	WorksOffline   int `json:"worksOffline"`
	NeedsAttention int `json:"needsAttention"`
	Held           int `json:"held"`
	NotPublished   int `json:"notPublished"`
	Bundles        int `json:"bundles"`
	Images         int `json:"images"`
	Files          int `json:"files"`
	DependOnCache  int `json:"dependOnCache,omitempty"` // the packages that have Caches

	Offline map[model.Offline]int `json:"offline"` // the packages in the catalog, by each of the four verdicts
}

// Catalog is a catalog image, or a directory.
type Catalog struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Changes compares a publication with the previous one.
type Changes struct {
	Previous string     `json:"previous,omitempty"` // that catalog's digest; empty for the first
	Added    []BundleID `json:"added,omitempty"`
	Rebuilt  []BundleID `json:"rebuilt,omitempty"`
	Dropped  []BundleID `json:"dropped,omitempty"`

	Reinstall []BundleID `json:"reinstall,omitempty"` // those of Rebuilt whose change does not reach an installed operator
}

// BundleID identifies a bundle.
type BundleID struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
}

// Status says whether a package will work offline.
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
	Name           string        `json:"name"`
	Status         Status        `json:"status"`
	Offline        model.Offline `json:"offline"`
	Caches         []string      `json:"caches,omitempty"` // the repository managers' hosts that its bundles name
	DefaultChannel string        `json:"defaultChannel,omitempty"`
	Findings       []Finding     `json:"findings,omitempty"` // including its bundles'
	Channels       []Channel     `json:"channels,omitempty"`
	Bundles        []Bundle      `json:"bundles,omitempty"` // oldest first
	History        []Release     `json:"history,omitempty"`
}

// Finding is something that the mirror's owner should know.
type Finding struct {
	Kind           model.FindingKind `json:"kind"`
	Bundle         string            `json:"bundle,omitempty"`
	File           string            `json:"file,omitempty"`
	Field          string            `json:"field,omitempty"`
	Value          string            `json:"value,omitempty"`
	Why            string            `json:"why"`
	Next           string            `json:"next,omitempty"`
	Config         string            `json:"config,omitempty"` // YAML to paste into recatalog.yaml
	NeedsAttention bool              `json:"needsAttention"`
}

// Channel is an upgrade graph as published.
type Channel struct {
	Name    string  `json:"name"`
	Head    string  `json:"head"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle's edges in a Channel.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Release is a bundle that was published at some time.
type Release struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Channels []string `json:"channels"`
}

// Bundle is one rebuilt bundle.
type Bundle struct {
	Name       string        `json:"name"`
	Version    string        `json:"version"`
	Offline    model.Offline `json:"offline"`
	OLMv1      OLMv1         `json:"olmV1"`
	Reasons    []string      `json:"reasons,omitempty"`
	Before     string        `json:"before"`
	After      string        `json:"after"`
	References []Reference   `json:"references,omitempty"`
	Files      []Reference   `json:"files,omitempty"`
	Settings   []Setting     `json:"settings,omitempty"`
}

// Reference is an image or a file, upstream and in the mirror.
type Reference struct {
	Kind    model.Kind `json:"kind"`
	Before  string     `json:"before"`
	Fetched string     `json:"fetched,omitempty"` // the image that was copied, with its digest
	After   string     `json:"after"`
	Cached  bool       `json:"cached,omitempty"` // After is in a repository manager, and the mirror has no copy
	ByTag   bool       `json:"byTag,omitempty"`  // and some use of it has no digest
	Uses    []Use      `json:"uses,omitempty"`
}

// Use is one place where a reference appears.
type Use struct {
	File   string `json:"file"`
	Field  string `json:"field"`
	Before string `json:"before"`
	After  string `json:"after,omitempty"`

	Image    string `json:"image,omitempty"`    // the operator's image, if File is in that
	Override string `json:"override,omitempty"` // the flag or variable that stands nearest to it there
	Guessed  bool   `json:"guessed,omitempty"`  // the operator may run another version
}

// Setting is a value that a recipe or the config set in a bundle.
type Setting struct {
	By     string `json:"by"`
	Kind   string `json:"kind"`
	Target string `json:"target,omitempty"`
	Name   string `json:"name"`
	Value  string `json:"value"`
}

// ClearChanges reports that nothing changed since the catalog with that digest.
// A publication that is reused still lists the changes of the run that made it.
func (r *Report) ClearChanges(previousDigest string) {
	r.Changes = Changes{Previous: previousDigest}
	for n, p := range r.Packages {
		r.Packages[n].Findings = slices.DeleteFunc(p.Findings, func(f Finding) bool { return f.Kind == model.Removed })
	}
}

// WriteJSON writes report.json.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
