package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Others      json.RawMessage    `json:"additionalProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
}

// Schema is the config's JSON Schema. It describes the canonical form of each
// value; the reader also accepts one item for a list, and a name for a package.
func Schema() ([]byte, error) {
	root := schemaOf(reflect.ValueOf(*Defaults()))
	root.Dialect = "https://json-schema.org/draft/2020-12/schema"
	root.Title = "recatalog.yaml"
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func schemaOf(defaults reflect.Value) *schema {
	t := checkedAs(defaults.Type())
	if t != defaults.Type() {
		defaults = reflect.Zero(t)
	}
	if strings.HasPrefix(t.PkgPath(), "k8s.io/") { // the reader checks these, and they would be most of the schema
		return &schema{Type: "object"}
	}
	switch t.Kind() {
	case reflect.Struct:
		s := &schema{Type: "object", Properties: map[string]*schema{}, Others: json.RawMessage("false")}
		for key, field := range fieldsOf(t) {
			property := schemaOf(defaults.FieldByIndex(field.Index))
			property.Description = field.Tag.Get("doc")
			if enum := field.Tag.Get("enum"); enum != "" {
				property.Enum = strings.Split(enum, ",")
			}
			s.Properties[key] = property
			if field.Tag.Get("required") == "true" {
				s.Required = append(s.Required, key)
			}
		}
		slices.Sort(s.Required)
		if t == reflect.TypeFor[Channel]() {
			return &schema{AnyOf: []*schema{{Type: "string"}, s}}
		}
		return s
	case reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(reflect.Zero(t.Elem()))}
	case reflect.Map:
		return &schema{Type: "object", Others: json.RawMessage(`{"type": "string"}`)}
	default:
		s := &schema{Type: map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer"}[t.Kind()]}
		if !defaults.IsZero() {
			s.Default, _ = json.Marshal(defaults.Interface())
		}
		return s
	}
}
