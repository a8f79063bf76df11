package imageset

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
)

// Aliases can expand a small file without limit.
const (
	maxVisits = 1_000_000
	maxMerges = 32
)

// reader walks YAML as oc-mirror's decoder takes it, and collects what the user must be told.
type reader struct {
	file     string
	visits   int
	notes    []Note
	problems []error
}

// node is a value with its place in the file. Its Node is nil if the key is absent or has no value.
type node struct {
	*yaml.Node
	path string
	line int
}

func (r *reader) note(kind NoteKind, at node, format string, args ...any) {
	r.notes = append(r.notes, Note{kind, at.path, at.line, fmt.Sprintf(format, args...)})
}

func (r *reader) fail(at node, format string, args ...any) {
	if r.visits <= maxVisits {
		r.problems = append(r.problems, fmt.Errorf("%s line %d: %s: %s", r.file, at.line, at.path, fmt.Sprintf(format, args...)))
	}
}

func (r *reader) at(value *yaml.Node, path string, line int) node {
	if r.visits == maxVisits {
		r.fail(node{nil, path, line}, "YAML aliases expand to too many values; write the values without aliases")
	}
	r.visits++
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if r.visits > maxVisits || value.ShortTag() == "!!null" {
		value = nil
	}
	return node{value, path, line}
}

// mapping has a map's values by their keys in lower case.
type mapping struct {
	*reader
	node
	values map[string]node
	order  []string
	known  []string // the keys that were asked for
}

func (r *reader) mapping(n node) *mapping {
	m := &mapping{reader: r, node: n, values: map[string]node{}}
	m.add(n, 0)
	return m
}

// add lets a map's own keys win over merged ones, and of its own the last.
func (m *mapping) add(n node, depth int) {
	if n.Node == nil {
		return
	}
	if n.Kind != yaml.MappingNode || depth > maxMerges {
		m.fail(n, "expected a map of keys and values; check its indentation")
		return
	}
	var merged []node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := strings.ToLower(pair[0].Value), m.at(pair[1], strings.TrimPrefix(m.path+"."+pair[0].Value, "."), pair[0].Line)
		earlier, isRepeated := m.values[key]
		switch {
		case pair[0].ShortTag() == "!!merge":
			merged = append(merged, m.list(value)...)
		case !isRepeated:
			m.values[key], m.order = value, append(m.order, key)
		case depth == 0:
			m.values[key] = value
			m.note(Warning, value, "the key is also on line %d; this one wins, as in oc-mirror, so nothing of that one is carried over", earlier.line)
		}
	}
	for _, one := range merged {
		m.add(one, depth+1)
	}
}

func (m *mapping) get(key string) node {
	m.known = append(m.known, key)
	if value, ok := m.values[strings.ToLower(key)]; ok {
		return value
	}
	return node{nil, strings.TrimPrefix(m.path+"."+key, "."), m.line}
}

// text keeps 4.10 as it is written.
func (m *mapping) text(key string) string {
	n := m.get(key)
	if n.Node == nil {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		m.fail(n, "expected one value; if it is a template's placeholder, fill that in first")
	}
	return strings.TrimSpace(n.Value)
}

func (m *mapping) flag(key string) (value bool) {
	if text := m.text(key); text != "" && (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(&value) != nil {
		m.fail(m.get(key), "expected true or false")
	}
	return value
}

// list takes a single item for a list of one, and leaves out empty items.
func (r *reader) list(n node) (items []node) {
	switch {
	case n.Node == nil:
		return nil
	case n.Kind != yaml.SequenceNode:
		return []node{n}
	}
	for i, value := range n.Content {
		if item := r.at(value, fmt.Sprintf("%s[%d]", n.path, i), value.Line); item.Node != nil {
			items = append(items, item)
		}
	}
	return items
}

// each visits a list's maps. A value alone is short for {short: value}.
func (m *mapping) each(key, short string, visit func(item *mapping)) {
	for _, n := range m.list(m.get(key)) {
		if n.Kind == yaml.ScalarNode {
			n.Node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: short, Line: n.line}, n.Node}}
		}
		if len(n.Content) > 0 {
			item := m.mapping(n)
			visit(item)
			item.finish()
		}
	}
}

// leaveOut names a key that has no counterpart, unless it is empty or false.
func (m *mapping) leaveOut(key, instead string) {
	if n := m.get(key); n.Node != nil && (len(n.Content) > 0 || n.Value != "" && n.Value != "false") {
		m.note(LeftOut, n, "%s", instead)
	}
}

// finish names the keys that nothing has asked for.
func (m *mapping) finish() {
	for _, key := range m.order {
		if !slices.ContainsFunc(m.known, func(known string) bool { return strings.EqualFold(known, key) }) {
			m.note(LeftOut, m.values[key], "oc-mirror has no such key here; did you mean %s? Check its indentation too", fault.Nearest(key, m.known))
		}
	}
}
