package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
)

const maxSize = 4 * humanize.MiByte

var pastedSpaces = regexp.MustCompile(`(?m)(^|[:,-])[ \x{a0}]+|[ \x{a0}]+(#|\r?$)`)

// Read reads a config file over the defaults. The caller may set more, and must then call Validate.
func Read(path string) (*Config, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usagef("config file %s not found; create one with recatalog init, or specify one with --config", path)
	} else if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	if len(data) > maxSize {
		return nil, fault.Usagef("%s exceeds the size limit of %s for a config file; check --config", path, humanize.IBytes(maxSize))
	}
	return Parse(path, data)
}

// Parse is Read for a file's bytes.
func Parse(path string, data []byte) (*Config, error) {
	c := Defaults()
	c.Dir = filepath.Dir(path)
	c.origin = origin{file: path, lines: map[string]int{}}
	// Text pasted from a web page has no-break spaces where YAML needs plain ones.
	data = pastedSpaces.ReplaceAllFunc(data, func(run []byte) []byte { return bytes.ReplaceAll(run, []byte("\u00a0"), []byte(" ")) })
	root, err := onlyDocument(data)
	if err != nil {
		return nil, fault.Usagef("%s: %w%s", path, yamlError{err}, syntaxHint(data, err))
	}
	if root == nil {
		return c, nil
	}
	checker := typeChecker{origin: c.origin}
	checker.check(root, reflect.TypeFor[Config](), "", 0)
	if len(checker.problems) > 0 {
		return nil, &fault.Usage{Err: errors.Join(checker.problems...)}
	}
	if err := root.Decode(c); err != nil {
		return nil, fault.Usagef("%s: %w%s", path, yamlError{err}, syntaxHint(data, err))
	}
	return c, nil
}

func onlyDocument(data []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		if next := document.Content[0]; !isNull(next) {
			if root != nil {
				return nil, fmt.Errorf("line %d: found a second YAML document; remove the --- before it", next.Line)
			}
			root = next
		}
	}
}

// yamlError drops the library's prefix, since the file's name comes before it.
type yamlError struct{ error }

func (e yamlError) Error() string { return strings.TrimPrefix(e.error.Error(), "yaml: ") }
func (e yamlError) Unwrap() error { return e.error }

var bareStar = regexp.MustCompile(`(?m)(^|[{,])\s*\*\s*:`)

// syntaxHint suggests a fix for the usual causes of a syntax error.
func syntaxHint(data []byte, err error) string {
	switch {
	case strings.Contains(err.Error(), "UTF-8"):
		return "; save the file as UTF-8"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		return "; remove the ``` lines around the config"
	case bytes.Contains(data, []byte("\n\t")):
		return "; indent with spaces, not tabs"
	case bareStar.Match(data):
		return `; put quotes around the key "*"`
	case bytes.Contains(data, []byte(": >=")) || bytes.Contains(data, []byte(": *")) || bytes.Contains(data, []byte("- *")):
		return `; put quotes around a value that starts with > or *, as in ">=1.0.0"`
	}
	return ""
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// origin records the line of each setting, by its dotted path.
type origin struct {
	file  string
	lines map[string]int
}

func (o origin) errorf(path, format string, args ...any) error {
	location := o.file
	if line := o.lines[path]; line > 0 {
		location = fmt.Sprintf("%s line %d", location, line)
	}
	prefix := strings.Join(slices.DeleteFunc([]string{location, path}, func(s string) bool { return s == "" }), ": ")
	return fmt.Errorf("%s: %w", prefix, fmt.Errorf(format, args...))
}
