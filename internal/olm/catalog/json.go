package catalog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errSyntax   = errors.New("not a file-based catalog")
	errNoBrace  = fmt.Errorf("%w: a JSON object must start here", errSyntax)
	errTooBig   = fmt.Errorf("a blob is %w of %d MiB", ErrLimit, maxBlobSize>>20)
	errTooDeep  = fmt.Errorf("a blob is %w of %d levels of nesting", ErrLimit, maxDepth)
	errTooDense = fmt.Errorf("a blob is %w of %d values", ErrLimit, maxValues)
)

// blob is one JSON object of a catalog. Its bytes are valid until the next is read.
type blob struct {
	full []byte
	// stripped is full with every "data" string emptied. Embedded objects are
	// nearly all of a big catalog, and the graph needs none of them.
	stripped []byte
}

type blobs = iter.Seq2[blob, error]

// splitJSON finds where each object ends, and leaves the parsing to others.
func splitJSON(r io.Reader) blobs {
	return func(yield func(blob, error) bool) {
		// The transformer reads only 4 KiB at a time, so the file has a buffer of its own.
		text := transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
		s := splitter{in: bufio.NewReader(text)}
		for {
			err := s.next()
			if errors.Is(err, io.EOF) || !yield(s.blob, err) || err != nil {
				return
			}
		}
	}
}

type splitter struct {
	in *bufio.Reader
	blob
}

func (s *splitter) next() error {
	s.full, s.stripped = s.full[:0], s.stripped[:0]
	var depth, values int
	spaced := false
	for {
		c, err := s.in.ReadByte()
		if err != nil {
			if depth == 0 {
				return err
			}
			return truncated(err)
		}
		if c == ' ' || c == '\n' || c == '\r' || c == '\t' {
			spaced = true
			continue
		}
		if depth == 0 && c != '{' {
			return errNoBrace
		}
		if spaced && c != '"' && depth > 0 { // so that "1 2" does not become 12
			s.full, s.stripped = append(s.full, ' '), append(s.stripped, ' ')
		}
		spaced = false
		s.full, s.stripped = append(s.full, c), append(s.stripped, c)
		switch c {
		case '"':
			err = s.restOfString()
		case '{', '[':
			depth++
			values++
		case '}', ']':
			depth--
		case ',':
			values++
		}
		switch {
		case err != nil:
			return err
		case depth > maxDepth:
			return errTooDeep
		case values > maxValues:
			return errTooDense
		case len(s.full) > maxBlobSize:
			return errTooBig
		case depth == 0:
			return nil
		}
	}
}

func (s *splitter) restOfString() error {
	start := len(s.full)
	for {
		part, err := s.in.ReadSlice('"')
		s.full = append(s.full, part...)
		if len(s.full) > maxBlobSize {
			return errTooBig
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return truncated(err)
		}
		text := s.full[start : len(s.full)-1]
		if backslashes := len(text) - len(bytes.TrimRight(text, `\`)); backslashes%2 == 0 {
			break
		}
	}
	if bytes.HasSuffix(s.stripped, []byte(`"data":"`)) {
		start = len(s.full) - 1
	}
	s.stripped = append(s.stripped, s.full[start:]...)
	return nil
}

func truncated(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it ends in the middle of a JSON object", errSyntax)
	}
	return err
}

// object is a JSON object of any schema. Its numbers are json.Numbers, which keep their digits.
type object map[string]any

func decode[T any](data []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return value, fmt.Errorf("%w: %w", errSyntax, err)
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return value, fmt.Errorf("%w: text follows the JSON value", errSyntax)
	}
	return value, nil
}

// encode writes the canonical form: one line, with sorted keys.
func encode(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// key is a field's name as o has it, since opm ignores case.
func (o object) key(name string) string {
	if _, ok := o[name]; !ok {
		for key := range o {
			if strings.EqualFold(key, name) {
				return key
			}
		}
	}
	return name
}

func (o object) get(name string) any        { return o[o.key(name)] }
func (o object) set(name string, value any) { o[o.key(name)] = value }

func (o object) text(name string) string {
	text, _ := o.get(name).(string)
	return text
}

func (o object) child(name string) object {
	child, _ := o.get(name).(map[string]any)
	return child
}

// children are the objects in a list. They share their fields with o.
func (o object) children(name string) []object {
	list, _ := o.get(name).([]any)
	var children []object
	for _, item := range list {
		if child, ok := item.(map[string]any); ok {
			children = append(children, child)
		}
	}
	return children
}

func (o object) setChildren(name string, children []object) {
	list := make([]any, len(children))
	for n, child := range children {
		list[n] = map[string]any(child)
	}
	o.set(name, list)
}
