package imageset_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/imageset"
	"github.com/recatalog/recatalog/internal/model"
)

const (
	header = "kind: ImageSetConfiguration\napiVersion: mirror.openshift.io/v2alpha1\nmirror:\n"
	index  = "registry.acme.io/acme/index:v4.16"
)

// convert also checks that the written config reads back as the same.
func convert(t *testing.T, text string) (*imageset.Converted, string) {
	t.Helper()
	got, err := imageset.Convert("isc.yaml", []byte(text))
	expect.NoError(t, err)
	notes := model.Convert(got.Notes, imageset.Note.String)
	written, err := config.Starter{Catalogs: got.Catalogs, Extra: got.Extra, Ignore: got.Ignore, Notes: notes, IsConverted: true, Repository: "m.io/olm", Unsigned: true}.Text()
	expect.NoError(t, err)
	c, err := config.Parse("recatalog.yaml", written)
	expect.NoError(t, err)
	for n, one := range c.Split() {
		expect.Equal(t, one.Packages, got.Catalogs[n].Packages)
		expect.Equal(t, one.Source.Catalog+" "+one.Destination.Catalog, got.Catalogs[n].Source+" "+got.Catalogs[n].Catalog)
	}
	expect.Equal(t, [][]string{c.Images.Extra, c.Images.Ignore}, [][]string{got.Extra, got.Ignore})
	return got, strings.Join(notes, "\n")
}

func TestPackages(t *testing.T) {
	channel := func(name, versions string) config.Channel { return config.Channel{Name: name, Versions: versions} }
	for text, want := range map[string]struct {
		config.Package
		says string
	}{
		"{name: db}":                             {},
		"{name: db, startingVersion: 1.0.0}":     {Package: config.Package{Versions: ">=1.0.0"}},
		"db":                                     {},
		"{name: db, channels: , minVersion: ''}": {},
		"{name: db, minVersion: 4.10}":           {Package: config.Package{Versions: ">=4.10"}},
		"{name: db, minVersion: 1, maxVersion: v2.0.0}":                {Package: config.Package{Versions: ">=1 <=v2.0.0"}},
		"{NAME: db, minversion: 1.2.3, MaxVersion: 1.2.3}":             {Package: config.Package{Versions: "1.2.3"}},
		"{name: db, channels: [{name: 4.10}, stable, {name: stable}]}": {Package: config.Package{Channels: []config.Channel{channel("4.10", ""), channel("stable", "")}}},
		"{name: db, minVersion: 1.0.0, channels: [{name: a, maxVersion: 2.0.0}, {name: b}]}": {
			config.Package{Versions: ">=1.0.0", Channels: []config.Channel{channel("a", "<=2.0.0"), channel("b", "")}}, `in this channel "<=2.0.0" wins`},
		"{name: db, defaultChannel: b, channels: [a]}": {
			config.Package{DefaultChannel: "b", Channels: []config.Channel{channel("a", ""), channel("b", "")}}, "so it is added"},
		"{name: db, bundles: [{name: db.v1.0.0}]}":                    {Package: config.Package{Bundles: []string{"db.v1.0.0"}}},
		"{name: db, minVersion: 1.0.0, bundles: [{name: db.v1.0.0}]}": {config.Package{Versions: ">=1.0.0"}, "the range is kept"},
		"{name: db, minBundle: db.v1.2.3-4}":                          {config.Package{Versions: ">=1.2.3-4"}, "read as the version 1.2.3-4"},
		"{name: db, minBundle: db-latest}":                            {says: "minBundle (line 4): set versions"},
		"{name: other, name: db}":                                     {says: "also on line 4; this one wins"},
		"{name: db, channel: stable}":                                 {says: "did you mean channels?"},
		"{name: db, minVersion: 1.0.0}, {name: db}":                   {says: "listed twice; this one wins"},
		"{name: db, minVersion: 1.0.0, channels: [a]}, {name: db, channels: [b]}": {
			config.Package{Channels: []config.Channel{channel("a", ">=1.0.0"), channel("b", "")}}, "the channels of both"},
		"{<<: {name: other, maxVersion: 2.0.0}, name: db}": {Package: config.Package{Versions: "<=2.0.0"}},
	} {
		got, notes := convert(t, header+"  operators: [{catalog: "+index+", packages: ["+text+"]}]")
		want.Name = "db"
		expect.EqualFor(t, text, got.Catalogs[0].Packages, []config.Package{want.Package})
		if !strings.Contains(notes, want.says) || want.says == "" && notes != "" {
			t.Errorf("%s: the notes are %q, want %q", text, notes, want.says)
		}
	}
}

func TestTargets(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for text, want := range map[string]string{
		"{catalog: " + index + "}":                                         "index:v4.16",
		"{catalog: 'docker://localhost:5000/index'}":                       "index:latest",
		"{catalog: " + index + digest + "}":                                "index:v4.16",
		"{catalog: quay.io/a/index" + digest + ", targetTag: 1.10}":        "index:1.10",
		"{catalog: 'oci:///home/me/Index/'}":                               "index:latest",
		"{catalog: " + index + ", targetName: old}":                        "old:v4.16",
		"{catalog: " + index + ", targetName: old, targetCatalog: /a/new}": "a/new:v4.16",
		"{catalog: " + index + ", targetCatalog: acme.io/new}":             "acme-io/new:v4.16",
		"{catalog: " + index + "}, {catalog: quay.io/other/index:v4.16}":   "index:v4.16 index-2:v4.16",
		"{catalog: " + index + "}, {catalog: " + index + "}":               "index:v4.16",
	} {
		got, _ := convert(t, header+"  operators: ["+text+"]")
		expect.EqualFor(t, text, strings.Join(model.Convert(got.Catalogs, config.Catalog.Target), " "), want)
	}
}

const whole = `# A comment.
---
apiVersion: mirror.openshift.io/v1alpha2
kind: ImageSetConfiguration
archiveSize: 4
storageConfig: {local: {path: ./state}}
mirror:
  platform:
    channels: [{name: stable-4.16}]
  helm: {}
  operators:
  - catalog: ` + index + `  # another
    full: yes
    skipDependencies: true
    packages:
    - name: db
  -
  additionalImages:
  - name: quay.io/acme/tools
  - name: docker://quay.io/acme/tools
  - name: alpine:3
  - name: oci:///tmp/image
  - name: ${IMAGE}
  blockedImages:
  - name: alpine
  - name: "*.io"
---
kind: DeleteImageSetConfiguration
---
kind: ImageSetConfiguration
apiVersion: mirror.openshift.io/v1alpha2
mirror:
  Operators:
  - {catalog: ` + index + `, packages: [{name: app}]}
---
`

func TestWholeFileHoweverItIsSaved(t *testing.T) {
	windows := strings.ReplaceAll(whole, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	expect.NoError(t, err)
	for _, text := range []string{whole, windows, "\ufeff" + windows, utf16, strings.ReplaceAll(whole, ": ", ":\u00a0")} {
		got, _ := convert(t, text)
		expect.Equal(t, got.Catalogs, []config.Catalog{{Source: index, Catalog: "index:v4.16", Packages: []config.Package{{Name: "db", Versions: "all"}, {Name: "app"}}}})
		expect.Equal(t, [][]string{got.Extra, got.Ignore}, [][]string{{"quay.io/acme/tools"}, {"/alpine/"}})
		expect.Equal(t, model.Convert(got.Notes, func(n imageset.Note) string { return fmt.Sprint(n.Line, " ", n.Kind, " ", n.Key) }), []string{
			"5 left-out archiveSize", "6 left-out storageConfig", "8 left-out mirror.platform", "14 left-out mirror.operators[0].skipDependencies",
			"21 left-out mirror.additionalImages[2]", "22 left-out mirror.additionalImages[3]", "23 left-out mirror.additionalImages[4]", "26 left-out mirror.blockedImages[1]",
			"28 left-out kind", "34 warning mirror.Operators[0].packages[0]", "34 warning mirror.Operators[0]"})
	}
}

func TestTextStaysTextInTheConfig(t *testing.T) {
	got, _ := convert(t, header+`  "x\nsign: {}\u2028y": 1
  operators: [{catalog: `+index+`, packages: [{name: "a\"\n- b: #"}]}]`)
	expect.Equal(t, got.Catalogs[0].Packages[0].Name, "a\"\n- b: #")
}

func TestBadFilesAreNamed(t *testing.T) {
	many := func(alias string) string { return "[" + strings.Repeat(alias+", ", 200) + "]" }
	for text, want := range map[string]string{
		"":                                     "no document of the kind",
		"kind: Pod":                            "no document of the kind",
		header + "  platform: {graph: true}":   "no operators and no additionalImages, which are what recatalog mirrors\nmirror.platform",
		header + "  operators:\n\t- a":         "indent with spaces",
		header + "  operators: [{full: true}]": "line 4: mirror.operators[0]: has no catalog",
		header + "  operators: [{catalog: '${INDEX}:v${V}'}]":                                  "placeholder",
		header + "  operators: [{catalog: a.io/b, full: maybe}]":                               "full: expected true or false",
		header + "  operators: [{catalog: a.io/b, packages: [{name: c, minVersion: latest}]}]": `minVersion: "latest" is not a version`,
		header + "  operators: [{catalog: a.io/b, packages: [{channels: [a]}]}]":               "packages[0]: has no name",
		header + "  operators: [[a]]":                                                          "expected a map",
		"x: &m {<<: *m}\n" + header + "  <<: *m":                                               "isc.yaml",
		"c: &c {name: c}\np: &p {name: p, channels: " + many("*c") + "}\no: &o {catalog: a.io/b, packages: " + many("*p") + "}\n" + header + "  operators: " + many("*o"): "too many values",
	} {
		if _, err := imageset.Convert("isc.yaml", []byte(text)); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %.300v, want %q", text, err, want)
		}
	}
}
