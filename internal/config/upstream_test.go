package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func sourcesOnDisk(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"configs/index.json", "layout/oci-layout", "at:noon/oci-layout", "quay.io/acme/index/oci-layout", "layout.tar"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSourceIsALayoutADirectoryOrAnImage(t *testing.T) {
	dir := sourcesOnDisk(t)
	layout, digest := filepath.Join(dir, "layout"), ref.Digest(nil)
	image := config.Upstream{Image: ref.Image{Host: "quay.io", Path: "acme/index", Tag: "v1"}}
	for source, want := range map[string]config.Upstream{
		"configs":                            {Dir: filepath.Join(dir, "configs")},
		"layout":                             {Layout: layout},
		"layout:v1":                          {Layout: layout, Entry: ":v1"},
		"oci://layout":                       {Layout: layout},
		"oci://./layout@" + digest:           {Layout: layout, Entry: "@" + digest},
		"oci://" + layout + ":v1":            {Layout: layout, Entry: ":v1"},
		"oci://layout:quay.io/acme/index:v1": {Layout: layout, Entry: ":quay.io/acme/index:v1"},
		"oci://at:noon:v1":                   {Layout: filepath.Join(dir, "at:noon"), Entry: ":v1"},
		"oci://./quay.io/acme/index:v1":      {Layout: filepath.Join(dir, "quay.io/acme/index"), Entry: ":v1"},
		"oci://quay.io/acme/index:v1":        image,
		"quay.io/acme/index:v1":              image,
		"oci://acme/index:v1":                {Image: ref.Image{Host: ref.DockerHub, Path: "acme/index", Tag: "v1"}},
	} {
		c := config.Defaults()
		c.Dir, c.Source.Catalog = dir, source
		if got, err := c.Upstream(); got != want || err != nil {
			t.Errorf("%s is %+v, %v; want %+v", source, got, err, want)
		}
	}
	for source, want := range map[string]string{
		"oci://./configs": "not an OCI layout", "oci:///absent": "not an OCI layout", "oci://layout.tar": "unpack", "layout.tar": "unpack", "absent": "neither",
	} {
		c := config.Defaults()
		c.Dir, c.Source.Catalog = dir, source
		if _, err := c.Upstream(); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want a usage error with %q", source, err, want)
		}
	}
}

func TestSourceFromAFlagStartsAtTheCurrentDirectory(t *testing.T) {
	dir := sourcesOnDisk(t)
	t.Chdir(dir)
	for source, want := range map[string]string{
		"configs": dir + "/configs", "oci://layout:v1": dir + "/layout:v1", "oci://quay.io/acme/index:v1": "oci://quay.io/acme/index:v1",
	} {
		if got := config.SourceFromFlag(source); got != want {
			t.Errorf("%s is %s, want %s", source, got, want)
		}
	}
}
