package repoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

const crdKind = "CustomResourceDefinition"

// setsDefaults says whether a file may hold a CRD that a setting is for.
func (w *rewriter) setsDefaults(ctx context.Context, m *manifests, path string) bool {
	data := m.files[path]
	if m.IsMetadata(path) || !slices.ContainsFunc(w.defaults, func(s model.Setting) bool {
		return bytes.Contains(data, []byte(s.Target)) && bytes.Contains(data, []byte(crdKind))
	}) {
		return false
	}
	_, err := m.parse(ctx, path) // Scan has reported a file that does not parse
	return err == nil
}

// setDefault sets a field's default in every version of a CRD that has the field.
func (w *rewriter) setDefault(ctx context.Context, file *splice.File, crd *yaml.Node, s model.Setting) error {
	if splice.Text(crd, "apiVersion") != "apiextensions.k8s.io/v1" {
		return errors.New("defaults need a CRD of apiextensions.k8s.io/v1")
	}
	versions := splice.Items(crd, "spec", "versions")
	w.crdVersions[s] += len(versions)
	if w.crdVersions[s] > maxCRDVersions {
		return fmt.Errorf("%s is over the limit of %d versions", s.Target, maxCRDVersions)
	}
	var schemas, values []*yaml.Node
	for _, version := range versions {
		if err := ctx.Err(); err != nil {
			return err
		}
		schema := splice.Get(version, "schema", "openAPIV3Schema")
		for name := range strings.SplitSeq(s.Name, ".") {
			if items := splice.Get(schema, "items"); items != nil {
				schema = items
			}
			schema = splice.Get(schema, "properties", name)
		}
		if !splice.IsMapping(schema) {
			continue
		}
		value, err := defaultValue(ctx, schema, s.Value)
		if err != nil {
			return fmt.Errorf("the API server would refuse the CRD: %w", err)
		}
		schemas = append(schemas, schema)
		values = append(values, value)
	}
	if len(schemas) == 0 {
		return fmt.Errorf("%s has no such field", s.Target)
	}
	for n, schema := range schemas {
		if err := merge(file, schema, "default", values[n]); err != nil {
			return err
		}
	}
	return nil
}

// merge sets a key, keeping what a mapping that is already there has besides.
func merge(file *splice.File, mapping *yaml.Node, key string, value *yaml.Node) error {
	was := splice.Get(mapping, key)
	if !splice.IsMapping(was) || !splice.IsMapping(value) {
		return file.Set(mapping, key, value)
	}
	for pair := range slices.Chunk(value.Content, 2) {
		if err := merge(file, was, pair[0].Value, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func defaultValue(ctx context.Context, schema *yaml.Node, text string) (*yaml.Node, error) {
	value := splice.String(text)
	if kind := splice.Text(schema, "type"); kind != "string" && kind != "" {
		parsed, err := splice.Parse(ctx, []byte("["+text+"]"))
		if err != nil || !parsed.IsJSON() || len(parsed.Docs[0].Content) != 1 {
			return nil, fmt.Errorf("the field's type is %s, and %q is not JSON", kind, text)
		}
		value = splice.Copy(parsed.Docs[0].Content[0])
	}
	return value, validate(schema, value)
}

// validate makes the API server's checks of a default that a mirrored name or a mistyped value is likely to fail.
func validate(schema, value *yaml.Node) error {
	if kind := splice.Text(schema, "type"); kind != "" && !hasType(value, kind) {
		return fmt.Errorf("a value is not of type %s", kind)
	}
	switch value.Kind {
	case yaml.MappingNode:
		return validateObject(schema, value)
	case yaml.SequenceNode:
		for _, item := range value.Content {
			if err := validate(splice.Get(schema, "items"), item); err != nil {
				return err
			}
		}
		return nil
	}
	if enum := splice.Items(schema, "enum"); enum != nil && !slices.ContainsFunc(enum, func(n *yaml.Node) bool { return splice.Text(n) == value.Value }) {
		return fmt.Errorf("%q is not in the field's enum", value.Value)
	}
	if pattern, err := regexp.Compile(splice.Text(schema, "pattern")); err == nil && !pattern.MatchString(value.Value) {
		return fmt.Errorf("%q does not match the field's pattern", value.Value)
	}
	if longest, err := strconv.Atoi(splice.Text(schema, "maxLength")); err == nil && utf8.RuneCountInString(value.Value) > longest {
		return fmt.Errorf("%q is longer than the field's maxLength", value.Value)
	}
	return nil
}

func hasType(value *yaml.Node, kind string) bool {
	switch kind {
	case "object":
		return value.Kind == yaml.MappingNode
	case "array":
		return value.Kind == yaml.SequenceNode
	case "boolean":
		return value.Tag == "!!bool"
	case "integer", "number":
		return value.Tag == "!!int" || kind == "number" && value.Tag == "!!float"
	}
	return value.Tag == "!!str"
}

func validateObject(schema, value *yaml.Node) error {
	for _, required := range splice.Items(schema, "required") {
		if name := splice.Text(required); splice.Get(value, name) == nil && splice.Get(schema, "default", name) == nil {
			return fmt.Errorf("the required field %s is missing", name)
		}
	}
	for pair := range slices.Chunk(value.Content, 2) {
		property := cmp.Or(splice.Get(schema, "properties", pair[0].Value), splice.Get(schema, "additionalProperties"))
		if property == nil && schema != nil && splice.Text(schema, "x-kubernetes-preserve-unknown-fields") != "true" {
			return fmt.Errorf("the schema has no field %s", pair[0].Value)
		}
		if err := validate(property, pair[1]); err != nil {
			return err
		}
	}
	return nil
}
