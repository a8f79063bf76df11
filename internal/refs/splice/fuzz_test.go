package splice

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// jsonTokens lists a tree as json.Decoder.Token would.
func jsonTokens(n *yaml.Node) (tokens []json.Token) {
	for _, child := range n.Content {
		tokens = append(tokens, jsonTokens(child)...)
	}
	switch {
	case n.Kind == yaml.MappingNode:
		return slices.Concat([]json.Token{json.Delim('{')}, tokens, []json.Token{json.Delim('}')})
	case n.Kind == yaml.SequenceNode:
		return slices.Concat([]json.Token{json.Delim('[')}, tokens, []json.Token{json.Delim(']')})
	case n.Tag == "!!str":
		return []json.Token{n.Value}
	case n.Tag == "!!bool":
		return []json.Token{n.Value == "true"}
	case n.Tag == "!!null":
		return []json.Token{nil}
	}
	return []json.Token{json.Number(n.Value)}
}

func FuzzParseAgreesWithEncodingJSON(f *testing.F) {
	f.Add(bom + `{"a": [1, -2.5e3, true, null, {}], "b\n": "\ud83d\ude00 \\", "a": ""}`)
	f.Add(`["\ud800", "\ud800\u0041 \udc00\ud83d\ude00", "\ud800x"]`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(t.Context(), []byte(text))
		if err != nil || !file.IsJSON() || !utf8.ValidString(text) {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, bom)))
		decoder.UseNumber()
		var want []json.Token
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			want = append(want, token)
		}
		if got := jsonTokens(file.Docs[0]); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// The same text with the other name in it is the only right result.
func FuzzReplaceChangesNothingElse(f *testing.F) {
	f.Add(bom+"a: é\r\nk: &x !!str ", " # c\r\nb: *x\r\n")
	f.Add("k: >-\n  a\n\n  ", "\n  b\n")
	f.Add("- 'it''s\n  ", "'\n---\n[a: b]")
	f.Add(`{"k": "\ud83d\ude00\t`, `\n"}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		const old, replacement = "q.io/old", "q.io/mirror/new"
		file, err := Parse(t.Context(), []byte(before+old+after))
		if err != nil || strings.Contains(before+after, "old") {
			return
		}
		var holders []*yaml.Node
		for queue := slices.Clone(file.Docs); len(queue) > 0; queue = queue[1:] {
			queue = append(queue, queue[0].Content...)
			if queue[0].Kind == yaml.ScalarNode && strings.Contains(queue[0].Value, old) {
				holders = append(holders, queue[0])
			}
		}
		want := before + replacement + after
		if _, err := Parse(t.Context(), []byte(want)); err != nil || len(holders) != 1 {
			return
		}
		at := strings.Index(holders[0].Value, old)
		file.Replace(holders[0], at, at+len(old), replacement)
		expect(t, file, want)
	})
}

func FuzzSetAgreesWithYAML(f *testing.F) {
	f.Add("a: |\n  b\nk: old # c\n", "on")
	f.Add(bom+"a:\r\n- {b: c}\r\n", "a: b\n")
	f.Add(`{"a": [1]}`, "1.10")
	f.Fuzz(func(t *testing.T, text, value string) {
		file, err := Parse(t.Context(), []byte(text))
		var got, want map[string]any
		if err != nil || len(file.Docs) == 0 || !IsMapping(file.Docs[0]) || !utf8.ValidString(value) ||
			yaml.Unmarshal([]byte(text), &want) != nil || want == nil || strings.Contains(strings.ToLower(text), ".nan") {
			return
		}
		if file.Set(file.Docs[0], "k", String(value)) != nil {
			return
		}
		out, err := file.Bytes(t.Context())
		if err != nil {
			return // a refusal is safe, and the table tests say what must be accepted
		}
		want["k"] = value
		if err := yaml.Unmarshal(out, &got); err != nil || !reflect.DeepEqual(got, want) || bytes.HasPrefix(out, []byte(bom)) != strings.HasPrefix(text, bom) {
			t.Fatalf("got %q (%v), want %v", out, err, want)
		}
	})
}
