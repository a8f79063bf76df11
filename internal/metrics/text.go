package metrics

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recatalog/recatalog/internal/atomicfile"
)

// ContentType is that of what Write writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Write uses Prometheus's text format. Image references hold nothing that it and %q escape differently.
func (s Set) Write(w io.Writer) error {
	var text strings.Builder
	last := ""
	for _, key := range slices.SortedFunc(maps.Keys(s), func(a, b series) int {
		return cmp.Or(cmp.Compare(a.metric, b.metric), cmp.Compare(a.catalog, b.catalog), cmp.Compare(a.verdict, b.verdict))
	}) {
		if key.metric != last {
			fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", key.metric, help[key.metric])
		}
		labels := ""
		if key.verdict != "" {
			labels = fmt.Sprintf("{catalog=%q,verdict=%q}", key.catalog, key.verdict)
		} else if key.catalog != "" {
			labels = fmt.Sprintf("{catalog=%q}", key.catalog)
		}
		fmt.Fprintf(&text, "%s%s %s\n", key.metric, labels, strconv.FormatFloat(s[key], 'f', -1, 64))
		last = key.metric
	}
	_, err := io.WriteString(w, text.String())
	return err
}

var sample = regexp.MustCompile(`^(\w+)(?:\{catalog="([^"\\]+)"(?:,verdict="(\w+)")?\})? (-?[0-9.]+)\s*$`)

const maxFile = 4 << 20

// ReadFile reads what Write wrote. A file that does not exist is an empty Set.
func ReadFile(path string) (Set, error) {
	s := Set{}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, maxFile))
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" || strings.HasPrefix(line, "# HELP recatalog_") || strings.HasPrefix(line, "# TYPE recatalog_") {
			continue
		}
		match := sample.FindStringSubmatch(line)
		if match == nil || !strings.HasPrefix(match[1], "recatalog_") {
			return Set{}, fmt.Errorf("%s line %d is not one of recatalog's metrics", path, n)
		}
		if value, err := strconv.ParseFloat(match[4], 64); err == nil && help[match[1]] != "" { // a later release may have more
			s[series{match[1], match[2], match[3]}] = value
		}
	}
	return s, lines.Err()
}

// UpdateFile keeps what change leaves alone, so that a failed run keeps the time of the last success. It replaces no other kind of file.
func UpdateFile(path string, change func(Set)) error {
	s, err := ReadFile(path)
	if err != nil {
		return err
	}
	change(s)
	return atomicfile.Write(path, s.Write)
}
