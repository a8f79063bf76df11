package splice

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// checkpointGap is the number of bytes between checkpoints, so neither long lines nor many lines make a node costly to find.
const checkpointGap = 128

// position is a place in the text. The parser counts columns in runes, and skips a BOM.
type position struct{ line, column, offset int }

func (p position) compare(n *yaml.Node) int {
	return cmp.Or(cmp.Compare(p.line, n.Line), cmp.Compare(p.column, n.Column))
}

// next steps over one rune or line break.
func (f *File) next(p position) position {
	r, size := utf8.DecodeRune(f.text[p.offset:])
	if isBreak(r) {
		return position{p.line + 1, 1, f.nextLine(p.offset)}
	}
	return position{p.line, p.column + 1, p.offset + size}
}

// afterGap is the first position that is checkpointGap bytes on, or the text's end.
func (f *File) afterGap(p position) position {
	for end := min(len(f.text), p.offset+checkpointGap); p.offset < end; {
		if c := f.text[p.offset]; c >= ' ' && c <= '~' {
			p.column++
			p.offset++
		} else {
			p = f.next(p)
		}
	}
	return p
}

// offset is where a node starts, its anchor and tag included.
func (f *File) offset(n *yaml.Node) int {
	if n.Line == jsonLine {
		return n.Column
	}
	if f.checkpoints == nil {
		for p := (position{1, 1, f.bomSize}); p.offset < len(f.text); p = f.afterGap(p) {
			f.checkpoints = append(f.checkpoints, p)
		}
	}
	after, _ := slices.BinarySearchFunc(f.checkpoints, n, position.compare)
	p := f.checkpoints[max(0, after-1)]
	for p.offset < len(f.text) && p.compare(n) < 0 {
		p = f.next(p)
	}
	return p.offset
}
