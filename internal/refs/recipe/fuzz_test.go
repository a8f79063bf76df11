package recipe

import (
	"strings"
	"testing"
)

func FuzzEscapedTextStaysLiteral(f *testing.F) {
	f.Add("--home=${HOME} $$ ${image a.io/x:${version}} ${")
	f.Add("a\x00b")
	f.Fuzz(func(t *testing.T, text string) {
		texts, err := Bundle{}.expand(strings.ReplaceAll(text, "${", "$${"))
		if err != nil && strings.Contains(text, "\x00") {
			return
		}
		if err != nil || len(texts) != 1 {
			t.Fatalf("got %q, %v", texts, err)
		}
		if parts, err := split(texts[0]); err != nil || len(parts) != 1 || parts[0] != (Part{Text: text}) {
			t.Fatalf("got %+v, %v", parts, err)
		}
	})
}

// A sample comes from the bundle, so whatever it holds, it must not add a placeholder or break out of a JSON string.
func FuzzSampleAddsNoPlaceholder(f *testing.F) {
	f.Add(`{"a": "${image a.io/x:${sample A b}}"}`, "1.2")
	f.Add("${sample A b} ${prefix a.io} ${earlier 2}", "${file https://a.io/x}")
	f.Add(`"${sample A b}"`, `1", "a`)
	f.Fuzz(func(t *testing.T, text, sample string) {
		b := Bundle{Version: "1.2.3", Sample: func(string, string) []string { return []string{sample} }}
		texts, err := b.expand(text)
		if err != nil {
			return
		}
		if len(texts) > maxValues {
			t.Fatalf("%d values", len(texts))
		}
		for _, expanded := range texts {
			for _, special := range []string{"$", "{", "}", `"`, `\`, " ", "\n"} {
				if strings.Count(expanded, special) > strings.Count(text, special) {
					t.Fatalf("%q gained a %q", expanded, special)
				}
			}
			parts, err := split(expanded)
			if want := 2*strings.Count(expanded, "${") + 1; err == nil && len(parts) != want {
				t.Fatalf("%q has %d parts, want %d", expanded, len(parts), want)
			}
		}
	})
}
