package config

import (
	"bytes"
	_ "embed"
	"strconv"
	"text/template"
)

//go:embed starter.yaml.tmpl
var starter string

// Starter is the config that init writes.
type Starter struct {
	Catalog, Repository string
	Packages            []string
	Key                 string
	Unsigned            bool
}

// Text is the file's content.
func (s Starter) Text() ([]byte, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(starter)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, s)
	return text.Bytes(), err
}
