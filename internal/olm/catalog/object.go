package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object of any schema. Its numbers are json.Numbers, which keep their digits.
type object map[string]any

// decode reads one object as encoding/json would, several times as fast.
func decode(data []byte) (object, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := decodeValue(decoder)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSyntax, err)
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, fmt.Errorf("%w: text follows the JSON value", errSyntax)
	}
	fields, isObject := value.(map[string]any)
	if !isObject {
		return nil, errNoBrace
	}
	return fields, nil
}

func decodeValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindBeginObject:
		return decodeFields(decoder)
	case jsontext.KindBeginArray:
		return decodeItems(decoder)
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		return json.Number(token.String()), nil
	case jsontext.KindTrue, jsontext.KindFalse:
		return token.Bool(), nil
	default:
		return nil, nil //nolint:nilnil // it is null
	}
}

func decodeFields(decoder *jsontext.Decoder) (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return fields, err
		}
		key := token.String()
		if fields[key], err = decodeValue(decoder); err != nil {
			return nil, err
		}
	}
}

func decodeItems(decoder *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for decoder.PeekKind() != jsontext.KindEndArray {
		item, err := decodeValue(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := decoder.ReadToken()
	return items, err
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
