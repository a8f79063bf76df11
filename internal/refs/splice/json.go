package splice

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonLine marks a node whose Column is a byte offset.
const jsonLine = -1

// jsonReader builds nodes from text that json.Valid has accepted. The YAML
// parser is several times slower, and refuses some JSON, such as surrogate pairs.
type jsonReader struct {
	text  string
	at    int
	spare []yaml.Node
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	r.skip()
	if len(r.spare) == 0 {
		r.spare = make([]yaml.Node, min(128, 1+(len(r.text)-r.at)/16))
	}
	n := &r.spare[0]
	r.spare = r.spare[1:]
	n.Line, n.Column = jsonLine, r.at
	switch r.text[r.at] {
	case '{':
		n.Kind, n.Style = yaml.MappingNode, yaml.FlowStyle
	case '[':
		n.Kind, n.Style = yaml.SequenceNode, yaml.FlowStyle
	case '"':
		return n, r.quoted(n)
	default:
		r.literal(n)
		return n, nil
	}
	r.at++
	for r.skip(); r.text[r.at] != '}' && r.text[r.at] != ']'; r.skip() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	r.at++
	return n, nil
}

func (r *jsonReader) skip() {
	for c := r.text[r.at]; c <= ' ' || c == ',' || c == ':'; c = r.text[r.at] {
		r.at++
	}
}

func (r *jsonReader) quoted(n *yaml.Node) error {
	n.Kind, n.Style, n.Tag = yaml.ScalarNode, yaml.DoubleQuotedStyle, "!!str"
	start := r.at
	escaped := false
	for r.at++; r.text[r.at] != '"'; r.at++ {
		if r.text[r.at] == '\\' {
			escaped = true
			r.at++
		}
	}
	r.at++
	if escaped {
		return json.Unmarshal([]byte(r.text[start:r.at]), &n.Value)
	}
	n.Value = r.text[start+1 : r.at-1]
	return nil
}

func (r *jsonReader) literal(n *yaml.Node) {
	length := strings.IndexAny(r.text[r.at:], ",]} \t\r\n")
	n.Kind, n.Value = yaml.ScalarNode, r.text[r.at:r.at+length]
	r.at += length
	switch {
	case n.Value == "null":
		n.Tag = "!!null"
	case n.Value == "true" || n.Value == "false":
		n.Tag = "!!bool"
	case strings.ContainsAny(n.Value, ".eE"):
		n.Tag = "!!float"
	default:
		n.Tag = "!!int"
	}
}
