package config_test

import (
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func readSeveral(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	c, err := config.Parse("r.yaml", []byte("destination: {repository: m.io/olm}\nsign: {disabled: true}\n"+text))
	expect.NoError(t, err)
	return c, c.Validate(config.Checks{Versions: func(string) error { return nil }, Recipe: func(*config.Config, config.Package) error { return nil }})
}

func TestEntryHashesAsAFileForItAlone(t *testing.T) {
	several, err := readSeveral(t, "versions: all\nexcludePackages: [x]\nimages: {extra: [a.io/tools]}\ncatalogs:\n- {source: a.io/catalog, packages: [p], excludePackages: [y]}\n- {source: b.io/b:v1, versions: heads}")
	expect.NoError(t, err)
	alone, err := readSeveral(t, "versions: all\nexcludePackages: [x, y]\nimages: {extra: [a.io/tools]}\nsource: {catalog: a.io/catalog}\npackages: [p]")
	expect.NoError(t, err)
	text, err := several.Snapshot()
	expect.NoError(t, err)
	planned, err := config.Parse("r.yaml", text)
	expect.NoError(t, err)
	for _, c := range []*config.Config{several, planned} {
		each := c.Split()
		expect.Equal(t, each[0].Hash(), alone.Hash())
		expect.Equal(t, []string{each[1].Catalog().String(), each[1].Versions, strings.Join(each[1].Images.Extra, "")}, []string{"m.io/olm/b:v1", "heads", ""})
	}
}

func TestMistakesInCatalogsAreNamedOnceWithTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"catalogs: []": "line 3: catalogs: is empty",
		"catalogs: [{source: a.io/b}]\npackages: [p]":                                   "line 4: packages: does not go with catalogs",
		"catalogs: [{source: a.io/b}]\nsource: {catalog: a.io/c}":                       "source.catalog: does not go with catalogs",
		"catalogs:\n- source: a.io/b:v1.0\n- source: c.io/b:v1-0":                       "line 5: catalogs[1]: would be published as b:v1-0, and catalogs[0] has",
		"catalogs:\n- source: a.io/b\n- {source: a.io/c, name: b}":                      "catalogs[1]: its CatalogSource would be named b",
		"catalogs:\n- source: a.io/b\n- packages: [p]":                                  "catalogs[1]: has neither",
		"catalogs:\n- source: a.io/b\n- catalog: c":                                     "catalogs[1].source: is required",
		"catalogs:\n- source: a.io/b\n- source: a.io/c\n  packages:\n  - p\n  - p":      "line 8: catalogs[1].packages[1]: p is listed twice",
		"catalogs:\n- source: a.io/b\n- source: a.io/c\n  packages:":                    "line 6: catalogs[1].packages: is empty",
		"catalogs:\n- source: a.io/b\n- {source: m.io/olm/b, catalog: c}":               "catalogs[1].source: is one of the destination's own",
		"catalogs: [{source: a.io/b}, {source: a.io/c}]\nonMissing: no":                 "line 4: onMissing",
		"source: {catalog: none}":                                                       "list some images",
		"source: {catalog: a.io/b}\npackages: [{name: p, versions: all, bundles: [x]}]": "packages[0].bundles: takes the place",
		"source: {catalog: a.io/b}\nimages: {ignore: ['/(/']}":                          "images.ignore[0]: error parsing regexp",
	} {
		if _, err := readSeveral(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %s", text, err, want)
		}
	}
}

func TestFindTakesAnyNameThatFitsOneCatalog(t *testing.T) {
	c, err := readSeveral(t, "catalogs: [{source: a.io/index:v1}, {source: a.io/index:v2, name: new}, {source: a.io/b, catalog: team/db}]")
	expect.NoError(t, err)
	for name, want := range map[string]int{"index:v1": 0, "index-v2": 1, "new": 1, "team/db": 2, "db": 2, "db:latest": 2, "index": -1, "b": -1} {
		n, err := c.Find(name)
		if err != nil {
			n = -1
		}
		expect.EqualFor(t, name, n, want)
	}
}

func TestIgnoreTakesARegularExpression(t *testing.T) {
	images := config.Images{Ignore: []string{`/^quay\.io/a/(b|c):v[0-9]$/`, "/alpine/"}}
	for name, want := range map[string]bool{"quay.io/a/c:v1": true, "quay.io/a/c:v10": false, "ghcr.io/x/node:20-alpine": true} {
		image, err := ref.Parse(name)
		expect.NoError(t, err)
		expect.EqualFor(t, name, images.Ignores(image), want)
	}
}
