package config

import (
	"bytes"
	"cmp"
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
	data, err := ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usagef("config file %s not found; create one with recatalog init, or specify one with --config", path)
	} else if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ReadFile reads a file that a person has written, up to the size limit.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, &fault.Usage{Err: err}
	}
	if len(data) > maxSize {
		return nil, fault.Usagef("%s exceeds the size limit of %s for a config file; check its name", path, humanize.IBytes(maxSize))
	}
	return data, nil
}

// Parse is Read for a file's bytes.
func Parse(path string, data []byte) (*Config, error) {
	c := Defaults()
	c.Dir = filepath.Dir(path)
	c.origin = origin{file: path, lines: map[string]int{}}
	roots, err := Documents(path, data)
	switch {
	case err != nil:
		return nil, err
	case len(roots) == 0:
		return c, nil
	case len(roots) > 1:
		return nil, fault.Usagef("%s: line %d: found a second YAML document; remove the --- before it", path, roots[1].Line)
	case isImageSet(roots[0]):
		return nil, fault.Usagef("%s is oc-mirror's ImageSetConfiguration; convert it with recatalog init --from-imageset %[1]s", path)
	}
	checker := typeChecker{origin: c.origin}
	checker.check(roots[0], reflect.TypeFor[Config](), "", 0)
	if len(checker.problems) > 0 {
		return nil, &fault.Usage{Err: errors.Join(checker.problems...)}
	}
	if err := roots[0].Decode(c); err != nil {
		return nil, fault.Usagef("%s: %w%s", path, yamlError{err}, syntaxHint(data, err))
	}
	return c, nil
}

// Documents parses a file's YAML documents, and leaves out the empty ones.
func Documents(path string, data []byte) (roots []*yaml.Node, err error) {
	// Text pasted from a web page has no-break spaces where YAML needs plain ones.
	data = pastedSpaces.ReplaceAllFunc(data, func(run []byte) []byte { return bytes.ReplaceAll(run, []byte("\u00a0"), []byte(" ")) })
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, fault.Usagef("%s: %w%s", path, yamlError{err}, syntaxHint(data, err))
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

func isImageSet(root *yaml.Node) bool {
	return slices.ContainsFunc(root.Content, func(node *yaml.Node) bool { return node.Value == "ImageSetConfiguration" })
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
	moved map[string]string // for an entry of catalogs, the paths that its settings have in the file
}

// locate gives a setting's path in the file.
func (o origin) locate(path string) string {
	key, _, _ := strings.Cut(path, "[")
	return cmp.Or(o.moved[key], key) + path[len(key):]
}

func (o origin) errorf(path, format string, args ...any) error {
	path = o.locate(path)
	location := o.file
	if line := o.lines[path]; line > 0 {
		location = fmt.Sprintf("%s line %d", location, line)
	}
	prefix := strings.Join(slices.DeleteFunc([]string{location, path}, func(s string) bool { return s == "" }), ": ")
	return fmt.Errorf("%s: %w", prefix, fmt.Errorf(format, args...))
}
