package catalog_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// flaws maps each part of package a that fails its check to the reason.
func flaws(p *catalog.Package) map[string]string {
	if err := p.Check(); err != nil {
		return map[string]string{"package": err.Error()}
	}
	all := map[string]error{}
	for _, channel := range p.Channels {
		all[channel.Name] = p.CheckChannel(channel.Name)
		for _, e := range channel.Entries {
			all[e.Name] = p.Bundle(e.Name).Check()
		}
	}
	found := map[string]string{}
	for part, err := range all {
		if err != nil {
			found[part] = err.Error()
		}
	}
	return found
}

func TestFlawBelongsToTheSmallestPart(t *testing.T) {
	first := strings.Split(canonical, "\n")[3] + "\n"
	for _, c := range []struct{ old, new, part, want string }{
		{`"replaces":"a.v1",`, "", "stable", "multiple channel heads"},
		{`[{"name":"a.v1"},`, `[{"name":"a.v1","replaces":"a.v2"},`, "stable", "cycle"},
		{`[{"name":"a.v1"}]`, `[]`, "old", "no entry"},
		{`[{"name":"a.v1"}]`, `7`, "old", "cannot unmarshal"},
		{`[{"name":"a.v1"}]`, "[" + strings.Repeat("{},", 5000) + "{}]", "old", "5000 entries"},
		{`"name":"old","package"`, `"name":"stable","package"`, "stable", "2 olm.channel blobs"},
		{`[{"name":"a.v1"}]`, `[{"name":"a.v0"}]`, "a.v0", "no olm.bundle blob"},
		{`[{"name":"a.v1"},`, `[{"name":"a.v1"},{"name":"a.v1","replaces":"a.v0"},`, "a.v1", "twice"},
		{"1.10.0", "one", "a.v2", `version "one"`},
		{`"packageName":"a"`, `"packageName":"b"`, "a.v1", "does not match"},
		{`"image":"example.com/a:1",`, "", "a.v1", "neither an image"},
		{`"properties":[`, `"properties":[{"type":"olm.gvk","value":7},`, "a.v1", "olm.gvk"},
		{first, first + strings.Replace(first, "a:1", "a:other", 1), "a.v1", "two different"},
		{`"schema":"olm.package","x-big"`, `"schema":"x","x-big"`, "package", "0 olm.package blobs"},
		{`"name":"old","package"`, `"name":4.10,"package"`, "package", "cannot unmarshal"},
	} {
		got := flaws(load(t, "c.json", strings.Replace(canonical, c.old, c.new, 1)).Package("a"))
		if len(got) != 1 || !strings.Contains(got[c.part], c.want) || strings.Contains(got[c.part], "\n") {
			t.Errorf("got %q, want only %s, in one line with %q", got, c.part, c.want)
		}
	}
}

func TestWhatOLMDoesWithoutIsLeftOut(t *testing.T) {
	lines := strings.Split(canonical, "\n")
	for _, c := range []struct {
		old, new string
		repairs  int
	}{
		{`"replaces":"a.v1",`, `"replaces":"a.v1","skipRange":"<v1.10.0",`, 1},
		{`"replaces":"a.v1",`, `"replaces":"a.v1","skips":[""],`, 1},
		{`[{"name":"a.v1"},`, `[{"name":"a.v1"},{"name":"a.v1"},`, 0},
		{lines[3], lines[3] + lines[3], 0},
		{lines[5], lines[5] + lines[5], 0},
		{`[{"message":"p"`, `[{"reference":{"name":"a.v2","schema":"olm.bundle"}},{"message":"x","reference":{"schema":"x"}},{"message":"p"`, 0},
	} {
		loaded := load(t, "c.json", strings.Replace(canonical, c.old, c.new, 1))
		p := loaded.Package("a")
		if diff := cmp.Diff(canonical, write(t, loaded, everything(p))); diff != "" || len(flaws(p)) > 0 || len(p.Repairs("stable")) != c.repairs {
			t.Errorf("%s: flaws %v, repairs %v\n%s", c.new, flaws(p), p.Repairs("stable"), diff)
		}
	}
}

func TestManifestsRefusesMetadataThatOpmWould(t *testing.T) {
	entry, err := load(t, "c.json", strings.Replace(canonical, `{"image":"old"}`, "7", 1)).Package("a").Bundle("a.v2").Entry()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := entry.Manifests(); !strings.Contains(fmt.Sprint(err), "olm.csv.metadata") {
		t.Errorf("got %v", err)
	}
}

const embedded = `{"data":"eyJpbWFnZSI6Im9sZCJ9"}`

func byRef(ref string) string { return strings.Replace(canonical, embedded, `{"ref":"`+ref+`"}`, 1) }

func TestObjectGivenByRefIsInlined(t *testing.T) {
	with := func(object string) *catalog.Catalog {
		return load(t, "a/c.json", byRef("objects/csv.json"), "a/.indexignore", "objects", "a/objects/csv.json", object)
	}
	c := with(`{"image":"old"}`)
	if diff := cmp.Diff(canonical, write(t, c, everything(c.Package("a")))); diff != "" {
		t.Error(diff)
	}
	if c.Package("a").Bundle("a.v2").Sum == with(`{"image":"new"}`).Package("a").Bundle("a.v2").Sum {
		t.Error("a changed object does not change its bundle's sum")
	}
}

func TestRefToNoFileOfTheCatalogIsLeftOut(t *testing.T) {
	outside := t.TempDir()
	const content = `{"kind":"Outside"}`
	if err := os.WriteFile(filepath.Join(outside, "file"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{"gone.yaml", ".", "c.json/x", "../" + filepath.Base(outside) + "/file", outside + "/file", "link", "dir/file"} {
		dir := t.TempDir()
		for _, err := range []error{
			os.CopyFS(dir, files("c.json", byRef(ref), ".indexignore", "link\ndir")),
			os.Symlink(filepath.Join(outside, "file"), filepath.Join(dir, "link")), os.Symlink(outside, filepath.Join(dir, "dir")),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		c, err := catalog.Load(t.Context(), os.DirFS(dir), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		p := c.Package("a")
		got := write(t, c, everything(p))
		if strings.Contains(got, `"ref"`) || strings.Contains(got, base64.StdEncoding.EncodeToString([]byte(content))) || len(p.Repairs("stable")) != 1 {
			t.Errorf("%s: got repairs %v and %s", ref, p.Repairs("stable"), got)
		}
		if err := catalog.Edit(io.Discard, strings.NewReader(got), repoint); err != nil {
			t.Error(err)
		}
	}
	noImage := strings.Replace(byRef("gone.yaml"), `"image":"example.com/a:2",`, "", 1)
	if got := flaws(load(t, "c.json", noImage).Package("a")); !strings.Contains(got["a.v2"], "gone.yaml") {
		t.Errorf("got %v", got)
	}
}

func TestUnreadableFileBelongsToItsPackage(t *testing.T) {
	other := strings.ReplaceAll(canonical, `"a"`, `"b"`)
	for _, source := range [][]string{
		{"a/catalog.json", canonical[:200]},
		{"a/catalog.json", "{"},
		{"a.json", canonical[:200]},
		{"operators/a/catalog.yaml", "schema: x\n  bad: indent"},
		{"x/objects/csv.yaml", "kind: Deployment", "x/catalog.json", canonical},
		{"a/catalog.json", `{"a":` + strings.Repeat("[", 1000)},
	} {
		c := load(t, append(source, "b/catalog.json", other)...)
		if !slices.Equal(c.Names(), []string{"a", "b"}) {
			t.Fatalf("%s: got packages %v", source[0], c.Names())
		}
		if got := fmt.Sprint(c.Package("a").Check()); !strings.Contains(got, source[0]) || c.Package("b").Check() != nil {
			t.Errorf("%s: got %s", source[0], got)
		}
	}
}

func TestUnreadableFileOfManyPackagesFailsTheLoad(t *testing.T) {
	two := canonical + strings.ReplaceAll(canonical, `"a"`, `"b"`)
	for name, text := range map[string]string{"index.json": canonical + "{", "all/index.json": two + "{"} {
		_, err := catalog.Load(t.Context(), files(name, text, "c/c.json", strings.ReplaceAll(canonical, `"a"`, `"c"`)), t.TempDir())
		if !strings.Contains(fmt.Sprint(err), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
