package splice

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	blockScalar  = yaml.LiteralStyle | yaml.FoldedStyle
	quotedScalar = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
)

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isBreak(r) }

// lineEnd is the offset of the line break at or after at.
func (f *File) lineEnd(at int) int {
	for ; at < len(f.text); at++ {
		if c := f.text[at]; c < ' ' || c >= utf8.RuneSelf {
			if r, _ := utf8.DecodeRune(f.text[at:]); isBreak(r) {
				break
			}
		}
	}
	return at
}

// nextLine is the offset after the line break at or after at.
func (f *File) nextLine(at int) int {
	at = f.lineEnd(at)
	if bytes.HasPrefix(f.text[at:], []byte("\r\n")) {
		return at + 2
	}
	_, size := utf8.DecodeRune(f.text[at:])
	return at + size
}

// lineBreak is the break that new lines end in.
func (f *File) lineBreak() string {
	if bytes.HasPrefix(f.text[f.lineEnd(0):], []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// skipBlank skips white space and comments.
func (f *File) skipBlank(at int) int {
	for at < len(f.text) {
		switch r, size := utf8.DecodeRune(f.text[at:]); {
		case r == '#':
			at = f.lineEnd(at)
		case isSpace(r):
			at += size
		default:
			return at
		}
	}
	return at
}

func isEmpty(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&(blockScalar|quotedScalar) == 0
}

// start is where a node's own text starts, after its anchor and tag.
func (f *File) start(n *yaml.Node) int {
	at := f.offset(n)
	for _, has := range []bool{n.Anchor != "", n.Style&yaml.TaggedStyle != 0} {
		if !has {
			continue
		}
		at = f.skipBlank(at)
		if at < len(f.text) && f.text[at] == '&' {
			at += 1 + len(n.Anchor)
		} else if length := bytes.IndexFunc(f.text[at:], isSpace); length >= 0 {
			at += length
		}
	}
	if isEmpty(n) {
		return min(at, len(f.text))
	}
	at = f.skipBlank(at)
	// The parser does not report the non-specific tag "!", so that or the anchor after it may be left.
	if n.Kind == yaml.ScalarNode && at < len(f.text) && (f.text[at] == '!' || f.text[at] == '&') {
		at = f.skipBlank(at + max(0, bytes.IndexFunc(f.text[at:], isSpace)))
	}
	return at
}

// cursor reads a scalar's text in step with its value. Folding only ever
// changes white space, so all other characters of the two match one for one.
type cursor struct {
	file  *File
	style yaml.Style
	value string
	at    int // in the text
	read  int // of the value
}

func (f *File) cursor(scalar *yaml.Node) *cursor {
	at := f.start(scalar)
	if scalar.Style&blockScalar != 0 {
		at = f.lineEnd(at)
	} else if scalar.Style&quotedScalar != 0 {
		at++
	}
	return &cursor{file: f, style: scalar.Style, value: scalar.Value, at: at}
}

// after is the text's offset after the last character, other than white space, of value[:end].
func (c *cursor) after(end int) int {
	for c.skipSame(end); c.read < end; c.skipSame(end) {
		r, size := utf8.DecodeRuneInString(c.value[c.read:])
		c.read += size
		if !isSpace(r) {
			c.skipSpace()
			_, size := c.peek()
			c.at += size
		}
	}
	return c.at
}

// skipSame passes the plain characters that the text and value[:end] have next, up to the last that is not white space.
func (c *cursor) skipSame(end int) {
	text, value := c.file.text[min(c.at, len(c.file.text)):], c.value[c.read:max(c.read, end)]
	same := 0
	for n := range min(len(text), len(value)) {
		if b := text[n]; b != value[n] || b < ' ' || b > '~' || b == '\\' || b == '\'' {
			break
		} else if b != ' ' {
			same = n + 1
		}
	}
	c.at, c.read = c.at+same, c.read+same
}

// before is the text's offset of the character at value[start].
func (c *cursor) before(start int) int {
	c.after(start)
	c.skipSpace()
	return c.at
}

func (c *cursor) skipSpace() {
	for r, size := c.peek(); isSpace(r); r, size = c.peek() {
		c.at += size
	}
}

// peek measures the next character as written. Of an escape it tells only whether it is white space.
func (c *cursor) peek() (rune, int) {
	rest := c.file.text[min(c.at, len(c.file.text)):]
	switch {
	case c.style&yaml.SingleQuotedStyle != 0 && bytes.HasPrefix(rest, []byte("''")):
		return '\'', 2
	case c.style&yaml.DoubleQuotedStyle == 0 || len(rest) < 2 || rest[0] != '\\':
		return utf8.DecodeRune(rest)
	}
	switch rest[1] {
	case 'n', 'r', 't', 'N', 'L', 'P':
		return ' ', 2
	case 'x':
		return hexEscape(rest, 2), 4
	case 'U':
		return hexEscape(rest, 8), 10
	case 'u':
		r := hexEscape(rest, 4)
		if len(rest) >= 12 && rest[6] == '\\' && rest[7] == 'u' && utf16.DecodeRune(r, hexEscape(rest[6:], 4)) != utf8.RuneError {
			return r, 12
		}
		return r, 6
	}
	r, size := utf8.DecodeRune(rest[1:])
	return r, 1 + size
}

func hexEscape(text []byte, digits int) rune {
	code, _ := strconv.ParseInt(string(text[2:min(len(text), 2+digits)]), 16, 32) // the parser has accepted it
	return rune(code)
}

// content is what a collection held when it was parsed.
func (f *File) content(n *yaml.Node) []*yaml.Node {
	if content, changed := f.original[n]; changed {
		return content
	}
	return n.Content
}

// end is the offset after a node's last character.
func (f *File) end(n *yaml.Node) int {
	switch n.Kind {
	case yaml.AliasNode:
		return f.offset(n) + 1 + len(n.Value)
	case yaml.ScalarNode:
		c := f.cursor(n)
		c.after(len(n.Value))
		if n.Style&quotedScalar != 0 {
			c.skipSpace()
			c.at++
		}
		return min(c.at, len(f.text))
	}
	start := f.start(n)
	content := f.content(n)
	at := start + 1
	if len(content) > 0 {
		at = f.end(content[len(content)-1])
	}
	// A single pair in a flow list, as in [a: b], is a mapping with no braces.
	if n.Style&yaml.FlowStyle == 0 || start >= len(f.text) || f.text[start] != '{' && f.text[start] != '[' {
		return min(at, len(f.text))
	}
	for at = f.skipBlank(at); at < len(f.text) && (f.text[at] == ',' || f.text[at] == ':'); {
		at = f.skipBlank(at + 1)
	}
	return min(at+1, len(f.text))
}
