package config_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// FuzzParse checks that a file is either rejected with a usage error that gives
// its path, or yields a config that is usable and that survives being written out.
func FuzzParse(f *testing.F) {
	every, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(every))
	for _, more := range []string{
		"", "packages: [a, {name: b, channels: stable, pin: All}]", "versions: '>=1.0.0'\nonMising: skip",
		"network: {noProxy: &hosts ['a, b'], retries: '3'}\ncluster: {<<: {name: a}, proxy: {noProxy: *hosts}}",
		"network: {plainHTTP: ['/'], allowHosts: ['/']}\nimages: {substitute: {from: '', to: ''}}", "---\n- a",
		"packages: [{name: &a a, defaultChannel: a, channels: [*a, {name: b, versions: all}]}]\nexcludePackages: c",
	} {
		f.Add(minimal + more)
	}
	f.Add(strings.Replace(minimal, "catalog:latest", "catalog /", 1))
	f.Add(strings.Replace(minimal, "/olm", "/olm\n  pullAs: a.example/"+strings.Repeat("b", 250), 1))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := load(text)
		if _, again := load(text); fmt.Sprint(again) != fmt.Sprint(err) {
			t.Fatalf("one file gave two results:\n%v\n%v", err, again)
		}
		if err != nil {
			if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), "recatalog.yaml") {
				t.Fatalf("not a usage error with the file's name: %v", err)
			}
			return
		}
		// Layout and Catalog ignore errors, because Validate has checked their input.
		for _, image := range []ref.Image{c.Catalog(), c.PulledCatalog()} {
			if parsed, err := ref.Parse(image.String()); err != nil || parsed.Tag != image.Tag {
				t.Fatalf("the catalog would be published as %q: %v", image, err)
			}
		}
		written := writeOut(t, c)
		if again, err := load(written); err != nil || again.Hash() != c.Hash() {
			t.Fatalf("this is read as another config (%v):\n%s", err, written)
		}
	})
}

// writeOut gives a config in its canonical form.
func writeOut(t *testing.T, c *config.Config) string {
	t.Helper()
	data, err := yaml.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
