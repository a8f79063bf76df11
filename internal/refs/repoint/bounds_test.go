package repoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// times repeats a text, with each @N replaced by the count so far.
func times(n int, text string) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.ReplaceAll(text, "@N", strconv.Itoa(i)))
	}
	return out.String()
}

func beside(text string) map[string]string {
	return map[string]string{csvPath: csv("a.io/op:1"), "manifests/x.yaml": "image: a.io/x:1\n" + text}
}

func deployments(anchors, list string) map[string]string {
	return map[string]string{csvPath: "kind: ClusterServiceVersion\n" + anchors + "\nspec: {install: {spec: {deployments: [" + list + "]}}}\n"}
}

func pod(name, spec string) string {
	return "{name: " + name + ", spec: {template: {spec: {" + spec + "}}}},"
}

// layouts are bundles whose size is in proportion to n, each in a shape that invites quadratic work.
var layouts = map[string]func(n int) map[string]string{
	"duplicate keys": func(n int) map[string]string { return beside(times(8*n, "value: a\n")) },
	"wide item":      func(n int) map[string]string { return beside("x:\n-\n" + times(n, "  k@N: a.io/x:@N\n")) },
	"one line":       func(n int) map[string]string { return beside("x: [" + times(n, "é, a.io/x:@N, ") + "]") },
	"one value":      func(n int) map[string]string { return beside("x: " + times(n, "a.io/x:@N ")) },
	"comment lines": func(n int) map[string]string {
		return beside("x: |\n  a/b" + times(n, strings.Repeat(" ", 200)) + "\n" + times(4*n, "  #\n"))
	},
	"documents":        func(n int) map[string]string { return beside(times(n, "---\nimage: a.io/x:@N\n")) },
	"JSON in a string": func(n int) map[string]string { return beside("x: '[" + times(n, `{"image": "a.io/x:@N"},`) + "1]'") },
	"YAML in a string": func(n int) map[string]string { return beside("x: |\n  a: [" + times(n, "a.io/x:@N, ") + "]\n") },
	"many strings":     func(n int) map[string]string { return beside(times(n, "k@N: '[\"a.io/x:@N\"]'\n")) },
	"aliases": func(n int) map[string]string {
		return beside("a: &a {" + times(2*n, "k@N: 1, ") + "}\nb: [" + times(2*n, "*a, ") + "]")
	},
	"merge keys": func(n int) map[string]string {
		return beside("a: &a {<<: [" + times(n, "*a, ") + "], " + times(n, "k@N: 1, ") + "}\nb: [" + times(n, "{<<: *a}, ") + "]")
	},
	"aliases of text": func(n int) map[string]string {
		return beside("a: &a " + times(100, "A/B ") + "\nb: [" + times(8*n, "*a, ") + "]")
	},
	"one base name": func(n int) map[string]string { return beside(times(n, "k@N: a.io/@N/x:1\n")) },
	"findings":      func(n int) map[string]string { return beside(times(n, "k@N: {image: a.io/x@N}\n")) },
	"env": func(n int) map[string]string {
		return map[string]string{csvPath: csv("a.io/op:1", "env: ["+times(n, "{name: RELATED_IMAGE_@N, value: 'a.io/x:@N'},")+"]")}
	},
	"relatedImages": func(n int) map[string]string {
		return map[string]string{csvPath: csv("a.io/op:1") + "  relatedImages:\n" + times(n, "  - {name: n@N, image: 'a.io/x:@N'}\n")}
	},
	"installModes": func(n int) map[string]string {
		return map[string]string{csvPath: csv("a.io/op:1") + "  installModes:\n" + times(2*n, "  - {type: t@N, supported: true}\n")}
	},
	"containers": func(n int) map[string]string {
		return deployments("", pod(times(n, "long"), "containers: ["+times(n, "{name: c@N, image: 'a.io/x:@N'},")+"]"))
	},
	"deployments": func(n int) map[string]string {
		return deployments("s: &s ["+times(n, "{name: s@N},")+"]", times(n/2, pod("a@N", "imagePullSecrets: *s")+pod("b@N", "")))
	},
}

func withEverySetting() Bundle {
	s := configured(config.Recipe{Env: map[string]string{"A": "b"}, Args: []string{"--c=d"}})
	s.Config.Cluster.PullSecret = "creds"
	return s
}

func scanAndRewrite(ctx context.Context, s Bundle, files map[string][]byte) error {
	needs, err := s.Scan(ctx, files, nil)
	if err == nil {
		_, err = s.Rewrite(ctx, files, mirrored(s, needs))
	}
	return err
}

// BenchmarkGrowth runs each layout at two sizes. Time and bytes should grow eightfold, as the size does.
func BenchmarkGrowth(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(layouts)) {
		for _, n := range []int{1500, 12000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				s, files := withEverySetting(), asBytes(layouts[name](n))
				b.ReportAllocs()
				for b.Loop() {
					if err := scanAndRewrite(b.Context(), s, files); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestEveryLayoutIsRewritten(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			for path, text := range run(t, withEverySetting(), layout(100)).files {
				if strings.Count(string(text), "a.io/") != strings.Count(string(text), "m.test/olm/a.io/") {
					t.Errorf("%s still names upstream:\n%s", path, text)
				}
			}
		})
	}
}

// countdown is canceled once it has been asked a number of times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancelingAtAnyPointIsAnErrorAndNoFinding(t *testing.T) {
	for name, layout := range layouts {
		files := asBytes(layout(2))
		for checks := 0; ; checks += 1 + checks/32 {
			ctx := &countdown{t.Context(), checks}
			err := scanAndRewrite(ctx, withEverySetting(), files)
			if ctx.left >= 0 {
				break
			}
			if !errors.Is(err, context.Canceled) || ctx.left < -20 {
				t.Fatalf("%s, canceled at check %d: got %v, %d checks later", name, checks, err, -ctx.left)
			}
		}
	}
}

func TestWhatWouldTakeTooMuchMemoryIsRefused(t *testing.T) {
	many := beside("")
	for n := range 6 {
		many[fmt.Sprint("manifests/", n)] = "x: " + times(maxMatches/6+1, "a/b ")
	}
	const entries = "limit of 250000 keys"
	for name, c := range map[string]struct {
		texts map[string]string
		want  string
	}{
		"dense YAML":       {beside("x: [" + times(splice.MaxEntries, "a,") + "]"), entries},
		"dense CSV":        {map[string]string{csvPath: csv("a.io/op:1") + times(splice.MaxEntries, "a:\n")}, entries},
		"dense in strings": {beside(times(2, `x: "[`+times(splice.MaxEntries/2, `1\x2c`)+"a/b]\"\n")), entries},
		"long":             {beside("x: " + strings.Repeat("a", splice.MaxBytes)), "limit of 16 MiB"},
		"many files":       {many, "limit of 100000 references"},
		"many CSVs":        {beside(times(maxCSVs, "---\nkind: ClusterServiceVersion\n")), "limit of 64 ClusterServiceVersions"},
		"CSVs by images":   {beside(times(500, "k@N: a.io/x:@N\n") + times(60, "---\nkind: ClusterServiceVersion\n")), "limit of 25000 relatedImages"},
		"indentation": {map[string]string{
			csvPath:            "kind: ClusterServiceVersion\nspec:\n" + strings.Repeat(" ", 1<<20) + "a: b\n",
			"manifests/x.yaml": times(20, "k@N: a.io/x:@N\n"),
		}, "indentation is over the limit"},
	} {
		err := scanAndRewrite(t.Context(), testBundle("op", "1.0.0"), asBytes(c.texts))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
