package repoint

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Rewrite returns the bundle's new files; those that do not change share their
// bytes with files. b.References and b.Downloads hold what the mirror has, with
// the Uses from Scan, and whatever is not there is left untouched. Rewrite
// fills in each Use's After and b.Settings, and adds to b.Findings.
func (s Bundle) Rewrite(files map[string][]byte, b *model.Bundle) (map[string][]byte, error) {
	m, plan, err := s.open(files)
	if err != nil {
		return nil, err
	}
	w := s.rewriter(b)
	w.resolve(plan, m.csv, s.Config.Cluster.PullSecret)
	used := map[string]bool{m.csvPath: true}
	w.eachUse(func(_ ref.Image, use *model.Use) { used[use.File] = true })
	out := maps.Clone(files)
	for _, path := range m.paths {
		if !used[path] && !w.setsDefaults(m, path) {
			continue
		}
		file, err := m.parse(path)
		if err == nil {
			out[path], err = w.rewrite(path, file)
		}
		if err != nil {
			return nil, fault.Advise(fmt.Errorf("%s cannot be rewritten: %w", path, err), skipBundle)
		}
		delete(m.parsed, path)
	}
	w.eachUse(func(source ref.Image, use *model.Use) {
		use.After = w.written[listing{source, model.Use{File: use.File, Field: use.Field, Before: use.Before}}]
	})
	b.Settings = w.settle()
	for _, finding := range w.findings {
		finding.Bundle = s.Name
		if !slices.Contains(b.Findings, finding) {
			b.Findings = append(b.Findings, finding)
		}
	}
	return out, nil
}

// RewriteCatalogCopy makes one of the catalog's JSON copies say what the rewritten
// bundle says. It needs only b as Rewrite left it, and does not change b.
func (s Bundle) RewriteCatalogCopy(data []byte, b *model.Bundle) ([]byte, error) {
	file, err := splice.Parse(data)
	if err == nil {
		w := s.rewriter(b)
		w.adopt(b.Settings)
		data, err = w.rewrite(inCatalog, file)
	}
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("the catalog's copy of a manifest cannot be rewritten: %w", err), skipBundle)
	}
	return data, nil
}

type rewriter struct {
	bundle    *model.Bundle
	mirror    ref.Prefix
	pin       config.Pin
	images    map[ref.Image]*model.Reference
	downloads map[string]string // old URL to new

	settings []model.Setting
	outcomes map[model.Setting]error // nil for one that was made

	written  map[listing]string
	findings []model.Finding
}

func (s Bundle) rewriter(b *model.Bundle) *rewriter {
	w := &rewriter{
		bundle: b, mirror: s.Config.Layout().PullAs, pin: s.Config.Images.Pin,
		images: map[ref.Image]*model.Reference{}, downloads: map[string]string{}, written: map[listing]string{},
		outcomes: map[model.Setting]error{},
	}
	for n := range b.References {
		w.images[b.References[n].Source] = &b.References[n]
	}
	for _, download := range b.Downloads {
		w.downloads[download.URL] = download.ServedAt(s.Config.Files.BaseURL)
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

func (w *rewriter) rewrite(path string, file *splice.File) ([]byte, error) {
	// Settings go first: the search passes over what they have replaced.
	for _, doc := range file.Docs {
		w.apply(file, doc)
	}
	found, err := scan.Find(file)
	if err != nil {
		return nil, err
	}
	// Sites share a span where one registry field serves several images, or aliases name one scalar.
	shared := map[scan.Span][]scan.Site{}
	for _, site := range found.Sites {
		shared[site.Span] = append(shared[site.Span], site)
	}
	for _, site := range found.Sites {
		if sites := shared[site.Span]; sites != nil {
			w.repoint(path, sites)
			delete(shared, site.Span)
		}
	}
	for _, doc := range file.Docs {
		if !scan.IsCSV(doc) {
			continue
		}
		if err := w.relate(file, doc); err != nil {
			w.findings = append(w.findings, model.Finding{
				Kind: model.Invalid, File: path, Field: "spec.relatedImages", Why: "it cannot be added to: " + err.Error(), Next: "tell the operator's authors",
			})
		}
	}
	return file.Bytes()
}

// repoint rewrites one span, if a single text serves all the sites that share it.
func (w *rewriter) repoint(path string, sites []scan.Site) {
	if sure := slices.DeleteFunc(slices.Clone(sites), func(site scan.Site) bool { return site.Kind == "" }); len(sure) > 0 {
		sites = sure
	}
	first := sites[0]
	if w.downloads[first.Text] == "" && !slices.ContainsFunc(sites, func(site scan.Site) bool { return w.images[site.Image] != nil }) {
		return
	}
	text, err := w.agree(sites)
	if err != nil {
		w.findings = append(w.findings, model.Finding{
			Kind: model.NotRewritten, File: path, Field: first.Field, Value: first.Text, Why: err.Error(),
			Next: "the image is in the mirror; name it there with the package's env, args or defaults, or in your own resources",
		})
		return
	}
	first.Span.Replace(text)
	for _, site := range sites {
		w.written[listing{site.Image, model.Use{File: path, Field: site.Field, Before: site.Text}}] = text
	}
	if r := w.images[first.Image]; r != nil && r.Kind == model.Partial && first.Image.Tag == "" && first.Image.Digest == "" {
		w.findings = append(w.findings, model.Finding{
			Kind: model.Warning, File: path, Field: first.Field, Value: first.Text, Why: "it has no tag, so only latest was mirrored",
			Next: "if the operator adds a tag of its own, list that image under the package's images",
		})
	}
}

func (w *rewriter) agree(sites []scan.Site) (agreed string, err error) {
	if sites[0].Form == scan.URL {
		return w.downloads[sites[0].Text], nil
	}
	for _, site := range sites {
		r := w.images[site.Image]
		if r == nil {
			return "", fmt.Errorf("the field also leads to %s, which is not in the mirror", site.Image)
		}
		text, err := spell(site, r, w.mirror, w.pin)
		if err != nil {
			return "", err
		}
		if agreed != "" && text != agreed {
			return "", errors.New("the images that share the field lie under different prefixes in the mirror")
		}
		agreed = text
	}
	return agreed, nil
}
