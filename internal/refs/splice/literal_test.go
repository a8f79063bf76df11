package splice

import (
	"reflect"
	"strings"
	"testing"
)

// longLines fills a literal past minLiteral, wherever a test's text has "@".
func longLines(text string) []byte {
	lines := strings.Split(text, "\n")
	for n, line := range lines {
		if strings.Contains(line, "@") {
			lines[n] = strings.TrimSuffix(strings.Repeat(strings.Replace(line, "@", strings.Repeat("word ", 20), 1)+"\n", 3), "\n")
		}
	}
	return []byte(strings.Join(lines, "\n"))
}

func TestTheParserIsSparedALongLiteral(t *testing.T) {
	shorter, emptied := emptyLiterals(longLines("a: |-\n  first\n  @\n  last\nb: |\n  short\n  one\n"))
	if want := "a: |-\n  first\n\n\n\n  last\nb: |\n  short\n  one\n"; string(shorter) != want {
		t.Fatalf("the parser gets %q, want %q", shorter, want)
	}
	docs, err := decodeYAML(t.Context(), shorter)
	if err != nil {
		t.Fatal(err)
	}
	emptied.restore(docs[0])
	if got, want := Text(docs[0], "a"), string(longLines("first\n@\nlast")); got != want || len(emptied) > 0 {
		t.Errorf("got %q with %d literals left, want %q", got, len(emptied), want)
	}
}

func FuzzLiteralsParseAsTheyWouldWhole(f *testing.F) {
	for _, text := range []string{
		"a: |\n  first\n  @\n\n \n     \n    @\té\n  \t\n  last\n   \n\nb: |-\n  @\n  @",
		"- &x |\n  first\n  @\n  last\n- *x\n--- |\n one\n @\n two\n",
		"a: &x\n  |\n  first\n  @\n  last\n",
		"a: \"quoted |\n  first\n  @\n  last\"\n",
		"a: >\n  folded |\n    first\n    @\n    last\n",
		"a: # no literal |\n  b: 1\n  c: @\n  d: 2\n",
		"a:\n  b: |\n  c: 1\n  d: @\n  e: 2\n",
		"a: |2\n    inner: |\n      first\n      @\n      last\n",
		"a: |\n  first\n  @\x07\n  last\n",
		"a: |\n  first\n  @\u2028b: 1\n  last\n",
		"a: |\r\n  first\r\n  @\r\n  last\r\n",
		"a: |\n  first\n  @\n \tb\n  last\n",
		"a: |\n  first\n  @\n  last\n]",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, short string) {
		text := longLines(short)
		file, err := Parse(t.Context(), text)
		if err == nil && file.IsJSON() || hasTagDirective(text) {
			return
		}
		want, wantErr := decodeYAML(t.Context(), text)
		if _, bomErr := measureBOM(text); bomErr == nil && (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(file.Docs, want) {
			t.Fatalf("%q: got the error %v, want %v, or else another tree", text, err, wantErr)
		}
	})
}
