package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
)

const maxSize = 4 * humanize.MiByte

var pastedSpaces = regexp.MustCompile(`(?m)(^|[:,-])[ \x{a0}]+|[ \x{a0}]+(#|\r?$)`)

// Read reads a config file over the defaults. The caller may set more, and must then call Validate.
func Read(path string) (*Config, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usagef("there is no config at %s; write one with recatalog init, or name one with --config", path)
	} else if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	if len(data) > maxSize {
		return nil, fault.Usagef("%s is beyond the limit of %s for a config; check --config", path, humanize.IBytes(maxSize))
	}
	return Parse(path, data)
}

// Parse is Read for a file's bytes.
func Parse(path string, data []byte) (*Config, error) {
	c := Defaults()
	c.Dir = filepath.Dir(path)
	c.origin = origin{file: path, lines: map[string]int{}}
	// Text pasted from a web page has no-break spaces where YAML needs plain ones.
	data = pastedSpaces.ReplaceAllFunc(data, func(run []byte) []byte { return bytes.ReplaceAll(run, []byte("\u00a0"), []byte(" ")) })
	root, err := onlyDocument(data)
	if err != nil {
		return nil, fault.Usagef("%s: %s", path, syntaxError(data, err))
	}
	if root == nil {
		return c, nil
	}
	shape := shaper{origin: c.origin}
	shape.check(root, reflect.TypeFor[Config](), "", 0)
	if len(shape.problems) > 0 {
		return nil, &fault.Usage{Err: errors.Join(shape.problems...)}
	}
	if err := root.Decode(c); err != nil {
		return nil, fault.Usagef("%s: %s", path, syntaxError(data, err))
	}
	return c, nil
}

func onlyDocument(data []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		if next := document.Content[0]; !isNull(next) {
			if root != nil {
				return nil, fmt.Errorf("line %d: a second document starts; remove the --- before it", next.Line)
			}
			root = next
		}
	}
}

func syntaxError(data []byte, err error) string {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(text, "UTF-8"):
		return text + "; save the file as UTF-8"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		return text + "; remove the ``` lines around the config"
	case bytes.Contains(data, []byte("\n\t")):
		return text + "; indent with spaces, not tabs"
	case bytes.Contains(data, []byte(": >=")) || bytes.Contains(data, []byte(": *")) || bytes.Contains(data, []byte("- *")):
		return text + `; put quotes around a value that starts with > or *, as in ">=1.0.0"`
	}
	return text
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// origin says where each setting stands, by its dotted path.
type origin struct {
	file  string
	lines map[string]int
}

func (o origin) errorf(path, format string, args ...any) error {
	place := o.file
	if line := o.lines[path]; line > 0 {
		place = fmt.Sprintf("%s line %d", place, line)
	}
	prefix := strings.Join(slices.DeleteFunc([]string{place, path}, func(s string) bool { return s == "" }), ": ")
	return fmt.Errorf("%s: %w", prefix, fmt.Errorf(format, args...))
}

// shaper checks a document against the config's types, so that every mistake is named at once, with its line.
type shaper struct {
	origin
	problems []error
	visits   int
}

// Aliases can make a small file endless.
const (
	maxVisits  = 1_000_000
	maxNesting = 32
)

func (s *shaper) fail(path, format string, args ...any) {
	s.problems = append(s.problems, s.errorf(path, format, args...))
}

func (s *shaper) check(node *yaml.Node, t reflect.Type, path string, depth int) {
	s.visits++
	if s.visits > maxVisits || depth > maxNesting {
		if len(s.problems) == 0 {
			s.fail(path, "aliases expand beyond the limit; write the values out")
		}
		return
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if _, known := s.lines[path]; !known {
		s.lines[path] = node.Line
	}
	if isNull(node) {
		return
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		s.mapping(node, t, path, depth)
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode { // one item stands for a list of one
			item := *node
			*node = yaml.Node{Kind: yaml.SequenceNode, Line: item.Line, Content: []*yaml.Node{&item}}
		}
		for n, item := range node.Content {
			s.check(item, t.Elem(), fmt.Sprintf("%s[%d]", path, n), depth+1)
		}
	default:
		s.scalar(node, t, path)
	}
}

func (s *shaper) scalar(node *yaml.Node, t reflect.Type, path string) {
	wanted := map[reflect.Kind]string{reflect.String: "one value; put it in quotes", reflect.Bool: "true or false", reflect.Int: "a whole number"}[t.Kind()]
	if t.Kind() != reflect.String && node.Kind == yaml.ScalarNode {
		node.Tag, node.Style = "", 0 // templates quote everything
		node.Value = strings.TrimSpace(node.Value)
	}
	if node.Kind != yaml.ScalarNode || node.ShortTag() == "!!float" && t.Kind() == reflect.Int || node.Decode(reflect.New(t).Interface()) != nil {
		s.fail(path, "expected %s", wanted)
	}
}

func (s *shaper) mapping(node *yaml.Node, t reflect.Type, path string, depth int) {
	if t == reflect.TypeFor[Package]() && node.Kind == yaml.ScalarNode { // a bare name stands for its entry
		name := *node
		*node = yaml.Node{Kind: yaml.MappingNode, Line: name.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "name", Line: name.Line}, &name}}
	}
	fields := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	if node.Kind != yaml.MappingNode {
		s.fail(path, "expected keys and values%s", such(names))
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
				s.check(one, t, path, depth+1)
			}
			continue
		}
		at := strings.TrimPrefix(path+"."+key.Value, ".")
		s.lines[at] = key.Line
		field, known := fields[key.Value]
		switch {
		case seen[key.Value] > 0:
			s.fail(at, "the key stands on line %d too; keep one", seen[key.Value])
		case t.Kind() == reflect.Map:
			s.check(value, t.Elem(), at, depth+1)
		case !known:
			s.fail(at, "unknown key; did you mean %s?", nearestKey(key.Value, names))
		default:
			s.check(value, field.Type, at, depth+1)
		}
		seen[key.Value] = key.Line
	}
}

func such(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return ", such as " + names[0]
}

// nearestKey also finds a key that is spelt right and indented wrong.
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
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	return fields
}
