package config

import (
	"bytes"
	_ "embed"
	"strconv"
	"strings"
	"text/template"
)

//go:embed starter.yaml.tmpl
var starter string

// Starter is the config that init writes.
type Starter struct {
	Catalogs      []Catalog // at least one; of their packages, only what selects bundles is written
	Repository    string
	Extra, Ignore []string
	Key           string
	Unsigned      bool

	// These are for a converted ImageSetConfiguration.
	IsConverted bool
	Notes       []string
}

// Text is the file's content.
func (s Starter) Text() ([]byte, error) {
	parsed := template.New("")
	_, err := parsed.Funcs(template.FuncMap{
		"quote": strconv.Quote,
		// Nothing from another file may end a comment.
		"comment": func(text string) string {
			return strings.Map(func(r rune) rune { return map[bool]rune{true: r, false: ' '}[strconv.IsPrint(r)] }, text)
		},
		"packages": func(indent string, packages []Package) (string, error) {
			var text strings.Builder
			err := parsed.ExecuteTemplate(&text, "packages", packages)
			return strings.ReplaceAll(text.String(), "\n", "\n"+indent), err
		},
	}).Parse(starter)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, s)
	return text.Bytes(), err
}
