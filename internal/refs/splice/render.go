package splice

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// A mirror's host may start with a digit, and no number or date holds a slash.
	plainText = regexp.MustCompile(`^((--)?[A-Za-z]|\d[\w.:-]*/)([\w./:@=+~-]*[\w/])?$`)
	// Kubernetes reads YAML 1.1, where these words are not strings.
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

func isPlain(s string) bool { return plainText.MatchString(s) && !keyword.MatchString(s) }

func needsEscape(r rune) bool {
	return r < ' ' || r >= 0x7f && r <= 0x9f || isBreak(r) || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// quote writes a string that JSON and YAML read alike.
func quote(s string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case needsEscape(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String() + `"`
}

// entrySize is the number of nodes that make one entry of a collection.
func entrySize(n *yaml.Node) int {
	if n.Kind == yaml.MappingNode {
		return 2
	}
	return 1
}

// flow writes a new node on one line.
func (f *File) flow(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		if n.Tag != "!!str" || !f.isJSON && isPlain(n.Value) {
			return n.Value
		}
		return quote(n.Value)
	}
	var entries []string
	for entry := range slices.Chunk(n.Content, entrySize(n)) {
		entries = append(entries, f.flowEntry(entry))
	}
	if n.Kind == yaml.MappingNode {
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

func (f *File) flowEntry(entry []*yaml.Node) string {
	if len(entry) == 2 {
		return f.flow(entry[0]) + ": " + f.flow(entry[1])
	}
	return f.flow(entry[0])
}

// block writes a new collection's entries, each after margin but the first if that follows a dash.
func (f *File) block(out *strings.Builder, n *yaml.Node, margin string, afterDash bool) {
	for entry := range slices.Chunk(n.Content, entrySize(n)) {
		if !afterDash {
			out.WriteString(margin)
		}
		afterDash = false
		value := entry[len(entry)-1]
		lead := "-"
		if len(entry) == 2 {
			lead = f.flow(entry[0]) + ":"
		}
		out.WriteString(lead)
		switch {
		case len(value.Content) == 0:
			out.WriteString(" " + f.flow(value))
		case len(entry) == 1:
			out.WriteString(" ")
			f.block(out, value, margin+"  ", true)
		case value.Kind == yaml.SequenceNode:
			f.block(out, value, margin, false)
		default:
			f.block(out, value, margin+"  ", false)
		}
	}
}
