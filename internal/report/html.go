package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed" // the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// page is what page.html shows.
type page struct {
	*Report
	Policy string
	Style  template.CSS
	Script template.JS

	Headline, Changed string
	Attention         []attentionItem
	Failed            int // packages that were selected and are not published
	PackageChanges    []*packageChange
	OLMv1             []*olmV1Note
}

// packageChange is what changed in one package.
type packageChange struct {
	Package                 string
	Added, Rebuilt, Dropped []string
}

// rewrite is one form of a reference, before and after, with every place where it appears.
type rewrite struct {
	Before, After string
	Uses          []Use
}

// WriteHTML writes one page that loads nothing else. Only its own style and script can run in it.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"groupFindings": groupFindings, "graph": newGraph, "findingLabel": findingLabel, "referenceLabel": referenceLabel,
		"plural": english.Plural, "rewrites": rewrites, "substitute": substitute, "head": defaultHead, "label": label, "verdicts": r.verdictGroups,
		"join":    func(list []string) string { return strings.Join(list, ", ") },
		"first":   func(n int, list []*findingGroup) []*findingGroup { return list[:min(n, len(list))] },
		"lastFew": LastFew, "cacheLines": r.cacheLines,
		"newestFirst": func(bundles []Bundle) []Bundle {
			bundles = slices.Clone(bundles)
			slices.Reverse(bundles)
			return bundles
		},
	}).Parse(strings.NewReplacer("\n", "", "\t", "").Replace(pageHTML)) // its indents would be a tenth of a big page
	if err != nil {
		return err
	}
	p := page{
		Report: r, Style: template.CSS(pageCSS), Script: template.JS(pageJS),
		Policy:   fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", hash(pageCSS), hash(pageJS)),
		Headline: r.headline(), Changed: r.changeSummary(), Attention: r.attentionItems(), PackageChanges: r.packageChanges(), OLMv1: r.olmV1Notes(),
	}
	for _, c := range p.Attention {
		if c.Status == NotPublished {
			p.Failed++
		}
	}
	out := bufio.NewWriter(w)
	if err := t.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// packageChanges is empty for a first publication, where it would only repeat the list of bundles.
func (r *Report) packageChanges() []*packageChange {
	if r.Changes.Previous == "" {
		return nil
	}
	var changes []*packageChange
	byPackage := map[string]*packageChange{}
	of := func(c BundleID) (*packageChange, string) {
		if byPackage[c.Package] == nil {
			byPackage[c.Package] = &packageChange{Package: c.Package}
			changes = append(changes, byPackage[c.Package])
		}
		return byPackage[c.Package], strings.TrimPrefix(c.Bundle, c.Package+".")
	}
	for _, c := range r.Changes.Added {
		change, bundle := of(c)
		change.Added = append(change.Added, bundle)
	}
	reinstall := map[BundleID]bool{}
	for _, c := range r.Changes.Reinstall {
		reinstall[c] = true
	}
	for _, c := range r.Changes.Rebuilt {
		change, bundle := of(c)
		if reinstall[c] {
			bundle += " (reinstall)"
		}
		change.Rebuilt = append(change.Rebuilt, bundle)
	}
	for _, c := range r.Changes.Dropped {
		change, bundle := of(c)
		change.Dropped = append(change.Dropped, bundle)
	}
	slices.SortFunc(changes, func(a, b *packageChange) int { return strings.Compare(a.Package, b.Package) })
	return changes
}

// verdictGroup is the packages in the catalog that have one verdict.
type verdictGroup struct {
	Verdict  model.Offline
	Meaning  string
	Packages []string
}

func (r *Report) verdictGroups() (groups []verdictGroup) {
	meanings := map[model.Offline]string{
		model.Ready:      "Their images were inspected, and all that those and their bundles name is mirrored and repointed. Images that you name in your own resources are yours to mirror.",
		model.Redirect:   "All is mirrored, but the operator will ask for an upstream name. It needs node rules, the admission policy or a field in your resource.",
		model.Unchecked:  "An image was not inspected, or is of no known kind. It may name images that are not mirrored.",
		model.Incomplete: "Something that the operator names is not mirrored.",
	}
	for _, verdict := range slices.Backward(model.Verdicts()) {
		group := verdictGroup{Verdict: verdict, Meaning: meanings[verdict]}
		for _, p := range r.Packages {
			if p.Offline == verdict && len(p.Bundles) > 0 {
				group.Packages = append(group.Packages, p.Name)
			}
		}
		if len(group.Packages) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// rewrites groups a reference's uses. After is empty where a use stayed as it was.
func rewrites(r Reference) []rewrite {
	if len(r.Uses) == 0 {
		return []rewrite{{Before: r.Before, After: r.After}}
	}
	var all []rewrite
	for _, use := range r.Uses {
		at := slices.IndexFunc(all, func(w rewrite) bool { return w.Before == use.Before && w.After == use.After })
		if at < 0 {
			at = len(all)
			all = append(all, rewrite{Before: use.Before, After: use.After})
		}
		all[at].Uses = append(all[at].Uses, use)
	}
	return all
}

// substitute is the image that was copied instead of the one referenced, if any.
func substitute(r Reference) string {
	named, _, _ := strings.Cut(r.Before, "@")
	if rest, ok := strings.CutPrefix(r.Fetched, named); ok && (rest == "" || rest[0] == ':' || rest[0] == '@') {
		return ""
	}
	return r.Fetched
}

// findingLabel is a kind in plain words. The values in JSON stay as released.
func findingLabel(kind model.FindingKind) string {
	return cmp.Or(map[model.FindingKind]string{
		model.Unconfirmed:     "could not check",
		model.NotFound:        "image not found",
		model.NotRewritten:    "not rewritten",
		model.BlockedImage:    "blocked image",
		model.NotAttached:     "attachment not copied",
		model.PrivateHost:     "private host",
		model.OtherDownload:   "file not mirrored",
		model.TagConflict:     "tag conflict",
		model.Filtered:        "platforms filtered",
		model.LostAttestation: "attestation removed upstream",
		model.RemovedUpstream: "removed upstream",
		model.KeptForGraph:    "kept, not selected",
		model.DefaultChannel:  "default channel changed",
		model.Stranded:        "no upgrade path",
		model.Dependency:      "missing dependency",
		model.Unusable:        "invalid upstream",
		model.Withdrawn:       "withdrawn upstream",
		model.Removed:         "left the catalog",
		model.EmbeddedMissing: "not mirrored",
		model.OtherVersions:   "other versions",
		model.NotInspected:    "not inspected",
		model.Cached:          "needs the cache",
		model.ByTag:           "by tag alone",
	}[kind], string(kind))
}

func referenceLabel(kind model.Kind) string {
	if kind == model.FromRecipe {
		return "from recipe"
	}
	return string(kind)
}

// defaultHead is the version that a new cluster gets.
func defaultHead(p Package) string {
	for _, channel := range p.Channels {
		for _, b := range p.Bundles {
			if channel.Name == p.DefaultChannel && b.Name == channel.Head {
				return b.Version
			}
		}
	}
	return ""
}

// LastFew abbreviates a list to its last items, which are the newest.
func LastFew(list []string) string {
	const limit = 3
	if len(list) <= limit {
		return strings.Join(list, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[len(list)-limit:], ", "), len(list)-limit)
}
