package scan

import (
	"bytes"
	"context"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// CanSkip says that a file cannot hold a match or a finding, at a small part of
// the cost of parsing it. Most of a bundle's bytes are CRDs of that kind.
//
// It follows only plain block YAML, one key or item a line, or one flat collection, and returns false
// for anything else, for any value that Find might report, and once ctx is canceled.
func CanSkip(ctx context.Context, data []byte) bool {
	if bytes.Contains(data, []byte("ClusterServiceVersion")) || hasUnusualBytes(data) {
		return false
	}
	var f prefilter
	for line := range strings.Lines(unsafe.String(unsafe.SliceData(data), len(data))) { //nolint:gosec // no part outlives the call, and these are most of a bundle's bytes
		if ctx.Err() != nil || !f.canSkipLine(ctx, strings.TrimRight(line, " \r\n")) {
			return false
		}
	}
	return true
}

func hasUnusualBytes(data []byte) bool {
	return !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 ||
		bytes.Count(data, []byte("\r")) != bytes.Count(data, []byte("\r\n")) ||
		bytes.Contains(data, []byte("\u0085")) || bytes.Contains(data, []byte("\u2028")) || bytes.Contains(data, []byte("\u2029"))
}

// prefilter follows the keys above a line.
type prefilter struct {
	keys []openKey
	// Lines indented beyond margin continue a scalar.
	inScalar, inFreeText bool
	margin               int
}

type openKey struct {
	indent int
	name   string
}

func (f *prefilter) canSkipLine(ctx context.Context, line string) bool {
	rest := strings.TrimLeft(line, " ")
	indent := len(line) - len(rest)
	if rest == "" {
		return true
	}
	if f.inScalar && indent > f.margin {
		return f.inFreeText || f.canSkipValue(ctx, rest)
	}
	f.inScalar = false
	if rest[0] == '#' || line == "---" {
		return true
	}
	isItem := strings.HasPrefix(rest, "- ")
	for strings.HasPrefix(rest, "- ") {
		f.close(indent + 1)
		f.margin = indent
		rest = strings.TrimLeft(rest[1:], " ")
		indent = len(line) - len(rest)
	}
	key, value, isPair := cutKey(rest)
	if isPair {
		f.close(indent)
		f.keys = append(f.keys, openKey{indent, key})
		f.margin = indent
	} else if !isItem {
		return false
	}
	if value == "" || value == "{}" || value == "[]" {
		return true
	}
	if value[0] == '{' || value[0] == '[' {
		return f.canSkipFlow(ctx, value)
	}
	f.inScalar = true
	f.inFreeText = isPair && isFreeText(key)
	return strings.IndexByte("&*!#?\t", value[0]) < 0 && (f.inFreeText || f.canSkipValue(ctx, value))
}

// canSkipFlow follows a list or a mapping that is all on one line, and holds only plain words.
func (f *prefilter) canSkipFlow(ctx context.Context, text string) bool {
	isMapping, depth := text[0] == '{', len(f.keys)
	items, isClosed := strings.CutSuffix(text[1:], map[bool]string{true: "}", false: "]"}[isMapping])
	defer func() { f.keys = f.keys[:depth] }()
	for item := range strings.SplitSeq(items, ",") {
		key, value, isPair := cutKey(strings.Trim(item, " "))
		if isPair {
			f.keys = append(f.keys[:depth], openKey{name: key})
		}
		isPlain := value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r >= utf8.RuneSelf || r == ':' || !isWordByte(byte(r)) })
		if !isClosed || isPair != isMapping || !isPlain || !f.canSkipValue(ctx, value) {
			return false
		}
	}
	return true
}

// close forgets the keys that a line at indent is not below.
func (f *prefilter) close(indent int) {
	for len(f.keys) > 0 && f.keys[len(f.keys)-1].indent >= indent {
		f.keys = f.keys[:len(f.keys)-1]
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

func (f *prefilter) canSkipValue(ctx context.Context, value string) bool {
	if len(f.keys) == 0 || hasEscapes(value) {
		return false
	}
	if strings.ContainsAny(value, ":/") {
		for t := range tokens(value) {
			word := value[t.start:t.end]
			if _, shape, _ := classifyKeyed(word); shape != noImage || t.templated || isURL(word) || ctx.Err() != nil {
				return false
			}
		}
	}
	// What is left can only be a name of one word or a registry's host, which take a key to make them count.
	if mentionsImage(value) && (strings.ContainsAny(value, ":{") || strings.HasPrefix(strings.TrimLeft(value, `"'`), "-")) {
		return false // the key is within the value
	}
	if word := strings.Trim(value, `"'`); isDummyValue(word) || len(word) > 0 && word[0] < 'a' && !strings.ContainsAny(word, ".:0123456789") {
		return true
	}
	key := f.keys[len(f.keys)-1].name
	if key == "default" && len(f.keys) > 1 {
		key = f.keys[len(f.keys)-2].name
	}
	// The name that goes with "value" is on another line.
	return key != "value" && !mentionsImage(key) && !endsWith(key, "hub", "Hub", "HUB")
}

// hasEscapes spots the escapes that can encode a character of a reference, or join its halves across lines.
func hasEscapes(value string) bool {
	return strings.Contains(value, `\`) && (strings.HasSuffix(value, `\`) || containsAny(value, `\x`, `\u`, `\U`, `\/`))
}
