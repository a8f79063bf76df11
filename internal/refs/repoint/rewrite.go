package repoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Rewrite returns the bundle's new files; those that do not change share their
// bytes with files. record.References and record.Downloads hold what the mirror has, with
// the Uses from Scan, and whatever is not there is left untouched. Rewrite
// fills in each Use's After and record.Settings, and adds to record.Findings,
// including the warnings that depend on the destination or the cluster.
func (b Bundle) Rewrite(ctx context.Context, files map[string][]byte, record *model.Bundle) (map[string][]byte, error) {
	m, plan, err := b.open(ctx, files, record.ImageEnv)
	if err != nil {
		return nil, err
	}
	w := b.rewriter(record)
	w.findings = plan.Place(b.Config, record.References)
	w.resolve(plan, m.csv, b.Config.Cluster.PullSecret)
	used := map[string]bool{m.csvPath: true}
	w.eachUse(func(_ ref.Image, use *model.Use) { used[use.File] = true })
	out := maps.Clone(files)
	for _, path := range m.paths {
		if !used[path] && !w.setsDefaults(ctx, m, path) {
			continue
		}
		file, err := m.parse(ctx, path)
		if err == nil {
			out[path], err = w.rewrite(ctx, path, file)
		}
		if err != nil {
			return nil, refuse(ctx, fmt.Errorf("%s cannot be rewritten: %w", path, err))
		}
		delete(m.parsed, path)
	}
	if err := ctx.Err(); err != nil { // it may have made a file look unreadable
		return nil, err
	}
	w.eachUse(func(source ref.Image, use *model.Use) {
		use.After = w.written[useKey{source, model.Use{File: use.File, Field: use.Field, Before: use.Before}}]
	})
	record.Settings = w.appliedSettings()
	w.markRepointed(record.Settings)
	known := map[model.Finding]bool{}
	for _, finding := range record.Findings {
		known[finding] = true
	}
	for _, finding := range w.findings {
		finding.Bundle = b.Name
		if !known[finding] {
			known[finding] = true
			record.Findings = append(record.Findings, finding)
		}
	}
	return out, nil
}

// CatalogCopyRewriter returns a function that makes one of the catalog's JSON copies match the rewritten
// bundle, one call at a time. It needs only record as Rewrite left it, and does not change record.
func (b Bundle) CatalogCopyRewriter(ctx context.Context, record *model.Bundle) func([]byte) ([]byte, error) {
	w := b.rewriter(record)
	w.reuseSettings(record.Settings)
	return func(data []byte) ([]byte, error) {
		file, err := splice.Parse(ctx, data)
		if err == nil {
			data, err = w.rewrite(ctx, inCatalog, file)
		}
		if err != nil {
			return nil, refuse(ctx, fmt.Errorf("the catalog's copy of a manifest cannot be rewritten: %w", err))
		}
		return data, nil
	}
}

type rewriter struct {
	bundle    *model.Bundle
	config    *config.Config
	layout    ref.Layout
	pin       config.Pin
	images    map[ref.Image]*model.Reference
	downloads map[string]string // old URL to new

	settings    []model.Setting
	defaults    []model.Setting
	pullSecrets map[string]model.Setting // by deployment
	crdVersions map[model.Setting]int    // how many a default has met
	outcomes    map[model.Setting]error  // nil for one that was applied
	parts       map[model.Setting][]recipe.Part

	tally    tally
	related  int // entries of relatedImages in all CSVs so far
	written  map[useKey]string
	findings []model.Finding
}

func (b Bundle) rewriter(record *model.Bundle) *rewriter {
	w := &rewriter{
		bundle: record, config: b.Config, layout: b.Config.Layout(), pin: b.Config.Images.Pin,
		images: map[ref.Image]*model.Reference{}, downloads: map[string]string{}, written: map[useKey]string{},
		pullSecrets: map[string]model.Setting{}, crdVersions: map[model.Setting]int{}, outcomes: map[model.Setting]error{}, parts: map[model.Setting][]recipe.Part{},
	}
	for n := range record.References {
		w.images[record.References[n].Source] = &record.References[n]
	}
	for _, download := range record.Downloads {
		w.downloads[download.URL] = download.ServedAt(b.Config.Files.BaseURL)
	}
	return w
}

func (w *rewriter) eachUse(visit func(source ref.Image, use *model.Use)) {
	for _, r := range w.bundle.References {
		for n := range r.Uses {
			visit(r.Source, &r.Uses[n])
		}
	}
	for _, d := range w.bundle.Downloads {
		for n := range d.Uses {
			visit(ref.Image{}, &d.Uses[n])
		}
	}
}

func (w *rewriter) rewrite(ctx context.Context, path string, file *splice.File) ([]byte, error) {
	// Settings go first: scan.Find skips what they have replaced.
	for _, doc := range file.Docs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		w.apply(ctx, file, doc)
	}
	found, err := w.tally.find(ctx, file)
	if err != nil {
		return nil, err
	}
	// Matches share a span where one registry field serves several images, or aliases name one scalar.
	shared := map[scan.Span][]scan.Match{}
	for _, match := range found.Matches {
		shared[match.Span] = append(shared[match.Span], match)
	}
	for _, match := range found.Matches {
		if matches := shared[match.Span]; matches != nil {
			w.repoint(path, matches)
			delete(shared, match.Span)
		}
	}
	for _, doc := range file.Docs {
		if !scan.IsCSV(doc) {
			continue
		}
		w.related += len(w.bundle.References)
		if w.related > maxRelated {
			return nil, fmt.Errorf("the bundle's ClusterServiceVersions would be over the limit of %d relatedImages", maxRelated)
		}
		if err := w.addRelatedImages(file, doc); err != nil {
			w.findings = append(w.findings, model.Finding{
				Kind: model.Invalid, File: path, Field: "spec.relatedImages", Why: "the mirrored images could not be added to it: " + err.Error(), Next: "report it to the operator's authors",
			})
		}
	}
	return file.Bytes(ctx)
}

// repoint rewrites one span, if a single text serves all the matches that share it.
func (w *rewriter) repoint(path string, matches []scan.Match) {
	if strong := slices.DeleteFunc(slices.Clone(matches), func(match scan.Match) bool { return match.Kind == "" }); len(strong) > 0 {
		matches = strong
	}
	first := matches[0]
	if w.downloads[first.Text] == "" && !slices.ContainsFunc(matches, func(match scan.Match) bool { return w.images[match.Image] != nil }) {
		return
	}
	text, err := w.commonText(matches)
	if err != nil {
		w.findings = append(w.findings, model.Finding{
			Kind: model.NotRewritten, File: path, Field: first.Field, Value: first.Text, Why: err.Error(), Offline: model.Redirect,
			Next: "the image is in the mirror; name it there with the package's env, args or defaults, or in your own resources",
		})
		return
	}
	first.Span.Replace(text)
	for _, match := range matches {
		w.written[useKey{match.Image, model.Use{File: path, Field: match.Field, Before: match.Text}}] = text
	}
	if r := w.images[first.Image]; r != nil && r.Kind == model.Partial && first.Image.Tag == "" && first.Image.Digest == "" {
		w.findings = append(w.findings, model.Finding{
			Kind: model.Warning, File: path, Field: first.Field, Value: first.Text, Why: "it has no tag, so only latest was mirrored", Offline: model.Incomplete,
			Next: "if the operator adds a tag of its own, list that image under the package's images",
		})
	}
}

func (w *rewriter) commonText(matches []scan.Match) (common string, err error) {
	if matches[0].Form == scan.URL {
		return w.downloads[matches[0].Text], nil
	}
	for _, match := range matches {
		r := w.images[match.Image]
		if r == nil {
			return "", fmt.Errorf("the field is also used for %s, which was not mirrored", match.Image)
		}
		text, err := format(match, r, w.layout.PullAs, w.pin)
		if err != nil {
			return "", err
		}
		if common != "" && text != common {
			return "", errors.New("the images that share the field have different prefixes in the mirror")
		}
		common = text
	}
	return common, nil
}
