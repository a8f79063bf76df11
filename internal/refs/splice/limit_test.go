package splice

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func countNodes(nodes []*yaml.Node) int {
	count := len(nodes)
	for _, n := range nodes {
		count += countNodes(n.Content)
	}
	return count
}

func FuzzEntriesBoundTheNodes(f *testing.F) {
	for _, text := range []string{"a", "[?,?,?]", "{a,b,c}", "- - -\n-", "? ? ? a", "---\n---\n---", "[a: ,b: ]", "-\u2028-\u2028-\u2028-", `{"a":{"b":[1]}}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse(t.Context(), []byte(text)); err == nil && countNodes(file.Docs) > 1+2*countEntries([]byte(text)) {
			t.Errorf("%d nodes from %d entries", countNodes(file.Docs), countEntries([]byte(text)))
		}
	})
}

func TestTagDirectiveIsRefused(t *testing.T) {
	if _, err := Parse(t.Context(), []byte("%TAG ! tag:long\n---\n[!a 1, !a 2]")); err == nil {
		t.Error("no error")
	}
	parse(t, "image: a.io/b:%TAG %")
}

func TestWideMappingsAreReadAsNarrowOnesAre(t *testing.T) {
	for _, width := range []int{0, maxUnindexed} {
		var text strings.Builder
		for n := range width {
			fmt.Fprintf(&text, "k%d: 0\n", n)
		}
		file := parse(t, text.String()+"a: 1\n<<: {a: 3, b: 4}\na: 2\n")
		doc := file.Docs[0]
		read := func() (text string) {
			for range maxSlowLookUps { // so that the last uses the index
				text = Text(doc, "a") + Text(doc, "b") + Text(doc, "c")
			}
			return text
		}
		before := read()
		for key, value := range map[string]string{"a": "5", "c": "6"} {
			if err := file.Set(doc, key, String(value)); err != nil {
				t.Fatal(err)
			}
		}
		if after := read(); before != "24" || after != "546" {
			t.Errorf("with %d more keys: got %s, then %s", width, before, after)
		}
	}
}
