package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
)

// typeChecker checks a document against the config's types, so that every mistake is reported at once, with its line.
type typeChecker struct {
	origin
	problems []error
	visits   int
}

// Aliases can expand a small file without limit.
const (
	maxVisits  = 1_000_000
	maxNesting = 32
)

func (tc *typeChecker) fail(path, format string, args ...any) {
	tc.problems = append(tc.problems, tc.errorf(path, format, args...))
}

func (tc *typeChecker) check(node *yaml.Node, t reflect.Type, path string, depth int) {
	tc.visits++
	if tc.visits > maxVisits || depth > maxNesting {
		if len(tc.problems) == 0 {
			tc.fail(path, "YAML aliases expand to too many values; write the values without aliases")
		}
		return
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if _, known := tc.lines[path]; !known {
		tc.lines[path] = node.Line
	}
	if isNull(node) || t == reflect.TypeFor[Channel]() && node.Kind == yaml.ScalarNode {
		return
	}
	t = checkedAs(t)
	if own, ok := reflect.TypeAssert[json.Unmarshaler](reflect.New(t)); ok { // a quantity or a time
		tc.custom(node, own, path)
		return
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		tc.mapping(node, t, path, depth)
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode { // a single item is short for a list of one
			item := *node
			*node = yaml.Node{Kind: yaml.SequenceNode, Line: item.Line, Content: []*yaml.Node{&item}}
		}
		for n, item := range node.Content {
			tc.check(item, t.Elem(), fmt.Sprintf("%s[%d]", path, n), depth+1)
		}
	default:
		tc.scalar(node, t, path)
	}
}

func (tc *typeChecker) scalar(node *yaml.Node, t reflect.Type, path string) {
	wanted := cmp.Or(map[reflect.Kind]string{reflect.String: "a string; put it in quotes", reflect.Bool: "true or false"}[t.Kind()], "an integer")
	if t.Kind() == reflect.String {
		keepAsText(node)
	}
	if t.Kind() != reflect.String && node.Kind == yaml.ScalarNode {
		node.Tag, node.Style = "", 0 // templates quote everything
		node.Value = strings.TrimSpace(node.Value)
	}
	if node.Kind != yaml.ScalarNode || node.ShortTag() == "!!float" && t.Kind() != reflect.String || node.Decode(reflect.New(t).Interface()) != nil {
		tc.fail(path, "expected %s", wanted)
	} else if t.Kind() == reflect.Bool { // yes and on are true only where a bool is expected
		var value bool
		_ = node.Decode(&value)
		node.Value = strconv.FormatBool(value)
	}
}

// keepAsText keeps 1.10 and true as they are written, where a value passes through JSON.
func keepAsText(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 {
		node.Tag = "!!str"
	}
}

func (tc *typeChecker) custom(node *yaml.Node, own json.Unmarshaler, path string) {
	keepAsText(node)
	text, _ := json.Marshal(node.Value) // a string always encodes
	if err := own.UnmarshalJSON(text); err != nil {
		tc.fail(path, "%q is not a valid %s; see its field in the Kubernetes API reference", node.Value, reflect.TypeOf(own).Elem().Name())
	}
}

func (tc *typeChecker) mapping(node *yaml.Node, t reflect.Type, path string, depth int) {
	if t == reflect.TypeFor[Package]() && node.Kind == yaml.ScalarNode { // a name alone is short for {name: ...}
		name := *node
		*node = yaml.Node{Kind: yaml.MappingNode, Line: name.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "name", Line: name.Line}, &name}}
	}
	fields := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	if node.Kind != yaml.MappingNode {
		tc.fail(path, "expected a map of keys and values%s", exampleKey(names))
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			merged := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				merged = value.Content
			}
			for _, one := range merged {
				tc.check(one, t, path, depth+1)
			}
			continue
		}
		keepAsText(key)
		at := strings.TrimPrefix(path+"."+key.Value, ".")
		tc.lines[at] = key.Line
		field, known := fields[key.Value]
		switch {
		case seen[key.Value] > 0:
			tc.fail(at, "duplicate key, also on line %d; remove one", seen[key.Value])
		case t.Kind() == reflect.Map:
			tc.check(value, t.Elem(), at, depth+1)
		case !known:
			tc.fail(at, "unknown key; did you mean %s?", nearestKey(key.Value, names))
		default:
			tc.check(value, field.Type, at, depth+1)
		}
		seen[key.Value] = key.Line
	}
}

func exampleKey(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return ", such as " + names[0]
}

// nearestKey also finds a key that is spelled correctly but indented wrongly.
func nearestKey(key string, here []string) string {
	near := fault.Nearest(key, here)
	sections := fieldsOf(reflect.TypeFor[Config]())
	if _, ok := sections[key]; ok {
		return fmt.Sprintf("%q, or %q at the top level", near, key)
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if _, ok := fieldsOf(sections[name].Type)[key]; ok {
			return fmt.Sprintf("%q, or %q under %s", near, key, name)
		}
	}
	return fmt.Sprintf("%q", near)
}

// fieldsOf maps a struct's keys to its fields; other types have none.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for _, field := range reflect.VisibleFields(t) {
		// OLM's types have only JSON tags. They embed some structs under a key, whose fields are then not theirs.
		key, _, _ := strings.Cut(cmp.Or(field.Tag.Get("yaml"), field.Tag.Get("json")), ",")
		isNested := len(field.Index) > 1 && !strings.HasPrefix(cmp.Or(t.Field(field.Index[0]).Tag.Get("json"), ","), ",")
		if key != "" && key != "-" && !isNested {
			fields[key] = field
		}
	}
	return fields
}
