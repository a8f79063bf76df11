package splice

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// minLiteral is the size from which a literal block scalar is worth keeping from the parser.
const minLiteral = 256

// literal is a long block scalar, such as a description or alm-examples. Those are much of a manifest, and the parser
// spends twenty times as long on them as copying does. So it is given only their first and last lines, with empty ones between.
type literal struct {
	short string // how its value starts, with those lines empty
	full  string // what goes in that place
}

// literals are those of one text, by the line of their "|".
type literals map[int]literal

// emptyLiterals guesses where they are, and keeps every other line in its place. restore confirms the guesses.
func emptyLiterals(text []byte) ([]byte, literals) {
	if slices.ContainsFunc([]string{"\r", "\u0085", "\u2028", "\u2029"}, func(other string) bool { return bytes.Contains(text, []byte(other)) }) {
		return text, nil // the parser would count other lines
	}
	found := literals{}
	var out []byte
	copied, line := 0, 1
	for at := 0; ; {
		bar := bytes.IndexByte(text[at:], '|')
		if bar < 0 {
			break
		}
		at += bar + 1
		body, isHeader := bytes.CutPrefix(bytes.TrimPrefix(text[at:], []byte("-")), []byte("\n"))
		if !isHeader {
			continue
		}
		indent, first, last, end := measureLiteral(body)
		start := len(text) - len(body)
		if at = start + end; last-first < minLiteral || !isPrintable(body[first:last]) {
			continue
		}
		line += bytes.Count(text[copied:start], []byte("\n"))
		breaks := strings.Repeat("\n", bytes.Count(body[first:last], []byte("\n")))
		found[line-1] = literal{string(body[indent:first]) + breaks + string(body[last+indent:end]), dedent(body[:end], indent)}
		out = append(append(out, text[copied:start+first]...), breaks...)
		copied, line = start+last, line+1+len(breaks)
	}
	if len(found) == 0 {
		return text, nil
	}
	return append(out, text[copied:]...), found
}

// measureLiteral returns the first line's indentation and where the second starts, and where the last line with text starts and ends.
func measureLiteral(body []byte) (indent, first, last, end int) {
	at := 0
	for line := range bytes.Lines(body) {
		spaces := len(line) - len(bytes.TrimLeft(line, " "))
		isBlank := spaces == len(line) || line[spaces] == '\n'
		if at == 0 {
			indent, first = spaces, len(line)
		}
		if indent == 0 || at == 0 && isBlank || spaces < indent && !isBlank {
			break
		}
		if !isBlank {
			last, end = at, at+len(bytes.TrimSuffix(line, []byte("\n")))
		}
		at += len(line)
	}
	return indent, first, last, end
}

func dedent(body []byte, indent int) string {
	var out strings.Builder
	out.Grow(len(body))
	for line := range bytes.Lines(body) {
		out.Write(line[min(indent, len(line)-1):]) // a shorter line is blank
	}
	return out.String()
}

// isPrintable says that the parser would take the text as it is.
func isPrintable(text []byte) bool {
	for at := 0; at < len(text); at++ {
		if c := text[at]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError || needsEscape(r) {
			return false
		}
		at += size - 1
	}
	return true
}

// restore gives the scalars below n their values, and deletes each literal that the parser has seen as it was guessed.
func (l literals) restore(n *yaml.Node) {
	if n.Style&yaml.LiteralStyle != 0 {
		known, isKnown := l[n.Line]
		if rest, isIt := strings.CutPrefix(n.Value, known.short); isKnown && isIt {
			n.Value = known.full + rest
			delete(l, n.Line)
		}
	}
	for _, child := range n.Content {
		l.restore(child)
	}
}
