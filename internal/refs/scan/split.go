package scan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// WhyNoTag is the finding for a field to which the operator adds a tag.
const WhyNoTag = "the image has no tag, so it was not mirrored"

// field is a named value among siblings: a mapping's entry, a schema property's default, a variable or a flag.
type field struct {
	key   string
	name  string // the key, normalized
	value Span
	steps []step // from the collection down to the value
}

// inherited is what enclosing mappings say about the images below them.
type inherited struct {
	registry string
	tag      string
}

func newField(file *splice.File, key string, value *yaml.Node, steps ...step) (field, bool) {
	value = splice.Resolve(value)
	if value == nil || value.Kind != yaml.ScalarNode || splice.IsNew(value) || value.Tag == "!!null" || value.Value == "" || len(value.Value) > maxReference {
		return field{}, false
	}
	name := normalizeKey(key)
	if !mayBePart(name) {
		return field{}, false
	}
	return field{key, name, trimmed(file, value), slices.Clone(steps)}, true
}

// The endings of the keys that hold a part of a reference.
var (
	nameKeys     = []string{"repository", "repo", "name", "nametag"}
	tagKeys      = []string{"tag", "tagname", "version"}
	digestKeys   = []string{"digest", "sha"}
	hubKeys      = []string{"registry", "hub", "repository", "repo"}
	projectKeys  = []string{"registrynamespace", "imagenamespace", "project", "organization", "org"}
	registryKeys = []string{"registry", "imageprefix", "registryprefix", "registryurl"}
	partKeys     = slices.Concat(nameKeys, tagKeys, digestKeys, hubKeys, projectKeys, registryKeys)
)

// mayBePart rules out most of the fields of a large sample.
func mayBePart(key string) bool {
	return containsAny(key, "image", "img") || endsWith(key, partKeys...)
}

// mappingFields returns nothing for the many mappings that have nothing to do with images.
func mappingFields(n *yaml.Node, at scope) (fields []field) {
	relevant := mentionsImage(at.key) || mentionsImage(at.parent)
	for k := 0; k < len(n.Content) && !relevant; k += 2 {
		key := n.Content[k].Value
		relevant = mentionsImage(key) || key == "tag" || key == "version" && at.key == "spec" && at.nesting > 0
	}
	if !relevant || isSchema(n) {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		if f, ok := newField(at.file, key, pair[1], step{key: key}); ok && !isFreeText(key) {
			fields = append(fields, f)
		} else if f, ok := newField(at.file, key, splice.Get(pair[1], "default"), step{key: key}, step{key: "default"}); ok {
			fields = append(fields, f)
		}
	}
	return fields
}

func isSchema(n *yaml.Node) bool {
	return slices.Contains([]string{"string", "object", "array"}, splice.Text(n, "type"))
}

func listFields(n *yaml.Node, at scope) (fields []field) {
	for index, item := range n.Content {
		here := step{item: item, index: index}
		if f, ok := newField(at.file, splice.Text(item, "name"), splice.Get(item, "value"), here, step{key: "value"}); ok {
			fields = append(fields, f)
		} else if flag, value, _ := strings.Cut(item.Value, "="); isFlag(flag) && value != "" && !strings.ContainsAny(value, " \n") {
			if f, ok := newField(at.file, flag, item, here); ok {
				f.value.start += len(flag) + 1
				fields = append(fields, f)
			}
		}
	}
	return fields
}

// siblings finds fields by their normalized keys.
type siblings map[string]*field

// find returns the first of stem+suffix that is there and whose value passes.
func (g siblings) find(stems, suffixes []string, passes func(string) bool) *field {
	for _, stem := range stems {
		for _, suffix := range suffixes {
			if f := g[stem+suffix]; f != nil && passes(f.value.text()) {
				return f
			}
		}
	}
	return nil
}

func (f *field) text() string {
	if f == nil {
		return ""
	}
	return f.value.text()
}

var (
	tagText  = regexp.MustCompile(`^\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?$`)
	pathText = regexp.MustCompile(`^[a-z0-9][a-z0-9._/-]*$`)
)

// nameSuffix is the end of a key that says what kind of name it holds, such as "imagerepository".
func nameSuffix(key string) string {
	stem := cutAnySuffix(cutAnySuffix(key, "repository", "repo", "nametag", "name", "pullspec", "path"), "image", "img")
	return key[len(stem):]
}

func cutAnySuffix(s string, suffixes ...string) string {
	for _, suffix := range suffixes {
		if before, ok := strings.CutSuffix(s, suffix); ok {
			return before
		}
	}
	return s
}

// isPrefix says whether s is a registry's host, with or without a path.
func isPrefix(s string) bool {
	prefix, err := ref.ParsePrefix(s)
	return err == nil && hostName.MatchString(prefix.Host) && !otherHost.MatchString(prefix.Host)
}

// joinFields joins the references that are split across sibling fields, and reports the incomplete ones.
func (s *scanner) joinFields(fields []field, at scope) inherited {
	if len(fields) == 0 {
		return at.inherited
	}
	group := siblings{}
	for n := range fields {
		group[fields[n].name] = &fields[n]
	}
	if tag := group.find([]string{""}, []string{"tag", "imagetag"}, tagText.MatchString); tag != nil {
		at.inherited.tag = tag.text()
	} else if at.key == "spec" && at.nesting > 0 && isVersion(group["version"].text()) {
		at.inherited.tag = group["version"].text()
	}
	// A repository beside an image's name is a prefix, so names go first.
	for _, repositories := range []bool{false, true} {
		for n := 0; n < len(fields) && !s.stopped(); n++ {
			f := &fields[n]
			if endsWith(f.name, "repository", "repo") == repositories && !s.handled[f.value.node] && s.roles[f.value.node] != imageField {
				s.within(f, func() { s.joinName(f, group, at) })
			}
		}
	}
	for n := 0; n < len(fields) && !s.stopped(); n++ {
		f := &fields[n]
		if !endsWith(f.name, registryKeys...) || !isPrefix(f.text()) {
			continue
		}
		at.inherited.registry = f.text()
		if !s.handled[f.value.node] {
			s.handled[f.value.node] = true
			s.within(f, func() {
				s.report(model.NotRewritten, f.text(), "it names a registry, and the bundle does not show which images are pulled from it", listImages)
			})
		}
	}
	return at.inherited
}

// within runs do with the path at a field.
func (s *scanner) within(f *field, do func()) {
	s.path = append(s.path, f.steps...)
	do()
	s.path = s.path[:len(s.path)-len(f.steps)]
}

// parts are the fields that make one image.
type parts struct {
	registry, project, name, tag, digest *field
}

// partsOf finds the siblings that go with a name, if the field can be one.
func partsOf(f *field, group siblings, at scope) (parts, bool) {
	key := f.name
	if !containsAny(key, "image", "img") && !endsWith(key, nameKeys...) {
		return parts{}, false
	}
	suffix := nameSuffix(key)
	stem := strings.TrimSuffix(key, suffix)
	stems := []string{key, stem + "image", stem}
	// pdBaseImage goes with pdVersion too.
	if strings.HasSuffix(stem, "base") && endsInWord(f.key, "base"+suffix) {
		stem = strings.TrimSuffix(stem, "base")
		stems = append(stems, stem+"image", stem)
	}
	p := parts{name: f}
	p.tag = group.find(stems, tagKeys, func(s string) bool { return tagText.MatchString(s) || ref.IsDigest(s) })
	p.digest = group.find(stems, digestKeys, ref.IsDigest)
	if !hasHost(f.text()) {
		if !strings.Contains(f.text(), ":") && (stem == "" || !strings.Contains(f.text(), "/")) {
			stems = append(stems, "image", "") // one registry may serve several short names
		}
		prefixes := []string{"registry"}
		if (containsAny(key, "image", "img") || endsWith(normalizeKey(at.key), "image")) && !strings.Contains(f.text(), ":") {
			prefixes = hubKeys
		}
		p.registry = group.find(stems, prefixes, func(s string) bool { return s != f.text() && isPrefix(s) })
		p.project = group.find(stems, projectKeys, pathText.MatchString)
	}
	// A version that is named after the field shows that words such as SCHEMA_REGISTRY, GHOST or CURL are a product's name.
	versioned := p.tag != nil && stem != ""
	switch {
	case isInformational(f.key) && p.tag == nil,
		namesNonImage(key) && (!versioned || endsInWord(f.key, nonImageWords...) && !IsRegistry(f.text())):
		return p, false
	case versioned && containsAny(key, "image", "img") && strings.Contains(f.text(), "/"):
		return p, true
	case endsWith(stem, "tag", "registry") && (!versioned || !containsAny(suffix, "image", "img", "repo")):
		return p, false
	case containsAny(suffix, "image", "img"):
		return p, true
	case suffix == "repository" || suffix == "repo":
		return p, p.tag != nil && !strings.HasSuffix(p.tag.name, "version") && strings.Contains(f.text(), "/") ||
			p.registry != nil || IsRegistry(f.text()) || namesImage(at.key, at.parent)
	case suffix == "name" || suffix == "nametag":
		return p, p.registry != nil && (stem != "" || p.tag != nil) || key == "name" && endsWith(normalizeKey(at.key), "image") && strings.Contains(f.text(), "/")
	}
	// As in image_web beside image_web_version.
	return p, containsAny(key, "image", "img") && !endsWith(key, "registry", "prefix", "url") && strings.Contains(f.text(), "/")
}

// join builds the reference. "name@sha256" and a tag of hex make a digest this way too.
func (p parts) join(tag string) string {
	name := p.name.text()
	if p.registry != nil {
		name = strings.TrimSuffix(p.registry.text(), "/") + "/" + p.rest()
	}
	digest := p.digest.text()
	if ref.IsDigest(tag) {
		tag, digest = "", tag
	}
	if tag != "" && !strings.Contains(name[strings.LastIndexByte(name, '/')+1:], ":") {
		name += ":" + tag
	}
	if digest != "" && !strings.Contains(name, "@") {
		name += "@" + digest
	}
	return name
}

func (p parts) rest() string { return strings.TrimPrefix(p.project.text()+"/"+p.name.text(), "/") }

func (s *scanner) joinName(f *field, group siblings, at scope) {
	key := f.name
	p, isName := partsOf(f, group, at)
	if !isName || f.value.node.Tag != "!!str" {
		return
	}
	alone, shape := classify(f.text())
	switch role := s.roles[f.value.node]; {
	case role != 0 && (role != relatedEnv || p.tag == nil || shape != untagged):
		return
	case p.registry != nil:
	case shape == untagged:
	case shape == noImage && pathText.MatchString(f.text()) && !strings.ContainsAny(f.text(), "./") && endsWith(key, "image", "repository") && !isDummyValue(f.text()):
		alone, _ = ref.Parse(f.text())
	default:
		return
	}
	tag := p.tag.text()
	// The operator adds a tag to a repository or a base image, but takes an image as it is.
	wantsTag := endsWith(key, "repository", "repo", "name") || endsInWord(f.key, "baseimage") || group["tag"] != nil || group["imagetag"] != nil
	if wantsTag && p.digest == nil {
		tag = cmp.Or(tag, at.inherited.tag)
	}
	image, err := ref.Parse(p.join(tag))
	if err != nil {
		return
	}
	s.handled[f.value.node] = true
	why := ""
	switch {
	case isBare(image) && (wantsTag || p.registry != nil):
		why = WhyNoTag
	case p.registry == nil && !hasHost(f.text()) && at.inherited.registry != "":
		why = "the operator may put " + at.inherited.registry + " before this name, so it was not mirrored"
	case p.registry != nil:
		rest, _, _ := strings.Cut(strings.ReplaceAll(p.rest(), "@", ":"), ":")
		s.path = append(s.path[:len(s.path)-len(f.steps)], p.registry.steps...)
		s.add(Match{Form: Registry, Kind: model.Partial, Image: image, Rest: rest, Span: p.registry.value})
		s.path = append(s.path[:len(s.path)-len(p.registry.steps)], f.steps...)
	default:
		s.add(Match{Form: Name, Kind: model.Partial, Image: image, Span: withoutScheme(f.value)})
	}
	for _, part := range []*field{p.registry, p.project, p.tag, p.digest} {
		if part != nil {
			s.handled[part.value.node] = true
		}
	}
	if why == "" {
		return
	}
	s.report(model.NotRewritten, f.text(), why, listImages)
	if p.registry == nil && !hasHost(f.text()) && at.inherited.registry != "" {
		image, _ = ref.Parse(strings.TrimSuffix(at.inherited.registry, "/") + "/" + p.join(tag))
	}
	s.addIncomplete(image, f.text())
	if p.registry == nil && shape == untagged {
		s.add(Match{Form: Name, Image: alone, Span: withoutScheme(f.value)})
	}
}

// isDummyValue recognizes the words that samples put where an image would go.
func isDummyValue(word string) bool {
	return slices.Contains([]string{"placeholder", "auto", "default", "none", "null", "true", "false", "latest", "image", "string", "example", "changeme"}, word)
}
