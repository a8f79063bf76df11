package splice

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// planner turns a File's changes into ranges of its text.
type planner struct {
	*File
	out      []edit
	values   map[*yaml.Node]string // what edited scalars must hold afterwards
	newline  string
	indented int // bytes that reserve has counted
}

// plan takes children first, so that of two additions at one offset the inner comes first.
func (p *planner) plan(n *yaml.Node, inFlow bool) error {
	if edits := p.edits[n]; edits != nil {
		return p.editScalar(n, edits)
	}
	inFlow = inFlow || n.Style&yaml.FlowStyle != 0
	original := p.content(n)
	for at, was := range original {
		now := n.Content[at]
		switch {
		case now == was:
			if err := p.plan(now, inFlow); err != nil {
				return err
			}
		case isEmpty(was):
			p.out = append(p.out, edit{p.offset(was), p.end(was), " " + p.flow(now)})
		default:
			p.out = append(p.out, edit{p.offset(was), p.end(was), p.flow(now)})
		}
	}
	switch added := n.Content[len(original):]; {
	case len(added) == 0:
		return nil
	case inFlow:
		return p.addFlow(n, original, added)
	default:
		return p.addBlock(n, original, added)
	}
}

func (p *planner) line(n *yaml.Node) int { return 1 + bytes.Count(p.text[:p.offset(n)], []byte("\n")) }

func (p *planner) editScalar(n *yaml.Node, edits []edit) error {
	value, err := apply([]byte(n.Value), edits)
	if err != nil {
		return fmt.Errorf("on line %d: %w", p.line(n), err)
	}
	p.values[n] = string(value)
	if slices.ContainsFunc(edits, func(e edit) bool { return !fits(n, e) }) {
		p.out = append(p.out, edit{p.start(n), p.end(n), quote(string(value))})
		return nil
	}
	c := p.cursor(n)
	for _, e := range edits {
		if n.Style&yaml.DoubleQuotedStyle != 0 {
			quoted := quote(e.text)
			e.text = quoted[1 : len(quoted)-1]
		} else if n.Style&yaml.SingleQuotedStyle != 0 {
			e.text = strings.ReplaceAll(e.text, "'", "''")
		}
		p.out = append(p.out, edit{c.before(e.start), c.after(e.end), e.text})
	}
	return nil
}

// fits says whether a scalar's style can hold an edit's text.
func fits(n *yaml.Node, e edit) bool {
	switch {
	case n.Style&yaml.DoubleQuotedStyle != 0:
		return true
	case n.Style&(yaml.SingleQuotedStyle|blockScalar) != 0:
		return e.text != "" && e.text == strings.TrimSpace(e.text) && !strings.ContainsFunc(e.text, needsEscape)
	}
	return isPlain(e.text)
}

// addFlow adds after the last entry, on lines of their own if that has one.
func (p *planner) addFlow(n *yaml.Node, original, added []*yaml.Node) error {
	step := entrySize(n)
	at := p.start(n) + 1
	gap := " "
	if len(original) > 0 {
		at = p.end(original[len(original)-1])
		before := p.text[:p.offset(original[len(original)-step])]
		if above := bytes.TrimRight(before, " \t"); len(above) == 0 || above[len(above)-1] == '\n' {
			gap = p.newline + string(before[len(above):])
		}
	}
	if err := p.reserve(added, len(gap)); err != nil {
		return err
	}
	var text strings.Builder
	for entry := range slices.Chunk(added, step) {
		if len(original) > 0 || text.Len() > 0 {
			text.WriteString("," + gap)
		}
		text.WriteString(p.flowEntry(entry))
	}
	p.out = append(p.out, edit{at, at, text.String()})
	return nil
}

// addBlock adds lines after the collection's last one.
func (p *planner) addBlock(n *yaml.Node, original, added []*yaml.Node) error {
	last := original[len(original)-1]
	for len(p.content(last)) > 0 && last.Style&yaml.FlowStyle == 0 {
		last = p.content(last)[len(p.content(last))-1]
	}
	at := p.lineEnd(p.end(last))
	if last.Style&blockScalar != 0 {
		at = p.endBlockScalar(last, at)
	}
	column := original[0].Column
	if n.Kind == yaml.SequenceNode {
		dash := p.start(n)
		column = dash - bytes.LastIndexAny(p.text[:dash], "\r\n")
	}
	if err := p.reserve(added, column); err != nil {
		return err
	}
	var text strings.Builder
	p.block(&text, &yaml.Node{Kind: n.Kind, Content: added}, p.newline+strings.Repeat(" ", column-1), false)
	p.out = append(p.out, edit{at, at, text.String()})
	return nil
}

// endBlockScalar skips the blank lines that belong to a block scalar. One that
// ends the file with no line break would gain one, and so gets the strip indicator.
func (p *planner) endBlockScalar(n *yaml.Node, at int) int {
	for next := p.nextLine(at); next < len(p.text) && len(bytes.TrimSpace(p.text[next:p.lineEnd(next)])) == 0; next = p.nextLine(at) {
		at = p.lineEnd(next)
	}
	start := p.start(n) + 1
	header := p.text[start:]
	header = header[:len(header)-len(bytes.TrimLeft(header, "+-123456789"))]
	strip := edit{start, start + len(header), strings.Trim(string(header), "+-") + "-"}
	if at == len(p.text) && !strings.HasSuffix(n.Value, "\n") && !slices.Contains(p.out, strip) {
		p.out = append(p.out, strip)
	}
	return at
}

// reserve counts the indentation that new nodes will repeat, before it is written.
func (p *planner) reserve(added []*yaml.Node, indent int) error {
	for _, n := range added {
		p.indented += indent
		if p.indented > MaxBytes {
			return errTooWide
		}
		if err := p.reserve(n.Content, indent); err != nil {
			return err
		}
	}
	return nil
}
