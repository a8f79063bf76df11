package scan

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Quiet says that a file cannot hold a site or a finding, at a small part of
// the cost of parsing it. Most of a bundle's bytes are CRDs of that kind.
//
// It follows only plain block YAML, one key or item a line, and says false of
// anything else and of any value that Find might take an interest in.
func Quiet(data []byte) bool {
	if bytes.Contains(data, []byte("ClusterServiceVersion")) || hasOddBreaks(data) {
		return false
	}
	var o outline
	for line := range strings.Lines(string(data)) {
		if !o.quiet(strings.TrimRight(line, " \r\n")) {
			return false
		}
	}
	return true
}

func hasOddBreaks(data []byte) bool {
	return !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 ||
		bytes.Count(data, []byte("\r")) != bytes.Count(data, []byte("\r\n")) ||
		bytes.Contains(data, []byte("\u0085")) || bytes.Contains(data, []byte("\u2028")) || bytes.Contains(data, []byte("\u2029"))
}

// outline follows the keys above a line.
type outline struct {
	keys []openKey
	// Lines indented beyond margin continue a scalar.
	inScalar, inProse bool
	margin            int
}

type openKey struct {
	indent int
	name   string
}

func (o *outline) quiet(line string) bool {
	rest := strings.TrimLeft(line, " ")
	indent := len(line) - len(rest)
	if rest == "" {
		return true
	}
	if o.inScalar && indent > o.margin {
		return o.inProse || o.quietValue(rest, true)
	}
	o.inScalar = false
	if rest[0] == '#' || line == "---" {
		return true
	}
	for strings.HasPrefix(rest, "- ") {
		o.close(indent + 1)
		o.margin, rest = indent, strings.TrimLeft(rest[1:], " ")
		indent = len(line) - len(rest)
	}
	key, value, isPair := cutKey(rest)
	if isPair {
		o.close(indent)
		o.keys, o.margin = append(o.keys, openKey{indent, key}), indent
	} else if indent == 0 || line[strings.IndexFunc(line, func(r rune) bool { return r != ' ' })] != '-' {
		return false
	}
	if value == "" || value == "{}" || value == "[]" {
		return true
	}
	o.inScalar, o.inProse = true, isPair && isProse(key)
	return strings.IndexByte("{[&*!#?\t", value[0]) < 0 && (o.inProse || o.quietValue(value, false))
}

// close forgets the keys that a line at indent is not below.
func (o *outline) close(indent int) {
	for len(o.keys) > 0 && o.keys[len(o.keys)-1].indent >= indent {
		o.keys = o.keys[:len(o.keys)-1]
	}
}

func cutKey(line string) (key, value string, ok bool) {
	for at := range len(line) {
		if c := line[at]; c == ':' && (at+1 == len(line) || line[at+1] == ' ') {
			return line[:at], strings.TrimLeft(line[at+1:], " "), true
		} else if !isWordByte(c) && c != '$' {
			break
		}
	}
	return "", line, false
}

func (o *outline) quietValue(value string, continued bool) bool {
	if len(o.keys) == 0 {
		return false
	}
	key := o.keys[len(o.keys)-1].name
	if strings.Contains(value, `\`) && key != "rule" || key == "value" {
		return false // an escape can spell anything, and a variable's name stands on another line
	}
	if strings.ContainsAny(value, ":/") {
		// A colon with a space may belong to a document within the value.
		if mentions(value) && strings.Contains(value, ":") {
			return false
		}
		for t := range tokens(value) {
			if _, shape := classify(value[t.start:t.end]); shape != noImage || t.templated || strings.Contains(value[t.start:t.end], ":") {
				return false
			}
		}
	}
	if value[0] == '-' || strings.HasPrefix(value[1:], "-") && !continued && value[0] != '|' && value[0] != '>' {
		return !mentions(value) // a flag
	}
	switch key {
	case "type", "format", "required", "enum", "rule", "message":
		return true
	case "default":
		return len(o.keys) < 2 || !mentions(o.keys[len(o.keys)-2].name)
	}
	return !mentions(key)
}
