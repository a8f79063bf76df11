package scan

import (
	"iter"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

// maxReference is longer than any valid reference: a name, a tag and a digest.
const maxReference = 512

// token is a word of a value that may be a reference or a URL.
type token struct {
	start, end int
	key        string // the word that it is assigned to, as in key=word, "key": "word" or --key word
	templated  bool   // a variable or a wildcard adjoins it
}

func isWordByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '-' && c <= ':' || c == '_' || c == '@' || c == '+' || c >= 0x80
}

// tokens yields the words that hold a colon or a slash, outside comment lines.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		previous, previousEnd := "", 0
		lineStart, multiline := true, strings.Contains(text, "\n")
		for at := 0; at < len(text); {
			c := text[at]
			switch {
			case c == '#' && lineStart && multiline:
				line, _, _ := strings.Cut(text[at:], "\n")
				at += len(line)
				continue
			case c == '\\' && at+1 < len(text) && strings.IndexByte("nrt", text[at+1]) >= 0:
				at += 2
				continue
			case !isWordByte(c):
				lineStart = c == '\n' || lineStart && (c == ' ' || c == '\t')
				at++
				continue
			}
			start := at
			at = wordEnd(text, at)
			lineStart = false
			word := strings.TrimRight(text[start:at], ".:")
			if strings.ContainsAny(word, ":/") {
				t := token{start: start, end: start + len(word), key: assignedTo(previous, text[previousEnd:start])}
				t.templated = isTemplated(text[:start], word, text[at:])
				if !yield(t) {
					return
				}
			}
			if word != "" {
				previous, previousEnd = word, start+len(word)
			}
			if strings.HasPrefix(text[at:], ":-") {
				at += 2
			}
		}
	}
}

func isTemplated(before, word, after string) bool {
	if endsWith(before, "$", "}", "*", "%") || endsWith(before, ")", ">") && strings.IndexByte("/:.-", word[0]) >= 0 {
		return true
	}
	return after != "" && strings.IndexByte("${<*%", after[0]) >= 0 && !strings.HasPrefix(after, "</") && !strings.HasPrefix(after, "<br")
}

func wordEnd(text string, at int) int {
	if isURL(text[at:]) {
		if length := strings.IndexAny(text[at:], " \t\r\n\"'`<>\\|,;()[]{}$"); length >= 0 {
			return at + length
		}
		return len(text)
	}
	// ":-" ends the variable's name in ${IMAGE:-default}.
	for at++; at < len(text) && isWordByte(text[at]) && !strings.HasPrefix(text[at:], ":-"); {
		at++
	}
	return at
}

func assignedTo(previous, gap string) string {
	switch strings.Trim(gap, " \t\"'\\") {
	case "=", ":", ":-":
		return previous
	case "":
		if previous == "FROM" {
			return "image"
		} else if strings.HasPrefix(previous, "-") {
			return previous
		}
	}
	return ""
}

// text searches a value that is not a YAML or JSON document.
func (s *scanner) text(value Span, at scope) {
	text := value.text()
	hasSpaces := strings.Contains(text, " ")
	for t := range tokens(text) {
		if s.stopped() {
			return
		}
		span := value.part(t.start, t.end)
		where := at
		if t.key != "" {
			where = at.below(t.key)
		}
		alone := t.key != "" || t.end-t.start == len(text)
		switch {
		case isURL(span.text()):
			s.url(span, where, t.templated)
		case t.templated:
			if namesImage(where.key, where.parent) && strings.Contains(span.text(), "/") {
				s.report(model.NotRewritten, text, "part of the image name is a variable or placeholder, so it was not rewritten", listImages)
				return
			}
		default:
			s.word(span, where, alone, hasSpaces && !alone)
		}
	}
}

const listImages = "if the operator uses it, list the full reference under the package's images, and set the field with env, args or defaults"

// word classifies one token. It is alone if it is the entire value, or assigned to a key.
func (s *scanner) word(span Span, at scope, alone, inProse bool) {
	image, shape, start := classifyKeyed(span.text())
	if shape == noImage {
		return
	}
	span = span.part(start, len(span.text()))
	match := Match{Form: Full, Image: image, InProse: inProse, Span: withoutScheme(span)}
	hinted := shape != qualified && namesImage(at.key, at.parent)
	switch shape {
	case untagged:
		match.Form = Name
		if alone && IsRegistry(span.text()) && !isInformational(at.key) {
			s.report(model.NotRewritten, span.text(), "it looks like an image name but has no tag, so it was not mirrored", listImages)
			s.addIncomplete(image, span.text())
		}
	case withPath:
		if hinted || alone && !namesNonImage(normalizeKey(at.key)) || isVersion(image.Tag) {
			match.Kind = model.Found
		}
	case oneWord:
		nearImages := containsAny(normalizeKey(at.parent)+" "+normalizeKey(at.grandparent), "image") && !isPort(image.Tag)
		if hinted || alone && (isVersion(image.Tag) || nearImages) && mayHoldImage(normalizeKey(at.key)) {
			match.Kind = model.Found
		}
	default:
		match.Kind = model.Found
	}
	s.add(match)
}

func isPort(tag string) bool { return len(tag) > 2 && strings.Trim(tag, "0123456789") == "" }

// isInformational names the keys that describe an operator, and pull nothing.
func isInformational(key string) bool { return key == "containerImage" || key == "example" }

// mayHoldImage rules out the keys under which python:3.12 is a runtime or a model, though an image has that name too.
func mayHoldImage(key string) bool {
	return !namesNonImage(key) && !containsAny(key, "version", "runtime", "model", "tag", "label", "dependenc", "package", "plugin")
}
