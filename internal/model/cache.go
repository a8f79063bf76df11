package model

import (
	"net/url"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// IsCached says whether bundles name the image in a repository manager's cache, and the mirror has no copy.
func (r Reference) IsCached() bool { return r.Image().IsCached() }

// IsCached says whether the image is in a repository manager's cache, and the mirror has no copy.
func (i Image) IsCached() bool { return i.Cache != ref.Prefix{} }

// IsCached says whether bundles name the file in a repository manager's cache, and the mirror has no copy.
func (f File) IsCached() bool { return f.CacheURL != "" }

// FollowsTag says whether a cache decides which image some use of a rewritten reference gets, since that use has no digest.
func (r Reference) FollowsTag() bool {
	return r.IsCached() && r.Unpinned && slices.ContainsFunc(r.Uses, func(use Use) bool { return !strings.Contains(use.After, "@sha256:") })
}

// Caches are the hosts of repository managers that a cluster needs, sorted.
type Caches struct{ Images, Files []string }

// Hosts lists both kinds together.
func (c Caches) Hosts() []string { return sortedSet(slices.Concat(c.Images, c.Files)) }

// Caches lists the hosts that the package's bundles name.
func (p Package) Caches() Caches { return cachesOf(p.Bundles) }

// Caches lists the hosts that any bundle or extra image names.
func (p *Publication) Caches() Caches {
	bundles := []*Bundle{{References: p.Extra}}
	for _, b := range p.Bundles() {
		bundles = append(bundles, b)
	}
	return cachesOf(bundles)
}

func cachesOf(bundles []*Bundle) Caches {
	var images, files []string
	for _, b := range bundles {
		for _, r := range b.References {
			if r.IsCached() {
				images = append(images, r.Cache.Host)
			}
		}
		for _, d := range b.Downloads {
			if address, err := url.Parse(d.CacheURL); err == nil && d.IsCached() {
				files = append(files, address.Host)
			}
		}
	}
	return Caches{sortedSet(images), sortedSet(files)}
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
