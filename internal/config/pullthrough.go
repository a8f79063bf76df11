package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pullthrough"
)

// PullThrough is network.pullThrough, parsed.
func (c *Config) PullThrough() pullthrough.Images {
	prefixes := pullthrough.Images{}
	for host, location := range c.Network.PullThrough {
		if prefix, err := ref.ParsePrefix(host); err == nil {
			host = prefix.Host // any alias of Docker Hub
		}
		prefixes[host], _ = ref.ParsePrefix(location)
	}
	return prefixes
}

// ImageCache is where the cluster pulls an upstream host's images, or the zero value if they are copied.
func (c *Config) ImageCache(host string) ref.Prefix {
	if c.Images.Copy {
		return ref.Prefix{}
	}
	return c.PullThrough().For(host)
}

// FileCache is the URL at which the cluster downloads an upstream file, or "" if it is copied.
func (c *Config) FileCache(address string) string {
	if c.Files.Copy {
		return ""
	}
	cached, _ := pullthrough.Files(c.Files.PullThrough).For(address)
	return cached
}

// CacheHosts lists the repository managers' hosts, for images and for files.
func (c *Config) CacheHosts() (hosts []string) {
	for _, cache := range c.PullThrough() {
		hosts = append(hosts, cache.Host)
	}
	for _, cache := range c.Files.PullThrough {
		hosts = append(hosts, urlHosts(cache)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// DownloadHosts lists the hosts of the downloads that the config itself names. No other download is sent credentials.
func (c *Config) DownloadHosts() (hosts []string) {
	for _, cache := range c.Files.PullThrough {
		hosts = append(hosts, urlHosts(cache)...)
	}
	for _, pkg := range c.Packages {
		for _, file := range pkg.Files {
			hosts = append(hosts, urlHosts(file.URL)...)
		}
		values := slices.Clone(pkg.Args)
		for _, value := range pkg.Env {
			values = append(values, value)
		}
		for _, d := range pkg.Defaults {
			values = append(values, d.Value)
		}
		for _, placeholder := range filePlaceholder.FindAllString(strings.Join(values, "\n"), -1) {
			hosts = append(hosts, urlHosts(placeholder)...)
		}
	}
	return hosts
}

var (
	filePlaceholder = regexp.MustCompile(`\$\{file\s+\S+`)
	urlHost         = regexp.MustCompile(`(?i)https?://([^/?#\s}]+)`)
)

// urlHosts returns the host of the first URL in a text, which may hold placeholders.
func urlHosts(text string) []string {
	if match := urlHost.FindStringSubmatch(text); match != nil {
		return []string{strings.ToLower(match[1])}
	}
	return nil
}

func (v *validator) pullThrough() {
	for host, location := range sorted(v.Network.PullThrough) {
		if host != pullthrough.AnyHost {
			v.match("network.pullThrough."+host, host, hostPort, `a registry host, or "*" for all the others`)
		}
		_, err := ref.ParsePrefix(location)
		v.check("network.pullThrough."+host, err)
	}
	for prefix, cache := range sorted(v.Files.PullThrough) {
		switch {
		case !isBaseURL(strings.TrimSpace(prefix)) || strings.Contains(prefix, "*"): // it is not repeated, since it may hold a password
			v.fail("files.pullThrough", "each key must be the start of an http or https URL, such as https://github.com/, without credentials, a query or a *")
		case !isBaseURL(strings.TrimSpace(cache)):
			v.fail("files.pullThrough."+prefix, "must be an http or https URL without credentials or a query; credentials go in the registry auth file or in .netrc")
		}
	}
	if !v.Images.Copy && len(v.Network.PullThrough) == 0 {
		v.fail("images.copy", "is false, but there is no cache for bundles to name; set network.pullThrough, or remove the key")
	}
	if !v.Files.Copy && len(v.Files.PullThrough) == 0 {
		v.fail("files.copy", "is false, but there is no cache for bundles to name; set files.pullThrough, or remove the key")
	}
}

// isBaseURL says whether a path can be added to a URL, and the result written into a manifest.
func isBaseURL(text string) bool {
	base, err := url.Parse(text)
	return err == nil && base.Hostname() != "" && (base.Scheme == "http" || base.Scheme == "https") && base.User == nil && !strings.ContainsAny(text, "?# \"'\\")
}
