package repoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Scan lists what a bundle needs. files maps the paths in the bundle image
// to their bytes, and catalogCopies holds the JSON copies in the catalog's entry.
// Of the config it reads only packages and images.pin, so it needs no destination.
func (b Bundle) Scan(ctx context.Context, files map[string][]byte, catalogCopies [][]byte) (*Needs, error) {
	m, plan, err := b.open(ctx, files, nil)
	if err != nil {
		return nil, err
	}
	c := &collector{
		pin: plan.Pin, findings: plan.Findings,
		images: map[ref.Image]*Need{}, files: map[string]*FileNeed{}, listed: map[useKey]bool{}, inBundle: map[string]bool{},
	}
	for _, path := range m.paths {
		if m.IsMetadata(path) || path != m.csvPath && scan.CanSkip(ctx, files[path]) {
			continue
		}
		file, err := m.parse(ctx, path)
		if err := c.read(ctx, path, file, err); err != nil {
			return nil, err
		}
		delete(m.parsed, path) // a big CRD's tree is many times its text
	}
	for _, path := range m.paths {
		if m.IsMetadata(path) {
			c.readMetadata(ctx, path, files[path])
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, data := range catalogCopies {
		file, err := splice.Parse(ctx, data)
		if err := c.read(ctx, inCatalog, file, err); err != nil {
			return nil, err
		}
	}
	for _, image := range plan.Images {
		c.image(image.Image, image.Kind, image.Unpinned, image.Use)
	}
	for _, file := range plan.Files {
		c.file(file.URL, file.SHA256, file.Kind, file.Use)
	}
	needs := c.needs(b.Name, m.install())
	needs.Operator = describeOperator(m.csv, b.Config.Package(b.Package).Container, plan, needs.Images)
	return needs, nil
}

type collector struct {
	pin                  config.Pin
	images               map[ref.Image]*Need
	files                map[string]*FileNeed
	findings             []model.Finding
	weak                 []weakMatch
	tally, metadataTally tally

	listed   map[useKey]bool
	inBundle map[string]bool // the texts that the bundle's own files hold
}

// weakMatch counts only if another use shows that it is an image or a mirrored file.
type weakMatch struct {
	path  string
	match scan.Match
}

type useKey struct {
	image ref.Image
	use   model.Use
}

// read scans one file, or reports why it did not parse.
func (c *collector) read(ctx context.Context, path string, file *splice.File, parseErr error) error {
	if errors.Is(parseErr, splice.ErrTooLarge) || ctx.Err() != nil {
		return refuse(ctx, fmt.Errorf("%s cannot be searched: %w", path, parseErr))
	}
	if parseErr != nil {
		c.findings = append(c.findings, model.Finding{
			Kind: model.Invalid, File: path, Why: "it cannot be read, so any image in it is left as it is: " + parseErr.Error(),
			Next: "report it to the operator's authors; OLM may refuse the bundle too",
		})
		return nil //nolint:nilerr // it is a finding
	}
	found, err := c.tally.find(ctx, file)
	if err != nil {
		return refuse(ctx, fmt.Errorf("%s cannot be searched: %w", path, err))
	}
	for _, match := range found.Matches {
		match.Span = scan.Span{} // or it would keep the tree alive
		if match.Kind == "" {
			c.weak = append(c.weak, weakMatch{path, match})
		} else {
			c.match(path, match)
		}
	}
	for _, finding := range found.Findings {
		if c.isNew(path, finding.Value) {
			finding.File = path
			c.findings = append(c.findings, finding)
		}
	}
	return nil
}

// readMetadata adds only weak matches. OLM installs nothing from these files, so no flaw in one counts against the bundle.
func (c *collector) readMetadata(ctx context.Context, path string, data []byte) {
	if scan.CanSkip(ctx, data) {
		return
	}
	file, err := splice.Parse(ctx, data)
	if err != nil {
		return
	}
	found, _ := c.metadataTally.find(ctx, file)
	for _, match := range found.Matches {
		match.Span = scan.Span{}
		c.weak = append(c.weak, weakMatch{path, match})
	}
}

// isNew is false where the catalog's copy only repeats the bundle.
func (c *collector) isNew(path, text string) bool {
	if path != inCatalog {
		c.inBundle[text] = true
	}
	return path != inCatalog || !c.inBundle[text]
}

func (c *collector) match(path string, match scan.Match) {
	if !c.isNew(path, match.Text+" "+match.Image.String()) {
		return
	}
	use := model.Use{File: path, Field: match.Field, Before: match.Text}
	if match.Form == scan.URL {
		c.file(match.Text, "", match.Kind, use)
	} else {
		c.image(match.Image, match.Kind, !carriesDigest(match, c.pin), use)
	}
}

func (c *collector) image(image ref.Image, kind model.Kind, unpinned bool, use model.Use) {
	need := c.images[image]
	if need == nil {
		need = &Need{Image: image}
		c.images[image] = need
	}
	need.Kind = stronger(need.Kind, kind)
	need.Unpinned = need.Unpinned || unpinned
	if !c.listed[useKey{image, use}] {
		c.listed[useKey{image, use}] = true
		need.Uses = append(need.Uses, use)
	}
}

func (c *collector) file(url, sha256 string, kind model.Kind, use model.Use) {
	need := c.files[url]
	if need == nil {
		need = &FileNeed{URL: url}
		c.files[url] = need
	}
	need.Kind = stronger(need.Kind, kind)
	need.SHA256 = cmp.Or(sha256, need.SHA256)
	if !c.listed[useKey{use: use}] {
		c.listed[useKey{use: use}] = true
		need.Uses = append(need.Uses, use)
	}
}

func stronger(a, b model.Kind) model.Kind {
	for _, kind := range []model.Kind{model.Declared, model.Found, model.Partial} {
		if a == kind || b == kind {
			return kind
		}
	}
	return cmp.Or(a, b)
}

func (c *collector) needs(bundle string, install model.Install) *Needs {
	confirmed := map[model.Use]bool{}
	for _, w := range c.weak {
		if w.match.Form == scan.URL && c.files[w.match.Text] != nil || c.images[w.match.Image] != nil {
			confirmed[model.Use{File: w.path, Field: w.match.Field, Before: w.match.Text}] = true
			w.match.Kind = ""
			c.match(w.path, w.match)
		}
	}
	needs := &Needs{Install: install}
	seen := map[model.Finding]bool{}
	for _, finding := range c.findings {
		finding.Bundle = bundle
		if !seen[finding] && !confirmed[model.Use{File: finding.File, Field: finding.Field, Before: finding.Value}] {
			seen[finding] = true
			needs.Findings = append(needs.Findings, finding)
		}
	}
	for _, need := range c.images {
		needs.Images = append(needs.Images, *need)
	}
	slices.SortFunc(needs.Images, func(a, b Need) int { return strings.Compare(a.Image.String(), b.Image.String()) })
	for _, url := range slices.Sorted(maps.Keys(c.files)) {
		needs.Files = append(needs.Files, *c.files[url])
	}
	return needs
}
