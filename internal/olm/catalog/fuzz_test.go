package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"
)

// decodeObjects reads a stream of objects with encoding/json alone.
func decodeObjects(text string) (objects []object, ok bool) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		decoder.UseNumber()
		var o object
		err := decoder.Decode(&o)
		if err != nil || o == nil {
			return objects, errors.Is(err, io.EOF)
		}
		objects = append(objects, o)
	}
}

func FuzzSplitJSONAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"a": [1, {"b": "}\\"}], "c": "\"{"} {"value": {"data" : "e30="}}`)
	f.Add("\ufeff{\"a\":\r\n\t-1.50e3}{}")
	f.Add(`{"a": {"b": 1}, "a": {"c": [[], null, false]}, "lone": "\ud800 \udc00\ud83d\ude00", "bytes": "` + "\xff\xe2\x80" + `"}`)
	f.Add(`{"a": 1 2}`)
	f.Add(`{"a": [tr ue}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text[:min(len(text), 1)]) && !strings.HasPrefix(text, "\ufeff") {
			return // it may be UTF-16, which encoding/json does not read
		}
		var got []object
		accepted := true
		for b, err := range splitJSON(strings.NewReader(text)) {
			if errors.Is(err, ErrLimit) {
				return
			}
			o, decodeErr := decode(b.full)
			if err != nil || decodeErr != nil {
				accepted = false
				break
			}
			got = append(got, o)
			if !json.Valid(b.stripped) || !bytes.Contains(b.full, []byte(`"data"`)) && !bytes.Equal(b.stripped, b.full) {
				t.Fatalf("%s was stripped to %s", b.full, b.stripped)
			}
		}
		want, valid := decodeObjects(strings.TrimPrefix(text, "\ufeff"))
		if accepted != valid || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v (accepted: %v), want %v (valid: %v)", got, accepted, want, valid)
		}
	})
}

var wordKey = regexp.MustCompile(`^[a-z]{2,}$`)

// hasUnusualKey finds the keys that Kubernetes converts or merges in its own way, such as 0x1, on and <<.
func hasUnusualKey(n *yaml.Node) bool {
	for at, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && at%2 == 0
		if isKey && (child.Kind != yaml.ScalarNode || !wordKey.MatchString(child.Value) || slices.Contains([]string{"on", "off", "yes", "no"}, child.Value)) || hasUnusualKey(child) {
			return true
		}
	}
	return false
}

func FuzzSplitYAMLAgreesWithKubernetes(f *testing.F) {
	f.Add("schema: olm.package\nflags: [yes, 'no', ~, 0x1F, 017, 1_000, 1.50, 2020-01-02]\n")
	f.Add("first: &a {text: \"a\\tb\"}\nsecond: *a\nblock: >-\n  a\n  b\n---\nnext: 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		var root yaml.Node
		if strings.Contains(text, "!") || yaml.Unmarshal([]byte(text), &root) != nil || hasUnusualKey(&root) {
			return
		}
		var got, want object
		converted, err := k8syaml.YAMLToJSON([]byte(text))
		if err != nil || json.Unmarshal(converted, &want) != nil || want == nil {
			return
		}
		for b, err := range splitYAML(strings.NewReader(text)) {
			if errors.Is(err, ErrLimit) {
				return
			}
			if err := errors.Join(err, json.Unmarshal(b.full, &got)); err != nil {
				t.Fatalf("Kubernetes reads %s, but got %v", converted, err)
			}
			break // YAMLToJSON reads only the first document
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
