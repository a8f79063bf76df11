package repoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Scan lists what a bundle needs. files maps the paths in the bundle image
// to their bytes, and embedded holds the JSON copies in the catalog's entry.
func (s Bundle) Scan(files map[string][]byte, embedded [][]byte) (*Needs, error) {
	m, plan, err := s.open(files)
	if err != nil {
		return nil, err
	}
	v := &survey{
		pin: plan.Pin, findings: plan.Findings,
		images: map[ref.Image]*Need{}, files: map[string]*FileNeed{}, listed: map[listing]bool{}, named: map[string]bool{},
	}
	for _, path := range m.paths {
		if path != m.csvPath && scan.Quiet(files[path]) {
			continue
		}
		file, err := m.parse(path)
		if err := v.read(path, file, err); err != nil {
			return nil, err
		}
		delete(m.parsed, path) // a big CRD's tree is many times its text
	}
	for _, data := range embedded {
		file, err := splice.Parse(data)
		if err := v.read(inCatalog, file, err); err != nil {
			return nil, err
		}
	}
	for _, image := range plan.Images {
		v.image(image.Image, image.Kind, image.Unpinned, image.Use)
	}
	for _, file := range plan.Files {
		v.file(file.URL, file.SHA256, file.Kind, file.Use)
	}
	return v.needs(s.Name, m.install()), nil
}

type survey struct {
	pin      config.Pin
	images   map[ref.Image]*Need
	files    map[string]*FileNeed
	findings []model.Finding
	echoes   []echo

	listed map[listing]bool
	named  map[string]bool // the texts that the bundle's own files hold
}

type echo struct {
	path string
	site scan.Site
}

type listing struct {
	image ref.Image
	use   model.Use
}

// read takes in one file, or the reason why it did not parse.
func (v *survey) read(path string, file *splice.File, unparsed error) error {
	if unparsed != nil {
		if !isMetadata(path) {
			v.findings = append(v.findings, model.Finding{
				Kind: model.Invalid, File: path, Why: "it cannot be read, so any image in it is left as it is: " + unparsed.Error(),
				Next: "tell the operator's authors; OLM may refuse the bundle too",
			})
		}
		return nil
	}
	found, err := scan.Find(file)
	if err != nil {
		return fault.Advise(fmt.Errorf("%s cannot be searched: %w", path, err), skipBundle)
	}
	for _, site := range found.Sites {
		site.Span = scan.Span{} // or it would keep the tree alive
		if site.Kind == "" || isMetadata(path) {
			v.echoes = append(v.echoes, echo{path, site})
		} else {
			v.site(path, site)
		}
	}
	for _, finding := range found.Findings {
		if !isMetadata(path) && v.isNews(path, finding.Value) {
			finding.File = path
			v.findings = append(v.findings, finding)
		}
	}
	return nil
}

// isNews is false where the catalog's copy only repeats the bundle.
func (v *survey) isNews(path, text string) bool {
	if path != inCatalog {
		v.named[text] = true
	}
	return path != inCatalog || !v.named[text]
}

func (v *survey) site(path string, site scan.Site) {
	if !v.isNews(path, site.Text+" "+site.Image.String()) {
		return
	}
	use := model.Use{File: path, Field: site.Field, Before: site.Text}
	if site.Form == scan.URL {
		v.file(site.Text, "", site.Kind, use)
	} else {
		v.image(site.Image, site.Kind, !carriesDigest(site, v.pin), use)
	}
}

func (v *survey) image(image ref.Image, kind model.Kind, unpinned bool, use model.Use) {
	need := v.images[image]
	if need == nil {
		need = &Need{Image: image}
		v.images[image] = need
	}
	need.Kind = stronger(need.Kind, kind)
	need.Unpinned = need.Unpinned || unpinned
	if !v.listed[listing{image, use}] {
		v.listed[listing{image, use}] = true
		need.Uses = append(need.Uses, use)
	}
}

func (v *survey) file(url, sha256 string, kind model.Kind, use model.Use) {
	need := v.files[url]
	if need == nil {
		need = &FileNeed{URL: url}
		v.files[url] = need
	}
	need.Kind = stronger(need.Kind, kind)
	need.SHA256 = cmp.Or(sha256, need.SHA256)
	if !v.listed[listing{use: use}] {
		v.listed[listing{use: use}] = true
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

func (v *survey) needs(bundle string, install model.Install) *Needs {
	echoed := map[model.Use]bool{}
	for _, e := range v.echoes {
		if e.site.Form == scan.URL && v.files[e.site.Text] != nil || v.images[e.site.Image] != nil {
			echoed[model.Use{File: e.path, Field: e.site.Field, Before: e.site.Text}] = true
			e.site.Kind = ""
			v.site(e.path, e.site)
		}
	}
	needs := &Needs{Install: install}
	seen := map[model.Finding]bool{}
	for _, finding := range v.findings {
		finding.Bundle = bundle
		if !seen[finding] && !echoed[model.Use{File: finding.File, Field: finding.Field, Before: finding.Value}] {
			seen[finding] = true
			needs.Findings = append(needs.Findings, finding)
		}
	}
	for _, need := range v.images {
		needs.Images = append(needs.Images, *need)
	}
	slices.SortFunc(needs.Images, func(a, b Need) int { return strings.Compare(a.Image.String(), b.Image.String()) })
	for _, url := range slices.Sorted(maps.Keys(v.files)) {
		needs.Files = append(needs.Files, *v.files[url])
	}
	return needs
}
