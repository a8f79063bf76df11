package cluster

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.podman.io/image/v5/docker/reference"
	"go.podman.io/image/v5/pkg/sysregistriesv2"
	"go.podman.io/image/v5/types"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// mixedPublication has plain images, a substitute with a repository below it, one with a new tag, and a filtered index.
func mixedPublication(t *testing.T, c *config.Config) *model.Publication {
	t.Helper()
	substitute := func(name, by string) model.Reference {
		r := mirrored(t, c, by, by)
		r.Source = mirrored(t, c, name, name).Source
		return r
	}
	return publicationOf(mirrored(t, c, nginx, "n"), mirrored(t, c, "registry.acme.io:8443/db@"+sum("db"), "db"), mirrored(t, c, "ghcr.io/acme/app/helper:1", "h"),
		substitute("ghcr.io/acme/app:2", "quay.io/fork/app:2"), substitute("gcr.io/old/proxy:1", "quay.io/new/proxy:2"),
		mirrored(t, c, "gcr.io/acme/index@"+sum("all platforms"), "one platform"), mirrored(t, c, "mirror.corp.example:5000/tools/own:1", "own"))
}

func TestCRIOsLibraryFindsEachImageInTheMirror(t *testing.T) {
	for _, maxDepth := range []int{0, 2} {
		c := testConfig()
		c.Destination.MaxDepth = maxDepth
		pub, dir := mixedPublication(t, c), t.TempDir()
		node := NewNodeConfig(pub, c, CRIO)
		expect.Equal(t, node.NotRedirected, []string{"gcr.io/acme/index@" + sum("all platforms"), "gcr.io/old/proxy:1"})
		_, err := node.Write(dir)
		expect.NoError(t, err)

		system := &types.SystemContext{SystemRegistriesConfPath: os.DevNull, SystemRegistriesConfDirPath: dir}
		for _, r := range append(referencesOf(pub)[:4], mirrored(t, c, "quay.io/operator-framework/opm:latest", "opm")) {
			name, err := reference.ParseNamed(r.Source.String())
			expect.NoError(t, err)
			registry, err := sysregistriesv2.FindRegistry(system, name.String())
			if err != nil || registry == nil {
				t.Fatalf("maxDepth %d: no rule for %s: %v", maxDepth, name, err)
			}
			sources, err := registry.PullSourcesFromReference(name)
			expect.NoError(t, err)
			want := c.Layout().PullAs.Join(r.Path)
			want.Tag, want.Digest = r.Source.Tag, r.Source.Digest
			tried := model.Convert(sources, func(s sysregistriesv2.PullSource) string { return s.Reference.String() })
			expect.Equal(t, tried, []string{want.String(), name.String()})
		}
	}
}

func TestContainerdGetsARuleForEachHost(t *testing.T) {
	c := testConfig()
	c.Network.PlainHTTP = []string{"mirror.corp.example"}
	node := NewNodeConfig(mixedPublication(t, c), c, Containerd)
	expect.Equal(t, slices.Sorted(maps.Keys(node.Files)), []string{"docker.io/hosts.toml", "ghcr.io/hosts.toml", "quay.io/hosts.toml", "registry.acme.io:8443/hosts.toml"})
	expect.Equal(t, node.Files["registry.acme.io:8443/hosts.toml"], `# Written by recatalog node-config, for mirror.corp.example:5000/olm
[host."http://mirror.corp.example:5000/v2/olm/registry.acme.io-8443"]
capabilities = ["pull", "resolve"]
override_path = true
`)
	expect.Equal(t, node.NotRedirected, []string{"gcr.io/acme/index@" + sum("all platforms"), "gcr.io/old/proxy:1", "ghcr.io/acme/app:2"})
	expect.Equal(t, node.NotMirrored, []string{"quay.io/operator-framework/olm", "quay.io/operator-framework/opm"})

	pub := &model.Publication{Extra: []model.Reference{mirrored(t, c, "quay.io/operator-framework/opm:v1", "opm")}}
	expect.Equal(t, NewNodeConfig(pub, c, Containerd).NotMirrored, []string{"quay.io/operator-framework/olm"})
}

func TestNodeConfigLosesNoOnesSettings(t *testing.T) {
	c, dir := testConfig(), t.TempDir()
	pub, path := publicationOf(mirrored(t, c, nginx, "n")), filepath.Join(dir, "quay.io", "hosts.toml")
	node := NewNodeConfig(pub, c, Containerd)
	expect.NoError(t, os.Mkdir(filepath.Dir(path), 0o755))
	write := func(old string) (string, error) {
		expect.NoError(t, os.WriteFile(path, []byte(old), 0o644))
		_, err := node.Write(dir)
		now, readErr := os.ReadFile(path)
		expect.NoError(t, readErr)
		return string(now), err
	}

	const foreign = "server = \"https://cache.corp.example\"\n"
	now, err := write(foreign)
	expect.Equal(t, now, foreign)
	if !fault.IsUsage(err) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want a refusal that names the file", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "docker.io")); err == nil {
		t.Error("a refusal wrote the other files")
	}

	ours := node.Files["quay.io/hosts.toml"]
	for old, want := range map[string]string{ours + "ca = \"/ca.crt\"\n": ours + "ca = \"/ca.crt\"\n", strings.Replace(ours, "https", "http", 1): ours} {
		now, err = write(old)
		expect.NoError(t, err)
		expect.Equal(t, now, want)
	}
}

func TestMirrorSetsHaveHostsThenRenamedRepositories(t *testing.T) {
	c := testConfig()
	const rules = `
    - source: docker.io
      mirrors:
        - ` + mirror + `docker.io
    - source: ghcr.io
      mirrors:
        - ` + mirror + `ghcr.io
    - source: registry.acme.io:8443
      mirrors:
        - ` + mirror + `registry.acme.io-8443
    - source: ghcr.io/acme/app
      mirrors:
        - ` + mirror + `quay.io/fork/app
    - source: ghcr.io/acme/app/helper
      mirrors:
        - ` + mirror + `ghcr.io/acme/app/helper
`
	for kind, by := range map[Kind]string{IDMS: "Digest", ITMS: "Tag"} {
		notes, object, _ := strings.Cut(string(render(t, mixedPublication(t, c), c, Options{}, kind)[0].YAML), "apiVersion")
		expect.Contains(t, notes, "cannot redirect: 2.")
		expect.Equal(t, object, ": config.openshift.io/v1\nkind: Image"+by+"MirrorSet\nmetadata:\n  name: recatalog-catalog\n  labels:\n    recatalog.io/catalog: catalog\n"+
			"spec:\n  image"+by+"Mirrors:"+rules)
	}
}
