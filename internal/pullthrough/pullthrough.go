// Package pullthrough maps upstream images and downloads to a repository manager's caches.
package pullthrough

import (
	"net/url"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// AnyHost is the key of the cache for every host that has none of its own.
const AnyHost = "*"

// Images maps an upstream host, or AnyHost, to where its images are fetched.
type Images map[string]ref.Prefix

// Entry returns the key that covers a host, or "". AnyHost does not cover a cache's own host.
func (m Images) Entry(host string) string {
	if _, ok := m[host]; ok {
		return host
	}
	if _, ok := m[AnyHost]; ok && !m.isCache(host) {
		return AnyHost
	}
	return ""
}

func (m Images) isCache(host string) bool {
	for _, cache := range m {
		if cache.Host == host {
			return true
		}
	}
	return false
}

// For returns where the cluster finds a host's images without a copy, or the zero value. An image on a cache's own host is there already.
func (m Images) For(host string) ref.Prefix {
	entry := m.Entry(host)
	if entry == "" && m.isCache(host) {
		return ref.Prefix{Host: host}
	}
	return m[entry]
}

// IsShared says whether a host's cache serves other hosts under the same paths, as a virtual repository does.
func (m Images) IsShared(host string) bool {
	entry := m.Entry(host)
	for other, cache := range m {
		if entry != "" && cache == m[entry] && (other != entry || other == AnyHost) {
			return true
		}
	}
	return false
}

// Files maps the start of an upstream URL to the start of the URL at which it is fetched.
type Files map[string]string

// For returns the URL at which a download is fetched, and the key that covers it; or neither.
// The longest key wins, and a key matches only whole parts of a path.
func (m Files) For(address string) (cached, entry string) {
	address, longest := normalize(address), 0
	for key, cache := range m {
		prefix := strings.TrimRight(normalize(key), "/")
		rest, ok := strings.CutPrefix(address, prefix)
		isLonger := len(prefix) > longest || len(prefix) == longest && key < entry
		if ok && isLonger && (rest == "" || rest[0] == '/' || rest[0] == '?') {
			cached, entry, longest = strings.TrimRight(strings.TrimSpace(cache), "/")+rest, key, len(prefix)
		}
	}
	return cached, entry
}

// normalize spells a URL's scheme and host in one way, and leaves the rest as it is.
func normalize(address string) string {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(address), "://")
	end := strings.IndexAny(rest+"/", "/?#")
	scheme, host := strings.ToLower(scheme), strings.ToLower(rest[:end])
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return scheme + "://" + strings.TrimSuffix(host, defaultPort) + rest[end:]
}

// Climbs says whether a URL's path may lead out of its prefix, and so into another repository of the same manager.
// Servers differ in what they decode first, and Tomcat reads "..;" as "..".
func Climbs(address *url.URL) bool {
	path := strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/").Replace(strings.ToLower(address.Path))
	return slices.Contains(strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }), "..")
}
