// Package splice edits YAML and JSON text in place. An encoder would redo a
// file's indentation, folding and comments, so changes are made on the node
// tree, turned into byte ranges, and verified by parsing the result.
package splice

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is a parsed text with the changes made to it so far.
type File struct {
	Docs []*yaml.Node // the root of each document

	text        []byte
	bomSize     int
	isJSON      bool
	usage       *usage
	checkpoints []position // once an offset is asked for

	edits    map[*yaml.Node][]edit // within the values of scalars
	edited   map[scalarEdit]bool
	original map[*yaml.Node][]*yaml.Node // what changed collections held
	nested   map[*yaml.Node]*File
}

// edit replaces a byte range.
type edit struct {
	start, end int
	text       string
}

// scalarEdit is an edit of one scalar's value.
type scalarEdit struct {
	scalar *yaml.Node
	edit
}

// Parse reads JSON, or any number of YAML documents. Duplicate keys are accepted.
func Parse(ctx context.Context, text []byte) (*File, error) { return parseWithin(ctx, text, &usage{}) }

// ParseValue reads a scalar's value as Parse does, within what is left of f's limits.
func (f *File) ParseValue(ctx context.Context, scalar *yaml.Node) (*File, error) {
	return parseWithin(ctx, []byte(scalar.Value), f.usage)
}

func parseWithin(ctx context.Context, text []byte, used *usage) (*File, error) {
	if err := used.add(text); err != nil {
		return nil, err
	}
	f, err := decode(ctx, text)
	if err != nil {
		return nil, err
	}
	f.usage = used
	return f, nil
}

// contextReader stops the YAML parser, which reads a few hundred bytes at a time.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

func decode(ctx context.Context, text []byte) (*File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	bomSize, err := measureBOM(text)
	if err != nil {
		return nil, err
	}
	f := &File{text: text, bomSize: bomSize}
	if reader := newJSONReader(text, bomSize); reader != nil {
		root, err := reader.value(0)
		if err != nil {
			return nil, err
		}
		f.isJSON = true
		f.Docs = []*yaml.Node{root}
		return f, nil
	}
	if hasTagDirective(text) {
		return nil, errors.New("it has a %TAG directive, which is not supported")
	}
	shorter, emptied := emptyLiterals(text)
	f.Docs, err = decodeYAML(ctx, shorter)
	for _, doc := range f.Docs {
		emptied.restore(doc)
	}
	if len(emptied) > 0 { // a guess was wrong, or the text does not parse
		f.Docs, err = decodeYAML(ctx, text)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func decodeYAML(ctx context.Context, text []byte) (docs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(contextReader{ctx, bytes.NewReader(text)}); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err) // the parser keeps only the text of a reader's error
		}
		if exceedsDepth(doc.Content[0], MaxDepth) {
			return nil, errTooDeep
		}
		docs = append(docs, doc.Content[0])
	}
}

// measureBOM is the size of the byte order mark, if there is one. It refuses
// UTF-16, since the parser's positions would not be offsets into the text.
func measureBOM(text []byte) (int, error) {
	start := text[:min(len(text), 3)]
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), start)
	mark, unchanged := bytes.CutSuffix(start, decoded)
	if err != nil || !unchanged || !utf8.Valid(mark) {
		return 0, errors.New("it is UTF-16, and only UTF-8 is supported")
	}
	return len(mark), nil
}

// IsJSON says whether the text is strict JSON.
func (f *File) IsJSON() bool { return f.isJSON }

// Nest declares inner to be the parsed value of a scalar, so that its changes reach f.
func (f *File) Nest(scalar *yaml.Node, inner *File) {
	if f.nested == nil {
		f.nested = map[*yaml.Node]*File{}
	}
	f.nested[scalar] = inner
}

// Replace puts text in place of bytes start to end of a scalar's value, which
// must begin and end on something other than white space. Offsets count in the value as parsed.
func (f *File) Replace(scalar *yaml.Node, start, end int, text string) {
	if f.edits == nil {
		f.edits = map[*yaml.Node][]edit{}
		f.edited = map[scalarEdit]bool{}
	}
	if e := (scalarEdit{scalar, edit{start, end, text}}); !f.edited[e] {
		f.edited[e] = true
		f.edits[scalar] = append(f.edits[scalar], e.edit)
	}
}

// Set gives a mapping's key a value.
func (f *File) Set(mapping *yaml.Node, key string, value *yaml.Node) error {
	for n := len(mapping.Content) - 2; n >= 0; n -= 2 {
		if mapping.Content[n].Value == key {
			return f.SetItem(mapping, n+1, value)
		}
	}
	f.beforeChange(mapping)
	mapping.Content = append(mapping.Content, String(key), value)
	return nil
}

// SetItem replaces one node of a collection: an alias, or a scalar that no alias shares.
func (f *File) SetItem(collection *yaml.Node, index int, value *yaml.Node) error {
	switch was := collection.Content[index]; {
	case !IsNew(was) && (was.Kind == yaml.MappingNode || was.Kind == yaml.SequenceNode):
		return errors.New("the field holds a mapping or a list, where another type is expected")
	case was.Anchor != "":
		return fmt.Errorf("other values share its anchor %q", was.Anchor)
	}
	f.beforeChange(collection)
	collection.Content[index] = value
	return nil
}

// Append adds an item to the list under a mapping's key, making the list if there is none.
func (f *File) Append(mapping *yaml.Node, key string, item *yaml.Node) error {
	list := Get(mapping, key)
	if list == nil || list.Kind != yaml.SequenceNode {
		list = &yaml.Node{Kind: yaml.SequenceNode}
		if err := f.Set(mapping, key, list); err != nil {
			return err
		}
	}
	f.beforeChange(list)
	list.Content = append(list.Content, item)
	return nil
}

func (f *File) beforeChange(collection *yaml.Node) {
	dropIndex(collection)
	if f.original == nil {
		f.original = map[*yaml.Node][]*yaml.Node{}
	}
	if _, known := f.original[collection]; !known && !IsNew(collection) {
		f.original[collection] = slices.Clone(collection.Content)
	}
}

// Bytes is the text with all changes, or the very same slice if there are none. The File must not be used afterwards.
func (f *File) Bytes(ctx context.Context) ([]byte, error) {
	_, text, err := f.commit(ctx)
	return text, err
}

// commit returns the changes as ranges of the text, and the text that they make.
func (f *File) commit(ctx context.Context) ([]edit, []byte, error) {
	for scalar, inner := range f.nested {
		edits, _, err := inner.commit(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("in the document within a value: %w", err)
		}
		for _, e := range edits {
			f.Replace(scalar, e.start, e.end, e.text)
		}
	}
	if len(f.edits) == 0 && len(f.original) == 0 {
		return nil, f.text, nil
	}
	p := planner{File: f, values: map[*yaml.Node]string{}, newline: f.lineBreak()}
	for _, doc := range f.Docs {
		if err := p.plan(doc, false); err != nil {
			return nil, nil, err
		}
	}
	text, err := apply(f.text, p.out)
	if err != nil {
		return nil, nil, err
	}
	if err := p.verify(ctx, text); err != nil {
		return nil, nil, err
	}
	return p.out, text, nil
}

// apply sorts edits in place, and makes them.
func apply(text []byte, edits []edit) ([]byte, error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	size := len(text)
	for _, e := range edits {
		size += len(e.text)
	}
	out := make([]byte, 0, size)
	at := 0
	for _, e := range edits {
		if e.start < at || e.end < e.start || e.end > len(text) {
			return nil, errors.New("two changes overlap")
		}
		out = append(append(out, text[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, text[at:]...), nil
}
