package splice

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"
)

// jsonLine marks a node whose Column is a byte offset.
const jsonLine = -1

// jsonReader builds nodes from text that json.Valid has accepted. The YAML
// parser is several times slower, and refuses some JSON, such as surrogate pairs.
type jsonReader struct {
	text   string
	raw    []byte // the same
	at     int
	open   []*yaml.Node // the children of the collections that are being read
	spare  []yaml.Node
	buffer []byte
}

// newJSONReader returns nil unless the text after its byte order mark is a JSON object or array.
func newJSONReader(text []byte, bomSize int) *jsonReader {
	first := bytes.TrimLeft(text[bomSize:], " \t\r\n")
	if len(first) == 0 || first[0] != '{' && first[0] != '[' || !json.Valid(first) {
		return nil
	}
	return &jsonReader{text: string(text), raw: text, at: bomSize}
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	if len(r.spare) == 0 {
		r.spare = make([]yaml.Node, min(128, 1+(len(r.text)-r.at)/16))
	}
	n := &r.spare[0]
	r.spare = r.spare[1:]
	if r.start(n); n.Kind == yaml.ScalarNode {
		return n, nil
	}
	first := len(r.open)
	for !r.end() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		r.open = append(r.open, child)
	}
	n.Content, r.open = append(n.Content, r.open[first:]...), r.open[:first]
	return n, nil
}

// holds says whether the next value is the planned one, without building its nodes.
func (r *jsonReader) holds(p *planner, want *yaml.Node) bool {
	var got yaml.Node
	if r.start(&got); !p.sameNode(want, &got) {
		return false
	}
	for _, child := range want.Content {
		if r.end() || !r.holds(p, child) {
			return false
		}
	}
	return got.Kind == yaml.ScalarNode || r.end()
}

// start reads a scalar, or the bracket that opens a collection.
func (r *jsonReader) start(n *yaml.Node) {
	r.skip()
	n.Line, n.Column = jsonLine, r.at
	switch r.text[r.at] {
	case '{':
		n.Kind, n.Style = yaml.MappingNode, yaml.FlowStyle
		r.at++
	case '[':
		n.Kind, n.Style = yaml.SequenceNode, yaml.FlowStyle
		r.at++
	case '"':
		r.quoted(n)
	default:
		r.literal(n)
	}
}

// end reads the bracket that closes a collection, if that is next.
func (r *jsonReader) end() bool {
	r.skip()
	isEnd := r.text[r.at] == '}' || r.text[r.at] == ']'
	if isEnd {
		r.at++
	}
	return isEnd
}

func (r *jsonReader) skip() {
	for c := r.text[r.at]; c <= ' ' || c == ',' || c == ':'; c = r.text[r.at] {
		r.at++
	}
}

func (r *jsonReader) quoted(n *yaml.Node) {
	n.Kind, n.Style, n.Tag = yaml.ScalarNode, yaml.DoubleQuotedStyle, "!!str"
	text, start, end, isEscaped := r.text, r.at, r.at+1, false
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			isEscaped = true
			end++
		}
	}
	r.at, n.Value = end+1, text[start+1:end]
	if isEscaped {
		r.buffer, _ = jsontext.AppendUnquote(r.buffer[:0], r.raw[start:r.at]) // the only error left is invalid Unicode, which it replaces as opm does
		n.Value = string(r.buffer)
	}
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
