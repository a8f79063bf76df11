package pullthrough_test

import (
	"net/url"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pullthrough"
)

func TestEachHostHasOneCache(t *testing.T) {
	group, remote, virtual := ref.Prefix{Host: "nexus.example:8443"}, ref.Prefix{Host: "art.example", Path: "quay"}, ref.Prefix{Host: "art.example", Path: "all"}
	caches := pullthrough.Images{"quay.io": remote, "gcr.io": group, "ghcr.io": group, "*": virtual}
	type answer struct {
		Entry    string
		Cache    ref.Prefix
		IsShared bool
	}
	for host, want := range map[string]answer{
		"quay.io": {"quay.io", remote, false}, "gcr.io": {"gcr.io", group, true}, "docker.io": {"*", virtual, true},
		"art.example": {"", ref.Prefix{Host: "art.example"}, false},
	} {
		expect.EqualFor(t, host, answer{caches.Entry(host), caches.For(host), caches.IsShared(host)}, want)
	}
	delete(caches, "*")
	expect.Equal(t, caches.For("docker.io"), ref.Prefix{})
}

func TestTheLongestPrefixOfWholePartsWins(t *testing.T) {
	caches := pullthrough.Files{
		"https://github.com":           "https://art.example/github/",
		"https://GitHub.com/acme/":     "https://art.example/acme",
		"https://a.example/crds.tgz":   "https://art.example/crds.tgz",
		"http://plain.example:80/dir/": "https://art.example",
	}
	for address, want := range map[string]string{
		"https://github.com/a/b.tgz?raw=1":         "https://art.example/github/a/b.tgz?raw=1",
		"HTTPS://github.com:443/acme/B%20c.tgz":    "https://art.example/acme/B%20c.tgz",
		"https://github.com/acme-labs/b.tgz":       "https://art.example/github/acme-labs/b.tgz",
		"https://a.example/crds.tgz":               "https://art.example/crds.tgz",
		"http://plain.example/dir/a.tgz":           "https://art.example/a.tgz",
		"https://a.example/crds.tgz.sig":           "",
		"http://github.com/a.tgz":                  "",
		"https://github.com.other.example/a.tgz":   "",
		"https://github.com@other.example/a.tgz":   "",
		"https://github.com:8443/a.tgz":            "",
		"http://plain.example/dir@other.example/a": "",
	} {
		got, _ := caches.For(address)
		expect.EqualFor(t, address, got, want)
	}
}

func TestEverySpellingOfAParentClimbs(t *testing.T) {
	for path, want := range map[string]bool{
		"/a/../b": true, "/a/%2e%2E/b": true, "/a%2f..%2fb": true, "/a/%252e%252e/b": true, "/a/..;/b": true, "/a/..%5cb": true,
		"/a/v1..2/b": false, "/a/b?from=../c": false,
	} {
		address, err := url.Parse("https://art.example" + path)
		expect.NoError(t, err)
		expect.EqualFor(t, path, pullthrough.Climbs(address), want)
	}
}
