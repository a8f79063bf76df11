package repoint

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
)

func TestMain(m *testing.M) {
	// One seed, so that a failure repeats; -rapid.seed tries others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// styles write a value in each way that YAML has, below a key at no indentation.
func styles() []func(string) string {
	indent := func(s string) string { return "  " + strings.ReplaceAll(strings.TrimSuffix(s, "\n"), "\n", "\n  ") }
	return []func(string) string{
		func(s string) string { return "|\n" + indent(s) },
		func(s string) string { return "&anchor !!str |2+ # a.io/comment:1\n" + indent(s) + "\n" },
		strconv.Quote,
		func(s string) string { return strings.ReplaceAll(strconv.QuoteToASCII(s), "/", `\x2f`) },
		func(s string) string { return strings.ReplaceAll(strconv.Quote(s), " ", "\\\n  \\ ") },
		// The rest fold, and so are for text with no line break.
		func(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" },
		func(s string) string { return ">-\n" + indent(strings.ReplaceAll(s, " ", "\n")) },
		func(s string) string { return strings.ReplaceAll(s, " ", "\n  ") + " # a.io/comment:1" },
	}
}

// The expected file comes from the same writer with the mirror's name, so any other changed byte shows.
func TestEveryStyleChangesInTheReferenceAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := styles()
		words := rapid.SliceOfN(rapid.SampledFrom([]string{"é日本😀", "it's", `say"so`, `a\b`, "db:5432", "%[1]s", "--image=%[1]s", "k=%[1]s;l=%[1]s3"}), 0, 4).Draw(t, "words")
		first := all[rapid.IntRange(0, len(all)-1).Draw(t, "style")]
		outer := rapid.SliceOfN(rapid.IntRange(-1, 4), 0, 2).Draw(t, "outer")
		before := rapid.SampledFrom([]string{"", "\ufeff", "---\n", "a: é\n---\n", "a: 1\na: 2\n", "# a.io/comment:1\n", "description: a.io/x:1\n"}).Draw(t, "before")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		write := func(image string) []byte {
			text := "key: " + first(fmt.Sprintf(strings.Join(append(words, "%[1]s"), " "), image)) + "\nlast: 1\n"
			for _, style := range outer {
				if style < 0 {
					inJSON, _ := json.Marshal([]string{text})
					text, style = string(inJSON), 5
				}
				text = "key: " + all[style](text) + "\nlast: 1\n"
			}
			return []byte(strings.ReplaceAll(before+text, "\n", newline))
		}
		s, files := testBundle("op", "1.0.0"), map[string][]byte{csvPath: []byte(csv("a.io/op:1")), "manifests/x.yaml": write("a.io/x:1")}
		needs, err := s.Scan(t.Context(), files, nil)
		if err != nil || len(needs.Findings) > 0 {
			t.Fatalf("%v %v in\n%s", err, needs, files["manifests/x.yaml"])
		}
		out, err := s.Rewrite(t.Context(), files, mirrored(s, needs))
		// New text is written with no needless escape.
		plain := func(text []byte) string { return strings.NewReplacer(`\`, "", "x2f", "/").Replace(string(text)) }
		got, want := out["manifests/x.yaml"], write("m.test/olm/a.io/x:1")
		if err != nil || !bytes.Equal(got, want) && (!bytes.Contains(want, []byte(`\x2f`)) || plain(got) != plain(want)) {
			t.Fatalf("%v\ngot:\n%s\nwant:\n%s", err, got, want)
		}
	})
}

// FuzzRewrite asks that any bundle that can be scanned is rewritten or refused, the same way each time.
func FuzzRewrite(f *testing.F) {
	f.Add(csv("a.io/op:1", "env: [{name: A, value: &a 'b=a.io/x:1'}]", "args:", "- >", "  --image=redis:7"))
	f.Add(withSamples(csv(`"a.io/\x6fp:1"`), `[{"image": {"registry": "a.io", "repository": "b", "tag": "1"}, "crds": "https://a.io/crds.tgz"}]`))
	f.Add(`{"kind": "ClusterServiceVersion", "spec": {"relatedImages": [{"image": "a.io\/b"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s := configured(config.Recipe{Env: map[string]string{"A": "b"}, Args: []string{"--image=c"}})
		s.Config.Cluster.PullSecret = "creds"
		files := map[string][]byte{csvPath: []byte(text)}
		needs, err := s.Scan(t.Context(), files, nil)
		if err != nil {
			return
		}
		b := mirrored(s, needs)
		out, err := s.Rewrite(t.Context(), files, b)
		again, againErr := s.Rewrite(t.Context(), files, mirrored(s, needs))
		if string(files[csvPath]) != text || (err == nil) != (againErr == nil) || !maps.EqualFunc(out, again, bytes.Equal) {
			t.Fatal("the input changed, or two runs differ")
		}
		if err != nil {
			return
		}
		if _, err := yaml.YAMLToJSON([]byte(text)); err == nil {
			if _, err := yaml.YAMLToJSON(out[csvPath]); err != nil {
				t.Fatalf("Kubernetes read the old file and not the new: %v\n%s", err, out[csvPath])
			}
		}
	})
}

// BenchmarkBundle scans and rewrites a 40 KB CSV beside a CRD of 1 MB, with and without an image in the CRD.
func BenchmarkBundle(b *testing.B) {
	var env []string
	for n := range 40 {
		env = append(env, fmt.Sprintf("- {name: RELATED_IMAGE_%d, value: 'a.io/operand:%[1]d'}", n))
	}
	text := csv("a.io/op:1", append([]string{"env:"}, env...)...) + "  description: |\n" + strings.Repeat("    Words about the operator.\n", 1200)
	var crd strings.Builder
	for n := 0; crd.Len() < 1<<20; n++ {
		fmt.Fprintf(&crd, "field%d:\n  description: |-\n    A field of a pod.\n    More info: https://kubernetes.io/docs/concepts\n  type: string\n", n)
	}
	for name, tail := range map[string]string{"plain CRD": "", "CRD with an image": "image:\n  default: a.io/x:1\n"} {
		b.Run(name, func(b *testing.B) {
			s, files := testBundle("op", "1.0.0"), asBytes(map[string]string{csvPath: text, crdPath: crd.String() + tail})
			b.SetBytes(int64(len(text) + crd.Len()))
			b.ReportAllocs()
			for b.Loop() {
				needs, err := s.Scan(b.Context(), files, nil)
				if err == nil {
					_, err = s.Rewrite(b.Context(), files, mirrored(s, needs))
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
