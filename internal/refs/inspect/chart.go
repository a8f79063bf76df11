package inspect

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// roleFile matches the files that hold an Ansible role's variables, and gives the role's directory.
var roleFile = regexp.MustCompile(`^(.*)/(defaults|vars|group_vars)/.*\.ya?ml$`)

// needsOthers says whether a document has templates, or is one that templates read.
func (d document) needsOthers() bool {
	isTemplate := strings.Contains(d.text, "{{") && mayNameImage(d.text)
	return isTemplate || roleFile.MatchString(d.path) || slices.Contains([]string{"Chart.yaml", "values.yaml", "watches.yaml"}, path.Base(d.path))
}

// project is a Helm chart or an Ansible role.
type project struct {
	*variables
	isChart bool
}

// projects is all of them in one image.
type projects struct {
	byDir      map[string]*project
	hasWatches bool                         // the file that tells helm-operator or ansible-operator what to run
	overrides  map[string]map[string]string // of a chart's values by that file, by the name of its directory
}

func newProjects(ctx context.Context, documents []document, env map[string]string) *projects {
	p := &projects{byDir: map[string]*project{}, overrides: map[string]map[string]string{}}
	at := func(dir string) *project {
		p.byDir[dir] = cmp.Or(p.byDir[dir], &project{variables: newVariables(env)})
		return p.byDir[dir]
	}
	for _, d := range documents {
		switch role, base := roleFile.FindStringSubmatch(d.path), path.Base(d.path); {
		case base == "Chart.yaml":
			chart, root := at(path.Dir(d.path)), parse(ctx, d.text)
			chart.isChart = true
			for _, key := range []string{"Name", "Version", "AppVersion"} {
				chart.values[".Chart."+key] = splice.Text(root, strings.ToLower(key[:1])+key[1:])
			}
		case base == "values.yaml":
			flatten(at(path.Dir(d.path)).values, ".Values.", parse(ctx, d.text))
		case base == "watches.yaml":
			p.addWatches(parse(ctx, d.text))
		case role != nil:
			flatten(at(role[1]).values, "", parse(ctx, d.text))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(p.byDir)) { // a chart comes before those within it
		p.override(dir)
	}
	return p
}

func parse(ctx context.Context, text string) *yaml.Node {
	file, err := splice.Parse(ctx, []byte(text))
	if err != nil || len(file.Docs) == 0 {
		return nil
	}
	return file.Docs[0]
}

// flatten follows no alias of a mapping, since aliases can repeat one without end.
func flatten(into map[string]string, prefix string, n *yaml.Node) {
	if n == nil || n.Kind != yaml.MappingNode || len(prefix) > 256 {
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if value := splice.Resolve(pair[1]); value.Kind == yaml.ScalarNode && value.Tag != "!!null" && len(value.Value) <= 512 && len(pair[0].Value) <= 128 {
			into[prefix+pair[0].Value] = value.Value
		}
		flatten(into, prefix+pair[0].Value[:min(len(pair[0].Value), 256)]+".", pair[1])
	}
}

func (p *projects) addWatches(list *yaml.Node) {
	for _, watch := range splice.Items(list) {
		chart := splice.Text(watch, "chart")
		p.hasWatches = p.hasWatches || chart+splice.Text(watch, "role")+splice.Text(watch, "playbook") != ""
		values := map[string]string{}
		if watch.Kind == yaml.MappingNode {
			flatten(values, ".Values.", splice.Get(watch, "overrideValues"))
		}
		maps.DeleteFunc(values, func(_, value string) bool { return strings.ContainsAny(value, "${") }) // the bundle sets those
		if len(p.overrides) < maxCandidates {
			p.overrides[path.Base(chart)] = values
		}
	}
}

// override gives a chart the values that watches.yaml or the chart above it sets.
func (p *projects) override(dir string) {
	chart := p.byDir[dir]
	maps.Copy(chart.values, p.overrides[path.Base(dir)])
	parent := p.of(dir)
	if !chart.isChart || parent == nil {
		return
	}
	for key := range chart.values {
		name, isValue := strings.CutPrefix(key, ".Values.")
		if value, isSet := parent.values[".Values."+chart.values[".Chart.Name"]+"."+name]; isValue && isSet {
			chart.values[key] = value
		}
	}
}

// of is the nearest project above a path, or nil.
func (p *projects) of(name string) *project {
	for name != "." && name != "/" {
		name = path.Dir(name)
		if found := p.byDir[name]; found != nil {
			return found
		}
	}
	return nil
}

// isOperator says whether the image runs them. Any program may carry a chart, so without watches.yaml it must have no command.
func (p *projects) isOperator(hasCommand bool) bool {
	return len(p.byDir) > 0 && !hasCommand || p.hasWatches
}

// gapInName matches an image field whose registry or path a template leaves open.
var gapInName = regexp.MustCompile(`(?m)image: *["']?(` + gap + `/[a-z0-9][\w./-]*[a-z0-9]|[a-z0-9][a-z0-9./-]*/[a-z0-9-]*` + gap + `)[:@"'\s]`)

func (p *projects) search(ctx context.Context, d document, env map[string]string) (found []model.Candidate) {
	within := cmp.Or(p.of(d.path), &project{variables: newVariables(env)})
	switch base := path.Base(d.path); {
	case base == "Chart.yaml": // its annotations list images for catalogs to show
		return nil
	case base == "values.yaml" && within.isChart:
		return within.searchValues(ctx, d)
	}
	d.text = within.render(d.text)
	found = inText(ctx, d)
	if within.isChart { // a helper may add the registry or the tag, so the values know better
		found = slices.DeleteFunc(found, func(c model.Candidate) bool { return c.Form == model.RepositoryName && within.hasValue(c.Text) })
		for n := range found {
			found[n].Weak = found[n].Weak || within.hasValue(found[n].Text)
		}
		return found
	}
	for _, match := range gapInName.FindAllStringSubmatch(d.text, maxCandidates) {
		found = append(found, model.Candidate{Form: model.NamePart, Text: strings.ReplaceAll(match[1], gap, "..."), File: d.path, Field: "image"})
	}
	return found
}

// hasValue says whether a name, without its tag, was rendered from a variable.
func (v *variables) hasValue(text string) bool {
	repository, _, _ := cutTag(text)
	for _, value := range v.rendered {
		if value != "" && strings.HasSuffix(repository, value) {
			return true
		}
	}
	return false
}

// searchValues reads values.yaml with its overrides. By convention, an image with no tag gets the chart's appVersion.
func (chart *project) searchValues(ctx context.Context, d document) []model.Candidate {
	file, err := splice.Parse(ctx, []byte(d.text))
	if err != nil || len(file.Docs) == 0 {
		return inLines(ctx, d.path, d.text, false)
	}
	chart.apply(".Values.", file.Docs[0])
	found := inYAML(ctx, d.path, file)
	for n, c := range found {
		if version := chart.values[".Chart.AppVersion"]; isBare(c.Image) && c.Form != model.NamePart && anyTag.MatchString(version) {
			found[n].Form, found[n].Pattern, found[n].Tags = model.RepositoryName, "", []string{version}
		}
	}
	return found
}

// apply writes the variables into the tree that they came from.
func (v *variables) apply(prefix string, n *yaml.Node) {
	if n.Kind != yaml.MappingNode || len(prefix) > 256 {
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := prefix + pair[0].Value[:min(len(pair[0].Value), 256)]
		if _, isSet := v.values[key]; isSet && pair[1].Kind == yaml.ScalarNode {
			pair[1].Value = v.render(v.values[key])
		}
		v.apply(key+".", pair[1])
	}
}
