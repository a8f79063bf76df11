package splice

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Limits on a File. The documents within its values count toward MaxBytes and MaxEntries again.
const (
	MaxDepth   = 200 // of mappings and lists
	MaxBytes   = 16 << 20
	MaxEntries = 250_000
)

// ErrTooLarge marks a text that would take too much memory, though it may be valid.
var ErrTooLarge = errors.New("it is too large")

var (
	errTooDeep  = fmt.Errorf("it nests more than %d levels deep", MaxDepth)
	errTooLong  = fmt.Errorf("%w: over the limit of %d MiB, with the documents within its values", ErrTooLarge, MaxBytes>>20)
	errTooDense = fmt.Errorf("%w: over the limit of %d keys, list items and comments", ErrTooLarge, MaxEntries)
	errTooWide  = fmt.Errorf("%w: the new lines' indentation is over the limit of %d MiB", ErrTooLarge, MaxBytes>>20)
)

// usage is what a File and the documents within it have parsed so far.
type usage struct{ bytes, entries int }

// add counts a text before it is parsed: the parser cannot be stopped at a size, and a node takes 160 bytes.
func (u *usage) add(text []byte) error {
	u.bytes += len(text)
	if u.bytes > MaxBytes {
		return errTooLong
	}
	u.entries += countEntries(text)
	if u.entries > MaxEntries {
		return errTooDense
	}
	return nil
}

// countEntries counts the punctuation that can start a key, an item, a document or a comment.
// Each makes at most two nodes. Punctuation within strings is counted too, since only a parser could tell it apart.
func countEntries(text []byte) (count int) {
	for _, c := range []byte(":,[{?#") {
		count += bytes.Count(text, []byte{c})
	}
	for {
		at := bytes.IndexByte(text, '-')
		if at < 0 {
			return count
		}
		if text = text[at+1:]; len(text) == 0 || text[0] <= ' ' || text[0] > '~' {
			count++
		}
	}
}

var tagDirective = regexp.MustCompile(`(^|[\n\r\x{85}\x{2028}\x{2029}\x{feff}])%TAG[ \t]`)

// hasTagDirective spots a prefix that the parser would copy into every node that uses it.
// Kubernetes cannot read one either: it splits a file at the "---" that must follow.
func hasTagDirective(text []byte) bool {
	return bytes.Contains(text, []byte("%TAG")) && tagDirective.Match(text)
}

func exceedsDepth(n *yaml.Node, budget int) bool {
	return budget < 0 || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return exceedsDepth(child, budget-1) })
}
