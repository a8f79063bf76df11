package catalog_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// canonical is a package as Write gives it. The embedded object is {"image":"old"}.
const canonical = `{"defaultChannel":"stable","name":"a","schema":"olm.package","x-big":123456789012345678901234567890}
{"entries":[{"name":"a.v1"}],"name":"old","package":"a","schema":"olm.channel"}
{"entries":[{"name":"a.v1"},{"name":"a.v2","replaces":"a.v1","x-note":"<b> \\\" \\"}],"name":"stable","package":"a","schema":"olm.channel","x-on":true}
{"image":"example.com/a:1","name":"a.v1","package":"a","properties":[{"type":"olm.package","value":{"packageName":"a","version":"1.9.0"}}],"schema":"olm.bundle"}
{"image":"example.com/a:2","name":"a.v2","package":"a","properties":[{"type":"olm.package","value":{"packageName":"a","version":"1.10.0"}},{"type":"olm.bundle.object","value":{"data":"eyJpbWFnZSI6Im9sZCJ9"}},{"type":"olm.csv.metadata","value":{"annotations":{"image":"old"},"x-size":1.50}}],"relatedImages":[{"image":"","name":"empty"},{"image":"example.com/tagless","x-arch":"arm"},{"image":"oci://example.com/chart:1"}],"schema":"olm.bundle"}
{"entries":[{"message":"p","reference":{"schema":"olm.package"}},{"message":"c","reference":{"name":"old","schema":"olm.channel"}},{"message":"b","reference":{"name":"a.v1","schema":"olm.bundle"}}],"package":"a","schema":"olm.deprecations"}
{"package":"a","schema":"x.note","text":"one"}
{"package":"a","schema":"x.note","text":"two"}
`

const otherBlobs = `{"package":"absent","schema":"x.note"}
{"schema":"x.loose"}
`

func files(pairs ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return fsys
}

func load(t *testing.T, pairs ...string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Load(t.Context(), files(pairs...), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func everything(p *catalog.Package) *model.Package {
	kept := &model.Package{Name: p.Name, DefaultChannel: p.DefaultChannel, Channels: p.Channels}
	for _, b := range p.Bundles {
		kept.Bundles = append(kept.Bundles, &model.Bundle{Name: b.Name})
	}
	return kept
}

func write(t *testing.T, c *catalog.Catalog, kept *model.Package) string {
	t.Helper()
	var out strings.Builder
	if err := errors.Join(c.Write(&out, kept), c.WriteOthers(&out)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSameContentGivesSameBytes(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(canonical+otherBlobs), "\n")
	reversed := slices.Clone(lines)
	slices.Reverse(reversed)
	asYAML := `# a comment
---
schema: olm.package
x-big: 123456789012345678901234567890
name: a
defaultChannel: stable
---
---
<<: {package: a, name: overridden}
schema: olm.channel
name: stable
x-on: yes
entries:
- name: a.v2
  replaces: &first a.v1
  skips: []
  x-note: '<b> \" \'
- name: *first
`
	for name, source := range map[string][]string{
		"as written":     {"catalog.json", canonical + otherBlobs},
		"spaced":         {"index", "\uFEFF" + strings.NewReplacer(`":`, `" : `, `,"`, ",\r\n\t\"").Replace(strings.Join(reversed, ""))},
		"JSON with ---":  {"a.yaml", strings.Join(lines, "\n---\n")},
		"YAML and files": {"z/a.yml", "\uFEFF" + strings.ReplaceAll(asYAML, "\n", "\r\n"), "b.json", lines[1], "c.json", strings.Join(lines[3:], "\n"), "empty.yaml", ""},
		"ignored files": {
			"a/catalog.json", canonical + otherBlobs, "a/.indexignore", "# not ours\r\nobjects/\r\n*.bak.json\r\n", "a/objects/csv.yaml", "kind: X",
			"a/catalog.bak.json", canonical, "README.md", "# Catalog\n\nSee: this: that", "OWNERS", "approvers: [x]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, source...)
			if diff := cmp.Diff(canonical+otherBlobs, write(t, c, everything(c.Package("a")))); diff != "" {
				t.Error(diff)
			}
			if err := c.Package("a").Check(); err != nil || !slices.Equal(c.Names(), []string{"a"}) {
				t.Errorf("got %v and packages %v", err, c.Names())
			}
		})
	}
}

func TestGraphIsInMemory(t *testing.T) {
	p := load(t, "c.json", canonical).Package("a")
	b := p.Bundles[1]
	got := []string{p.DefaultChannel, p.Channels[1].Head, b.Name, b.Version, b.Image}
	want := []string{"stable", "a.v2", "a.v2", "1.10.0", "example.com/a:2", "", "example.com/tagless", "oci://example.com/chart:1"}
	if diff := cmp.Diff(want, append(got, b.Related...)); diff != "" {
		t.Error(diff)
	}
}

func TestDeprecationsOfWhatIsDroppedArePruned(t *testing.T) {
	c := load(t, "c.json", canonical)
	kept := everything(c.Package("a"))
	kept.Bundles, kept.Channels = kept.Bundles[1:], []model.Channel{{Name: "stable", Entries: kept.Channels[1].Entries[1:]}}
	want := `{"entries":[{"message":"p","reference":{"schema":"olm.package"}}],"package":"a","schema":"olm.deprecations"}`
	if got := write(t, c, kept); !strings.Contains(got, want) || strings.Contains(got, `"name":"a.v1"`) {
		t.Errorf("got %s", got)
	}
}

func TestReplaceSwapsOnePackage(t *testing.T) {
	c := load(t, "c.json", strings.ReplaceAll(canonical, `"a"`, `"b"`))
	if err := c.Replace(t.Context(), "a", strings.NewReader(canonical+otherBlobs)); err != nil {
		t.Fatal(err)
	}
	if err := c.Replace(t.Context(), "b", strings.NewReader("")); err != nil {
		t.Fatal(err)
	}
	if got := write(t, c, everything(c.Package("a"))); got != canonical || c.Package("b") != nil {
		t.Errorf("got packages %v and %s", c.Names(), got)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		canonical[:200]:               "ends in the middle",
		`{"schema":"x" "n":1}`:        "invalid character",
		"kind: Deployment":            "no schema field",
		"- a list":                    "no schema field",
		"schema: x\n  bad: indent":    "line 2",
		"schema: x\nsize: .inf":       "line 2",
		"schema: olm.bundle\nname: b": "names no package",
	} {
		_, err := catalog.Load(t.Context(), files("dir/c.yaml", text), t.TempDir())
		if got := fmt.Sprint(err); !strings.Contains(got, "dir/c.yaml") || !strings.Contains(got, want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	aliasBomb := "schema: x\na0: &a0 [x, x, x, x, x, x, x, x]\n"
	for n := 1; n < 20; n++ {
		aliasBomb += fmt.Sprintf("a%d: &a%d [%s]\n", n, n, strings.Repeat(fmt.Sprintf("*a%d, ", n-1), 8))
	}
	many := fstest.MapFS{}
	for n := range 100_001 {
		many[fmt.Sprint(n)] = &fstest.MapFile{}
	}
	for name, fsys := range map[string]fstest.MapFS{
		"deep JSON":    files("c", `{"a":`+strings.Repeat("[", 1000)),
		"deep YAML":    files("c", "a: "+strings.Repeat("[", 1000)+strings.Repeat("]", 1000)),
		"big JSON":     files("c", `{"a":"`+strings.Repeat("x", 65<<20)),
		"dense JSON":   files("c", `{"a":[`+strings.Repeat("1,", 2_000_001)),
		"long YAML":    files("c", "a: |\n"+strings.Repeat(" x\n", 2_000_001)),
		"aliases":      files("c", aliasBomb),
		"alias itself": files("c", "a: &a [*a]"),
		"many files":   many,
	} {
		if _, err := catalog.Load(t.Context(), fsys, t.TempDir()); !errors.Is(err, catalog.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func repoint(e *catalog.Entry) error {
	e.SetImage("mirror.example.com/" + e.Name())
	e.EditRelated(func(image string) (string, bool) { return strings.TrimPrefix(image, "oci://"), image != "" }, []string{"example.com/tagless"})
	return e.EditManifests(func(document []byte) ([]byte, error) {
		return bytes.ReplaceAll(document, []byte("old"), []byte("new")), nil
	})
}

func TestEditChangesOnlyTheEditedFields(t *testing.T) {
	var out strings.Builder
	if err := catalog.Edit(&out, strings.NewReader(canonical+otherBlobs), repoint); err != nil {
		t.Fatal(err)
	}
	want := strings.NewReplacer(
		"example.com/a:", "mirror.example.com/a.v", "oci://", "", `{"image":"","name":"empty"},`, "", `{"image":"old"}`, `{"image":"new"}`,
		"eyJpbWFnZSI6Im9sZCJ9", base64.StdEncoding.EncodeToString([]byte(`{"image":"new"}`)),
		`"1.9.0"}}],`, `"1.9.0"}}],"relatedImages":[{"image":"example.com/tagless","name":""}],`,
	).Replace(canonical + otherBlobs)
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestEditRefusesWhatOpmWould(t *testing.T) {
	related := strings.Replace(canonical, "oci://", "", 1)
	for want, text := range map[string]string{
		"invalid image pull spec": canonical,
		"multiple channel heads":  strings.Replace(related, `"replaces":"a.v1",`, "", 1),
		"illegal base64":          strings.Replace(related, "eyJpbWFn", "!", 1),
		"olm.csv.metadata":        strings.Replace(related, `{"image":"old"}`, "7", 1),
		"cannot deprecate":        strings.Replace(related, `"name":"old","schema"`, `"name":"gone","schema"`, 1),
	} {
		err := catalog.Edit(io.Discard, strings.NewReader(text), func(*catalog.Entry) error { return nil })
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestManifestsGivesYAMLObjectsAsJSON(t *testing.T) {
	text := strings.Replace(canonical, "eyJpbWFnZSI6Im9sZCJ9", base64.StdEncoding.EncodeToString([]byte("kind: Service\n")), 1)
	var entries []*catalog.Entry
	err := load(t, "c.json", text).Entries("a", func(e *catalog.Entry) error {
		entries = append(entries, e)
		return nil
	})
	if err != nil || len(entries) != 2 {
		t.Fatalf("got %d entries and %v", len(entries), err)
	}
	got, err := entries[1].Manifests()
	if want := `[{"kind":"Service"} {"annotations":{"image":"old"},"x-size":1.50}]`; err != nil || fmt.Sprintf("%s", got) != want {
		t.Errorf("got %s and %v", got, err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(canonical)
	f.Add("schema: olm.package\nname: &a a\nx: {<<: [{k: *a}], n: 0x1F}\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := catalog.Load(t.Context(), files("c.yaml", text), t.TempDir())
		if err != nil {
			return
		}
		for _, name := range c.Names() {
			var first strings.Builder
			if p := c.Package(name); p.Check() != nil || c.Write(&first, everything(p)) != nil {
				continue
			}
			again := load(t, "c.json", first.String())
			if second := write(t, again, everything(again.Package(name))); second != first.String() {
				t.Errorf("%s was written back as %s", first.String(), second)
			}
		}
	})
}
