package scan

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

func FuzzTokensFindAReferenceAfterAnyText(f *testing.F) {
	f.Add("run --image=redis:7 ${A:-a.io/b:1}\\n# c/d\nhttps://a.io/x?y=1;")
	f.Fuzz(func(t *testing.T, before string) {
		const image = "quay.io/a/b:1"
		text := before + "\n" + image
		var last token
		for next := range tokens(text) {
			if next.start < last.end || next.end <= next.start || strings.ContainsAny(text[next.start:next.end], " \t\r\n") {
				t.Fatalf("%+v follows %+v", next, last)
			}
			last = next
		}
		if text[last.start:last.end] != image || last.templated {
			t.Fatalf("the last token is %+v", last)
		}
	})
}

func FuzzMatchesCoverExactlyTheirReference(f *testing.F) {
	f.Add("run --image=redis:7 4.2:quay.io/a/b:1, oci://ghcr.io/c/d:2.")
	f.Add("image: 'a/b:1.0'\nlist:\n- https://a.io/crds.tgz\n- repository: a/b\n  tag: v1\n")
	f.Add(`[{"image": "a.io\/b:1", "x": "é a.io/c:2"}]`)
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) {
			return
		}
		text, _ := json.Marshal(map[string]string{"x": value})
		file, err := splice.Parse(t.Context(), text)
		if err != nil {
			t.Fatal(err)
		}
		found, err := Find(t.Context(), file)
		if err != nil {
			return
		}
		const mirrored = "m.test/olm/x:1"
		replaced := map[Span]bool{}
		for _, match := range found.Matches {
			if match.Form != Full {
				continue
			}
			if image, err := ref.Parse(match.Text); err != nil || image != match.Image {
				t.Fatalf("%q was matched as %s", match.Text, match.Image)
			}
			if match.Kind != "" {
				match.Span.Replace(mirrored)
				replaced[match.Span] = true
			}
		}
		out, err := file.Bytes(t.Context())
		if err != nil {
			return // splice refuses what it cannot verify
		}
		var after struct{ X string }
		if err := json.Unmarshal(out, &after); err != nil || strings.Count(after.X, mirrored) < len(replaced) || len(replaced) == 0 && !slices.Equal(out, text) {
			t.Fatalf("%d replacements gave %s (%v)", len(replaced), out, err)
		}
	})
}
