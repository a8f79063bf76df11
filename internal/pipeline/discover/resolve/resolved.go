package resolve

import (
	"context"
	"encoding/hex"
	"log/slog"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// resolved is the result for one bundle, or for images.extra.
type resolved struct {
	*model.Bundle
	label    string   // its name in a failure
	reused   bool     // from the last publication
	images   []*Image // of its References
	files    []model.File
	problems []problem

	// These are set if it was scanned, and is still to be inspected.
	operator  *repoint.Operator
	published *model.Bundle // empty if it is new
}

// problem is a declared image or file that could not be had.
type problem struct {
	what    string
	use     model.Use
	err     error
	missing bool // else a failure of the run, which onMissing does not cover
}

func newResolved(entry *catalog.Bundle) *resolved {
	b := &resolved{label: entry.Name, Bundle: &model.Bundle{Name: entry.Name, Version: entry.Version, Source: entry.Image, Rules: repoint.RulesVersion, EntryHash: entryHash(entry)}}
	if !strings.Contains(entry.Name, entry.Package) {
		b.label = entry.Package + "/" + entry.Name
	}
	return b
}

func entryHash(entry *catalog.Bundle) string { return hex.EncodeToString(entry.Sum[:8]) }

// takeScan records what scanning found, besides the needs.
func (b *resolved) takeScan(needs *repoint.Needs) {
	b.Install = needs.Install
	for _, finding := range needs.Findings {
		finding.Bundle = b.Name
		b.Findings = append(b.Findings, finding)
	}
}

// addBundleProblem is for the bundle's own image.
func (b *resolved) addBundleProblem(err error, missing bool) {
	b.problems = append(b.problems, problem{what: b.Source, use: model.Use{File: "catalog", Field: "image"}, err: err, missing: missing})
}

func (b *resolved) isComplete() bool { return len(b.problems) == 0 }

func firstUse(uses []model.Use) model.Use {
	if len(uses) == 0 {
		return model.Use{}
	}
	return uses[0]
}

func (b *resolved) addFinding(kind model.FindingKind, value string, uses []model.Use, why, next string) {
	use := firstUse(uses)
	b.Findings = append(b.Findings, model.Finding{Kind: kind, Bundle: b.Name, File: use.File, Field: use.Field, Value: value, Why: why, Next: next})
}

// limit makes the last finding limit the bundle's verdict.
func (b *resolved) limit(verdict model.Offline) { b.Findings[len(b.Findings)-1].Offline = verdict }

// addFindingOnce is for a reused bundle, which keeps its findings from run to run.
func (b *resolved) addFindingOnce(kind model.FindingKind, value, why, next string) {
	if !slices.ContainsFunc(b.Findings, func(f model.Finding) bool { return f.Kind == kind && f.Value == value }) {
		b.addFinding(kind, value, nil, why, next)
	}
}

// log says why each reference was taken or left.
func (b *resolved) log(ctx context.Context) {
	log := logging.From(ctx)
	if !log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	taken := func(reference, digest string, kind model.Kind, use model.Use) {
		log.Debug("reference taken", "reference", reference, "digest", digest, "reason", reasonFor(kind),
			"file", use.File, "field", use.Field, "fromLock", b.reused)
	}
	for _, r := range b.References {
		taken(r.Source.String(), r.Digest, r.Kind, firstUse(r.Uses))
	}
	for _, d := range b.Downloads {
		taken(d.URL, "sha256:"+d.SHA256, d.Kind, firstUse(d.Uses))
	}
	for _, f := range b.Findings {
		message := "finding"
		if f.Kind.LeavesReference() {
			message = "reference left"
		}
		log.Debug(message, "reference", f.Value, "reason", f.Why, "file", f.File, "field", f.Field, "fromLock", b.reused)
	}
	for _, p := range b.problems {
		log.Debug("reference failed", "reference", p.what, "reason", p.err, "file", p.use.File, "field", p.use.Field)
	}
}

func reasonFor(kind model.Kind) string {
	return map[model.Kind]string{
		model.Declared:   "the bundle, the catalog or the config declares it",
		model.Found:      "a manifest holds it, and upstream has it",
		model.Partial:    "it was put together from parts, and upstream has it",
		model.FromRecipe: "a built-in recipe expects it, and upstream has it",
		model.Embedded:   "the operator's image holds it, and upstream has it",
	}[kind]
}
