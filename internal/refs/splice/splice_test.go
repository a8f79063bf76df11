package splice

import (
	"strings"
	"testing"
)

const bom = "\ufeff"

func parse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse(t.Context(), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func expect(t *testing.T, f *File, want string) {
	t.Helper()
	got, err := f.Bytes(t.Context())
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestReplaceKeepsAllOtherBytes(t *testing.T) {
	for name, c := range map[string]struct{ in, text, want string }{
		"comment":               {"k:   old/x # old/x\n", "new", "k:   new # old/x\n"},
		"BOM and CRLF":          {bom + "a: é\r\nk: old/x\r\n", "new", bom + "a: é\r\nk: new\r\n"},
		"BOM on the line":       {bom + "k: old/x", "new", bom + "k: new"},
		"BOM before JSON":       {bom + `{"k": "old/x"}`, "new", bom + `{"k": "new"}`},
		"invalid UTF-8 in JSON": {bom + "{\"a\": \"\xff\", \"k\": \"old/x\"}", "new", bom + "{\"a\": \"\xff\", \"k\": \"new\"}"},
		"wide runes":            {"{é日本: 😀, k: old/x}", "new", "{é日本: 😀, k: new}"},
		"line separator":        {"a: \"x\u2028  y\"\nk: old/x\n", "new", "a: \"x\u2028  y\"\nk: new\n"},
		"anchor and tag":        {"k: !!str &a old/x\nb: *a\n", "new", "k: !!str &a new\nb: *a\n"},
		"non-specific tag":      {"k: ! old/x\n", "new", "k: ! new\n"},
		"that tag and anchor":   {"k: ! &a old/x\n", "new", "k: ! &a new\n"},
		"duplicate key":         {"k: old/x\nk: old/x\n", "new", "k: old/x\nk: new\n"},
		"single quotes":         {"k: 'it''s\n  old/x'\n", "n'w", "k: 'it''s\n  n''w'\n"},
		"escapes":               {`k: "\t\u00e9\"\x6fld\u002fx\n"`, `n"w`, `k: "\t\u00e9\"n\"w\n"`},
		"escaped line break":    {"k: \"a ol\\\n   d/x\\ b\"\n", "new", "k: \"a new\\ b\"\n"},
		"folded":                {"k: >- # old/x\n  a\n\n  old/x\n  b\n", "new", "k: >- # old/x\n  a\n\n  new\n  b\n"},
		"literal":               {"k: |2+\n    # a\n  old/x\n\n", "new", "k: |2+\n    # a\n  new\n\n"},
		"plain cannot hold":     {"k: a\n  old/x # c\n", "[::1]/x", "k: \"a [::1]/x\" # c\n"},
		"JSON surrogate pair":   {"{\n\t\"k\": \"\\ud83d\\ude00 old\\/x\"}", "new", "{\n\t\"k\": \"\\ud83d\\ude00 new\"}"},
		"second document":       {"a: b\n---\n---\nk: old/x\n", "new", "a: b\n---\n---\nk: new\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := parse(t, c.in)
			n := Get(f.Docs[len(f.Docs)-1], "k")
			at := strings.Index(n.Value, "old/x")
			f.Replace(n, at, at+len("old/x"), c.text)
			expect(t, f, c.want)
		})
	}
}

func TestAppendFollowsTheFilesStyle(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"block":           {"l:\n- a # c\nz: 1\n", "l:\n- a # c\n- name: n1\nz: 1\n"},
		"indented, CRLF":  {"l:\r\n    -   a: b\r\n", "l:\r\n    -   a: b\r\n    - name: n1\r\n"},
		"anchored list":   {"l: &l\n- a\n", "l: &l\n- a\n- name: n1\n"},
		"absent":          {"a:\n  b: c", "a:\n  b: c\nl:\n- name: n1"},
		"after null":      {"a:\n", "a:\nl:\n- name: n1\n"},
		"after flow":      {"a: [b,\n  {c: d}, # ]\n ]\n", "a: [b,\n  {c: d}, # ]\n ]\nl:\n- name: n1\n"},
		"after kept text": {"a: |+\n  b\n\n", "a: |+\n  b\n\nl:\n- name: n1\n"},
		"after last text": {"a: |\n  b", "a: |-\n  b\nl:\n- name: n1"},
		"empty":           {"l:\nz: 1\n", "l: [{name: n1}]\nz: 1\n"},
		"null":            {"l: ~ # c\n", "l: [{name: n1}] # c\n"},
		"empty flow":      {"l: []\n", "l: [{name: n1}]\n"},
		"flow":            {"{l: [a, b,]}", "{l: [a, b, {name: n1},]}"},
		"JSON":            {`{"a":1}`, `{"a":1, "l": [{"name": "n1"}]}`},
		"indented JSON":   {"{\"l\": [\n  1\n]}", "{\"l\": [\n  1,\n  {\"name\": \"n1\"}\n]}"},
		"merged":          {"b: &b {l: [a]}\n<<: *b\n", "b: &b {l: [a, {name: n1}]}\n<<: *b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := parse(t, c.in)
			if err := f.Append(f.Docs[0], "l", Mapping("name", "n1")); err != nil {
				t.Fatal(err)
			}
			expect(t, f, c.want)
		})
	}
}

func TestSetQuotesWhatWouldNotStayText(t *testing.T) {
	for value, want := range map[string]string{"on": `"on"`, "1.10": `"1.10"`, "a: b\n- c": `"a: b\u000a- c"`, "": `""`, "--a=b": "--a=b"} {
		f := parse(t, "k: |\n  old\nz: 1\n")
		if err := f.Set(f.Docs[0], "k", String(value)); err != nil {
			t.Fatal(err)
		}
		expect(t, f, "k: "+want+"\nz: 1\n")
	}
}

func TestSetRefusesToChangeOtherValues(t *testing.T) {
	for _, text := range []string{"k: &a x\nb: *a\n", "k: {a: b}\n"} {
		if f := parse(t, text); f.Set(f.Docs[0], "k", String("v")) == nil {
			t.Errorf("%q: no error", text)
		}
	}
}

func TestVerificationCatchesAChangeOfType(t *testing.T) {
	f := parse(t, "k: 12\n")
	f.Replace(Get(f.Docs[0], "k"), 0, 1, "a")
	if out, err := f.Bytes(t.Context()); err == nil {
		t.Errorf("a number became the string %q", out)
	}
}

func TestParseRefuses(t *testing.T) {
	for name, text := range map[string]string{
		"deep JSON":         strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2),
		"deep YAML":         strings.Repeat("- ", MaxDepth+2) + "a",
		"UTF-16":            "\xff\xfea\x00",
		"UTF-16BE":          "\xfe\xff\x00a",
		"UTF-16 mark alone": "\xff\xfe",
		"broken":            "a: [",
	} {
		if _, err := Parse(t.Context(), []byte(text)); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestGetEndsOnAMappingThatMergesItself(t *testing.T) {
	found := Get(parse(t, "&a {<<: [*a, *a, *a]}").Docs[0], "k")
	if found != nil {
		t.Errorf("found %v", found)
	}
}
