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
		return o.inProse || o.quietValue(rest)
	}
	o.inScalar = false
	if rest[0] == '#' || line == "---" {
		return true
	}
	isItem := strings.HasPrefix(rest, "- ")
	for strings.HasPrefix(rest, "- ") {
		o.close(indent + 1)
		o.margin = indent
		rest = strings.TrimLeft(rest[1:], " ")
		indent = len(line) - len(rest)
	}
	key, value, isPair := cutKey(rest)
	if isPair {
		o.close(indent)
		o.keys = append(o.keys, openKey{indent, key})
		o.margin = indent
	} else if !isItem {
		return false
	}
	if value == "" || value == "{}" || value == "[]" {
		return true
	}
	o.inScalar = true
	o.inProse = isPair && isProse(key)
	return strings.IndexByte("{[&*!#?\t", value[0]) < 0 && (o.inProse || o.quietValue(value))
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

func (o *outline) quietValue(value string) bool {
	if len(o.keys) == 0 || hidesText(value) {
		return false
	}
	if strings.ContainsAny(value, ":/") {
		for t := range tokens(value) {
			word := value[t.start:t.end]
			if _, shape, _ := classifyKeyed(word); shape != noImage || t.templated || isURL(word) {
				return false
			}
		}
	}
	// What is left can only be a name of one word or a registry's host, which take a key to make them count.
	if mentions(value) && (strings.ContainsAny(value, ":{") || strings.HasPrefix(strings.TrimLeft(value, `"'`), "-")) {
		return false // the key is within the value
	}
	if word := strings.Trim(value, `"'`); isFiller(word) || len(word) > 0 && word[0] < 'a' && !strings.ContainsAny(word, ".:0123456789") {
		return true
	}
	key := o.keys[len(o.keys)-1].name
	if key == "default" && len(o.keys) > 1 {
		key = o.keys[len(o.keys)-2].name
	}
	// The name that goes with "value" stands on another line.
	return key != "value" && !mentions(key) && !endsWith(key, "hub", "Hub", "HUB")
}

// hidesText spots the escapes that can spell a character of a reference, or join its halves across lines.
func hidesText(value string) bool {
	return strings.Contains(value, `\`) && (strings.HasSuffix(value, `\`) || containsAny(value, `\x`, `\u`, `\U`, `\/`))
}
