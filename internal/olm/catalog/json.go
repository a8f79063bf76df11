package catalog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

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
