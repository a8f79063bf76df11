package diff

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/refs/splice"
)

// CRD is one change to a CustomResourceDefinition.
type CRD struct {
	Change  Change `json:"change"`
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Field   string `json:"field,omitempty"` // such as spec.nodes[].size; what is below an added or removed one is not listed
	Detail  string `json:"detail,omitempty"`
}

func (c CRD) String() string {
	text := strings.Join(slices.DeleteFunc([]string{c.Name, c.Version, c.Field}, func(s string) bool { return s == "" }), " ")
	if c.Detail != "" {
		text += ": " + c.Detail
	}
	return text
}

type definition struct {
	scope, storage, conversion string
	versions                   map[string]*version
}

type version struct {
	served bool
	schema *field
}

// field is a schema without its descriptions.
type field struct {
	kind       string
	isRequired bool
	validation uint64 // a hash of its other keywords
	children   map[string]*field
}

// The children that are no property.
const (
	items  = "[]"
	values = "*"
)

// addCRD reads v1, and v1beta1 with its one version and one schema.
func (m *manifests) addCRD(object *yaml.Node) {
	spec := splice.Get(object, "spec")
	crd := definition{scope: cmp.Or(splice.Text(spec, "scope"), "Namespaced"), conversion: cmp.Or(splice.Text(spec, "conversion", "strategy"), "None"), versions: map[string]*version{}}
	shared := splice.Get(spec, "validation", "openAPIV3Schema")
	for _, v := range splice.Items(spec, "versions") {
		name := splice.Text(v, "name")
		crd.versions[name] = &version{splice.Text(v, "served") != "false", m.readSchema(cmp.Or(splice.Get(v, "schema", "openAPIV3Schema"), shared), 0)}
		if splice.Text(v, "storage") == "true" {
			crd.storage = name
		}
	}
	if name := splice.Text(spec, "version"); len(crd.versions) == 0 {
		crd.storage, crd.versions[name] = name, &version{true, m.readSchema(shared, 0)}
	}
	m.crds[splice.Text(object, "metadata", "name")] = crd
}

// deeper is false past the limits, which an alias to its own parent would never reach by itself.
func (m *manifests) deeper(depth int) bool {
	if depth > splice.MaxDepth {
		m.steps = maxSteps
	}
	return m.step()
}

func (m *manifests) readSchema(schema *yaml.Node, depth int) *field {
	schema = splice.Resolve(schema)
	f := &field{kind: splice.Text(schema, "type"), children: map[string]*field{}}
	if !m.deeper(depth) || !splice.IsMapping(schema) {
		return f
	}
	for pair := range slices.Chunk(schema.Content, 2) {
		switch key, value := pair[0].Value, splice.Resolve(pair[1]); {
		case key == "properties" && splice.IsMapping(value):
			for property := range slices.Chunk(value.Content, 2) {
				f.children[property[0].Value] = m.readSchema(property[1], depth+1)
			}
		case key == "items":
			f.children[items] = m.readSchema(value, depth+1)
		case key == "additionalProperties" && splice.IsMapping(value):
			f.children[values] = m.readSchema(value, depth+1)
		case !slices.Contains([]string{"type", "required", "description", "title", "example", "externalDocs"}, key):
			f.validation += maphash.Comparable(seed, [2]uint64{maphash.String(seed, key), m.hash(value, depth)})
		}
	}
	for _, name := range m.texts(schema, "required") {
		if child := f.children[name]; child != nil {
			child.isRequired = true
		}
	}
	return f
}

var seed = maphash.MakeSeed()

// hash is the same whatever the order of keys and items.
func (m *manifests) hash(n *yaml.Node, depth int) uint64 {
	n = splice.Resolve(n)
	sum := maphash.String(seed, n.Value)
	size := 1
	if n.Kind == yaml.MappingNode {
		size = 2
	}
	for entry := range slices.Chunk(n.Content, size) {
		if !m.deeper(depth) {
			break
		}
		sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, entry[0].Value), m.hash(entry[size-1], depth+1)})
	}
	return sum
}

func sortedUnion[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func compareCRDs(before, after map[string]definition) (changes []CRD) {
	for _, name := range sortedUnion(before, after) {
		old, had := before[name]
		now, has := after[name]
		switch {
		case !had:
			changes = append(changes, CRD{Change: Added, Name: name, Detail: now.scope + ", " + strings.Join(slices.Sorted(maps.Keys(now.versions)), ", ")})
		case !has:
			changes = append(changes, CRD{Change: Removed, Name: name})
		default:
			changes = append(changes, compareCRD(name, old, now)...)
		}
	}
	return changes
}

func compareCRD(name string, old, now definition) (changes []CRD) {
	for _, c := range [][3]string{{"scope", old.scope, now.scope}, {"storage version", old.storage, now.storage}, {"conversion", old.conversion, now.conversion}} {
		if c[1] != c[2] {
			changes = append(changes, CRD{Change: Changed, Name: name, Detail: fmt.Sprintf("%s %s, was %s", c[0], c[2], c[1])})
		}
	}
	for _, v := range sortedUnion(old.versions, now.versions) {
		add := func(change Change, path, detail string) {
			changes = append(changes, CRD{Change: change, Name: name, Version: v, Field: path, Detail: detail})
		}
		switch a, b := old.versions[v], now.versions[v]; {
		case a == nil:
			add(Added, "", "")
		case b == nil:
			add(Removed, "", "")
		case a.served && !b.served:
			add(Changed, "", "no longer served")
		default:
			if b.served && !a.served {
				add(Changed, "", "now served")
			}
			compareFields("", a.schema, b.schema, add)
		}
	}
	return changes
}

func compareFields(path string, old, now *field, add func(change Change, path, detail string)) {
	switch {
	case old == nil && now.isRequired:
		add(Added, path, "required")
	case old == nil:
		add(Added, path, "")
	case now == nil:
		add(Removed, path, "")
	case old.kind != now.kind:
		add(Changed, path, fmt.Sprintf("type %s, was %s", cmp.Or(now.kind, "any"), cmp.Or(old.kind, "any")))
	default:
		if now.isRequired != old.isRequired {
			add(Changed, path, map[bool]string{true: "now required", false: "now optional"}[now.isRequired])
		}
		if old.validation != now.validation {
			add(Changed, path, "its validation or default has changed")
		}
		for _, name := range sortedUnion(old.children, now.children) {
			below := path + "." + name
			if path == "" || name == items {
				below = path + name
			}
			compareFields(below, old.children[name], now.children[name], add)
		}
	}
}
