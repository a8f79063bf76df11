package report

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// bundleFindings adds those that follow from the bundle's state, which the lock need not store.
func (m mirror) bundleFindings(pkg string, b *model.Bundle) []Finding {
	findings := newFindings(b.Findings, b.Name)
	for n, f := range findings {
		if f.Kind == model.EmbeddedMissing || f.Kind == model.OtherVersions {
			findings[n].Config = configToMirror(pkg, f.Value)
		}
	}
	if b.Inspected == 0 && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Kind == model.NotInspected }) {
		f := Finding{Kind: model.NotInspected, Bundle: b.Name, NeedsAttention: true,
			Why: "its images have not been inspected, so it may run others that are not mirrored", Next: "run with --refresh, or wait for the next change"}
		if !m.inspects {
			f.Next = "set images.inspect to true"
		}
		findings = append(findings, f)
	}
	for _, r := range b.References {
		if r.NeedsRedirect() {
			findings = append(findings, m.redirect(pkg, b, r))
		}
		findings = append(findings, m.tagFindings(b.Name, r)...)
	}
	return findings
}

func (m mirror) redirect(pkg string, b *model.Bundle, r model.Reference) Finding {
	use := r.Uses[slices.IndexFunc(r.Uses, func(use model.Use) bool { return use.IsEmbedded() && use.After == "" })]
	f := Finding{Kind: model.NotRepointed, Bundle: b.Name, File: use.File, Field: use.Field, Value: r.Source.String(), NeedsAttention: true,
		Why: "it is mirrored, but the operator's image holds this upstream name, and its pods will ask for that"}
	ways := []string{"apply the admission policy, which covers the pods of Deployments, StatefulSets and Jobs"}
	// A node asks the mirror for the very name in the pod.
	if !r.TagTaken && r.Source.Name() == r.Upstream.Name() && (r.Source.Digest == "" || r.Source.Digest == r.Digest) {
		ways = slices.Insert(ways, 0, "apply node rules (recatalog node-config, or manifests --only idms,itms)")
	}
	if field := resourceField(use); field != "" {
		ways = append(ways, "point "+field+" in your resource at "+r.Repository(m.images).Name())
	}
	f.Config = configToRepoint(pkg, b, r, use)
	if f.Config != "" {
		ways = append(ways, "set "+use.Override+" in the config, if the operator's documentation shows that it overrides this image")
	}
	f.Next = strings.Join(ways, "; or ")
	return f
}

// resourceField names the field that overrides a chart's value or a role's default, as helm-operator and ansible-operator pass a resource's spec on.
func resourceField(use model.Use) string {
	isChart := path.Base(use.File) == "values.yaml" && strings.Contains(use.File, "/helm-charts/") && !strings.Contains(use.File, "/charts/")
	if isChart || strings.Contains(use.File, "/roles/") && path.Base(path.Dir(use.File)) == "defaults" {
		return "spec." + use.Field
	}
	return ""
}

// entry is a package's in the config. It is encoded and not pasted together, since its texts come from an image.
type entry struct {
	Name   string            `yaml:"name"`
	Images []string          `yaml:"images,omitempty"`
	Env    map[string]string `yaml:"env,omitempty"`
	Args   []string          `yaml:"args,omitempty"`
}

func (e entry) config() string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(map[string][]entry{"packages": {e}}) // of strings, into memory
	return text.String()
}

// configToMirror has capitals for what the user must fill in. A whole name that upstream lacks is not helped by listing it.
func configToMirror(pkg, value string) string {
	image, err := ref.Parse(value)
	switch {
	case err != nil || image.Name() != value && image.String() != value:
		return entry{Name: pkg, Images: []string{"REGISTRY/NAME:TAG"}}.config()
	case image.Name() == value:
		return entry{Name: pkg, Images: []string{value + ":TAG"}}.config()
	}
	return "images:\n  substitute:\n  - from: " + value + "\n    to: REGISTRY/NAME:TAG\n"
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	flagName     = regexp.MustCompile(`^--?\w[\w.-]*$`)
)

// configToRepoint leaves the version to the operator's image, so that it stays right for later bundles.
func configToRepoint(pkg string, b *model.Bundle, r model.Reference, use model.Use) string {
	isSibling := func(other model.Reference) bool {
		return other.Source != r.Source && other.Source.Name() == r.Source.Name() && slices.ContainsFunc(other.Uses, model.Use.IsEmbedded)
	}
	value := "${image ${embedded " + r.Source.Name() + "}}"
	if written, err := ref.Parse(use.Before); err == nil && written == r.Source.Tagged("") && written != r.Source {
		value = "${repository ${embedded " + r.Source.Name() + "}}"
	} else if use.Guessed || slices.ContainsFunc(b.References, isSibling) {
		return ""
	}
	switch {
	case variableName.MatchString(use.Override):
		return entry{Name: pkg, Env: map[string]string{use.Override: value}}.config()
	case flagName.MatchString(use.Override):
		return entry{Name: pkg, Args: []string{use.Override + "=" + value}}.config()
	}
	return ""
}

// maxVerdicts leaves room for a Task's other results, which share 4096 bytes.
const maxVerdicts = 2000

var notInName = regexp.MustCompile(`[^\w.-]`)

// Verdicts lists the packages in the catalog as name=verdict, the worst first. It ends in "..." if they do not all fit a Task's result.
func Verdicts(pub *model.Publication) string {
	var items []string
	for _, p := range pub.Packages {
		if len(p.Bundles) > 0 {
			items = append(items, notInName.ReplaceAllString(p.Name, "_")+"="+string(p.Offline()))
		}
	}
	return JoinVerdicts(items...)
}

// JoinVerdicts makes one such list of several.
func JoinVerdicts(lists ...string) string {
	const more = "..."
	items := strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' })
	isCut := slices.Contains(items, more)
	items = slices.DeleteFunc(items, func(item string) bool { return item == more })
	severityOf := func(item string) int { return severity(model.Offline(item[strings.LastIndex(item, "=")+1:])) }
	slices.SortStableFunc(items, func(a, b string) int { return severityOf(a) - severityOf(b) })
	size := 0
	for n, item := range items {
		if size += len(item) + 1; size > maxVerdicts-len(more) {
			items, isCut = items[:n], true
			break
		}
	}
	if isCut {
		items = append(items, more)
	}
	return strings.Join(items, ",")
}
