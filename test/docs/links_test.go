// Package docs_test checks the links in the project's Markdown.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fence       = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	heading     = regexp.MustCompile(`(?m)^#{1,6} +(.+?) *$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pages maps the path of each Markdown file to its text, without code blocks.
func pages(t *testing.T, project fs.FS) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".demo", "bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(project, name)
		found[name] = fence.ReplaceAllString(string(text), "")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func links(text string) []string {
	var targets []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
		targets = append(targets, match[1]+match[2])
	}
	return targets
}

// anchors names a page's headings as GitHub does.
func anchors(text string) []string {
	var names []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name] == 0 {
			names = append(names, name)
		} else {
			names = append(names, fmt.Sprintf("%s-%d", name, seen[name]))
		}
		seen[name]++
	}
	return names
}

// brokenLinks lists each relative link whose file or anchor does not exist, as "page: link".
func brokenLinks(t *testing.T, project fs.FS) []string {
	t.Helper()
	all := pages(t, project)
	var broken []string
	for name, text := range all {
		for _, written := range links(text) {
			if !resolves(project, all, name, written) {
				broken = append(broken, name+": "+written)
			}
		}
	}
	slices.Sort(broken)
	return broken
}

func resolves(project fs.FS, all map[string]string, page, written string) bool {
	target, err := url.Parse(written)
	if err != nil {
		return false
	}
	if target.IsAbs() {
		return true
	}
	file := page
	if target.Path != "" {
		file = path.Join(path.Dir(page), target.Path)
	}
	if _, err := fs.Stat(project, file); err != nil {
		return false
	}
	return target.Fragment == "" || slices.Contains(anchors(all[file]), target.Fragment)
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("../..")) {
		t.Errorf("broken link in %s", broken)
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	all := pages(t, os.DirFS("../.."))
	listed := links(all["README.md"])
	for name := range all {
		if strings.HasPrefix(name, "docs/") && !slices.Contains(listed, name) {
			t.Errorf("add %s to the table in README.md", name)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	project := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#the-catalogs-start) [b](docs/a.md#again-1) [c](#top) [d](https://example.com/#x)\n" +
			"`[code](span.md)` [e](docs/a.md#comment) [f](#gone) ![g](gone.png)\n\n[h]: gone.md\n")},
		"docs/a.md": {Data: []byte("## The `catalog`'s start\n## Again\n## Again\n```sh\n# comment\n[code](block.md)\n```\n" +
			"[up](../README.md) [out](../../README.md)\n")},
	}
	want := []string{"README.md: #gone", "README.md: docs/a.md#comment", "README.md: gone.md", "README.md: gone.png", "docs/a.md: ../../README.md"}
	if got := brokenLinks(t, project); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
