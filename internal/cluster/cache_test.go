package cluster

import (
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
)

const virtual = "art.corp.example:8443/all/"

func cacheConfig() *config.Config {
	c := testConfig()
	c.Images.Copy, c.Network.PlainHTTP = false, []string{"nexus.corp.example"}
	c.Network.PullThrough = map[string]string{"*": "art.corp.example:8443/all", "gcr.io": "nexus.corp.example:8082"}
	return c
}

func cached(t *testing.T, c *config.Config, name, seed string) model.Reference {
	t.Helper()
	r := mirrored(t, c, name, seed)
	r.Cache, r.Path = c.ImageCache(r.Source.Host), r.Source.Path
	return r
}

func TestAdmissionPolicyNamesTheCache(t *testing.T) {
	c := cacheConfig()
	pub := publicationOf(cached(t, c, nginx, "nginx"), cached(t, c, "gcr.io/a/b:1", "gcr"), mirrored(t, c, "quay.io/a/kept:1", "kept"),
		cached(t, c, "quay.io/a/b:1", "quay"), cached(t, c, "ghcr.io/a/b:1@"+sum("ghcr"), "ghcr"))
	pub.Tags = map[string]string{"docker.io/library/" + nginx: sum("nginx")} // from when it was copied
	newAPIServer(t, policiesOf(t, pub, c)).wantImages(t, map[string]string{
		nginx:                        virtual + "library/" + nginx + "@" + sum("nginx"),
		"nginx@" + sum("nginx"):      virtual + "library/" + nginx + "@" + sum("nginx"),
		virtual + "library/" + nginx: virtual + "library/" + nginx + "@" + sum("nginx"),
		"gcr.io/a/b:1":               "nexus.corp.example:8082/a/b:1@" + sum("gcr"),
		"quay.io/a/b:1":              virtual + "a/b:1@" + sum("quay"),
		"ghcr.io/a/b:1":              virtual + "a/b:1@" + sum("ghcr"),
		"quay.io/a/kept:1":           mirror + "quay.io/a/kept:1@" + sum("kept"),
		virtual + "a/other:1":        virtual + "a/other:1",
	})
}

func TestNodeRulesNameTheCache(t *testing.T) {
	c := cacheConfig()
	pub := publicationOf(cached(t, c, "gcr.io/a/b:1", "b"), mirrored(t, c, "gcr.io/a/kept:1", "kept"), cached(t, c, "art.corp.example:8443/own/c:1", "c"))
	node := NewNodeConfig(pub, c, Containerd)
	expect.EqualFor(t, "files", len(node.Files), 2)
	expect.Contains(t, node.Files["gcr.io/hosts.toml"], `[host."http://nexus.corp.example:8082/v2"]`, `[host."https://mirror.corp.example:5000/v2/olm/gcr.io"]`)
	expect.Contains(t, node.Files["quay.io/hosts.toml"], `[host."https://art.corp.example:8443/v2/all"]`) // for OLM's own images
	expect.Equal(t, node.NotMirrored, nil)
	for _, text := range NewNodeConfig(pub, c, CRIO).Files {
		expect.Contains(t, text, "location = \"nexus.corp.example:8082\"\ninsecure = true", "location = \"art.corp.example:8443/all\"\ninsecure = false")
	}
	expect.Contains(t, string(render(t, pub, c, Options{}, IDMS)[0].YAML), "- nexus.corp.example:8082\n")
	expect.Contains(t, noProxy(c, nil), ",art.corp.example,")
}
