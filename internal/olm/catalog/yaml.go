package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// splitYAML gives each document that is not empty as JSON.
func splitYAML(r io.Reader) blobs {
	return func(yield func(blob, error) bool) {
		in := &limitedReader{in: r}
		decoder := yaml.NewDecoder(in)
		var full, stripped bytes.Buffer
		for {
			value, err := nextDocument(decoder, in)
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && value == nil {
				continue
			}
			full.Reset()
			stripped.Reset()
			if err == nil {
				err = encode(&full, value)
			}
			if err == nil {
				emptyData(value)
				err = encode(&stripped, value)
			}
			if !yield(blob{full.Bytes(), stripped.Bytes()}, err) || err != nil {
				return
			}
		}
	}
}

func emptyData(value any) {
	top, _ := value.(map[string]any)
	for _, property := range object(top).children("properties") {
		if holder := property.child("value"); holder.text("data") != "" {
			holder.set("data", "")
		}
	}
}

func nextDocument(decoder *yaml.Decoder, in *limitedReader) (any, error) {
	in.size, in.values = 0, 0
	var document yaml.Node
	err := decoder.Decode(&document)
	switch {
	case in.err != nil:
		return nil, in.err
	case errors.Is(err, io.EOF):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errSyntax, err)
	}
	return new(expansion).value(document.Content[0], 0)
}

// limitedReader stops the YAML parser before one document fills the memory. It keeps
// its error, which the parser would turn into text.
type limitedReader struct {
	in           io.Reader
	size, values int
	err          error
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	r.size += n
	for _, mark := range []string{"\n", ",", "- "} {
		r.values += bytes.Count(p[:n], []byte(mark))
	}
	switch {
	case r.size > maxBlobSize:
		r.err = errTooBig
	case r.values > maxValues:
		r.err = errTooDense
	case !errors.Is(err, io.EOF):
		r.err = err
	}
	if r.err != nil {
		return 0, r.err
	}
	return n, err
}

// expansion turns YAML into JSON's values, and counts what aliases make of it.
type expansion struct{ size, values int }

func (e *expansion) value(node *yaml.Node, depth int) (any, error) {
	e.size += len(node.Value)
	e.values++
	switch {
	case depth > maxDepth:
		return nil, errTooDeep
	case e.size > maxBlobSize:
		return nil, errTooBig
	case e.values > maxValues:
		return nil, errTooDense
	}
	switch node.Kind {
	case yaml.AliasNode:
		return e.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return e.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for n, item := range node.Content {
			var err error
			list[n], err = e.value(item, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return scalar(node)
}

func (e *expansion) mapping(node *yaml.Node, depth int) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	for n := 0; n < len(node.Content); n += 2 {
		key := node.Content[n]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("%w: line %d: a key must be text", errSyntax, key.Line)
		}
		e.size += len(key.Value)
		value, err := e.value(node.Content[n+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			merge(fields, value)
		} else {
			fields[key.Value] = value
		}
	}
	return fields, nil
}

func merge(into map[string]any, from any) {
	switch from := from.(type) {
	case []any:
		for _, item := range from {
			merge(into, item)
		}
	case map[string]any:
		for key, value := range from {
			if _, ok := into[key]; !ok {
				into[key] = value
			}
		}
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// scalar reads YAML 1.1, as opm does, but keeps a number's digits.
func scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	switch node.Tag {
	case "!!int", "!!float":
		if jsonNumber.MatchString(node.Value) {
			return json.Number(node.Value), nil
		}
	case "!!null", "!!bool", "!!binary":
	default:
		return node.Value, nil
	}
	var value any
	err := node.Decode(&value)
	if err == nil {
		_, err = json.Marshal(value) // JSON has no infinity
	}
	if err != nil {
		return nil, fmt.Errorf("%w: line %d: %w", errSyntax, node.Line, err)
	}
	return value, nil
}
