package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// cacheFindings say what follows when a package's bundles name a repository manager.
func cacheFindings(caches model.Caches) (findings []Finding) {
	for _, host := range caches.Images {
		findings = append(findings, Finding{Kind: model.Cached, Value: host,
			Why:  "its images are pulled from this cache, which may evict them, and they carry no signature of this mirror",
			Next: "if the cache needs credentials, put them into the cluster's pull secret; run recatalog verify regularly"})
	}
	for _, host := range caches.Files {
		findings = append(findings, Finding{Kind: model.Cached, Value: host,
			Why:  "its files are downloaded from this cache, by URL, and nothing in the cluster checks their content",
			Next: "keep them readable without credentials, since an operator cannot log in; run recatalog verify regularly"})
	}
	return findings
}

// hostsByCachedName lists the upstream hosts of each repository in a cache.
func hostsByCachedName(pub *model.Publication) map[string][]string {
	hosts := map[string][]string{}
	for r := range pub.References() {
		if name := r.Repository(ref.Prefix{}).Name(); r.IsCached() {
			hosts[name] = appendNew(hosts[name], r.Upstream.Host)
		}
	}
	return hosts
}

// tagFindings are for a reference whose image the cache chooses.
func (m mirror) tagFindings(bundle string, r model.Reference) (findings []Finding) {
	name := r.Repository(m.images).Tagged(r.Tag)
	if r.FollowsTag() {
		findings = append(findings, Finding{Kind: model.ByTag, Bundle: bundle, Value: name.String(),
			Why:  "it is pulled by its tag alone, and the cache's tags follow upstream",
			Next: "pin: all or the admission policy adds the digest, where the operator allows one"})
	}
	if hosts := m.cachedHosts[name.Name()]; r.IsCached() && r.Source.Digest == "" && len(hosts) > 1 {
		findings = append(findings, Finding{Kind: model.Warning, Bundle: bundle, Value: r.Source.String(), NeedsAttention: true,
			Why: fmt.Sprintf("%s share the path %s, and no digest shows whose image the cache served for this tag",
				english.WordSeries(slices.Sorted(slices.Values(hosts)), "and"), name.Name()),
			Next: "give " + r.Upstream.Host + " an entry of its own in network.pullThrough"})
	}
	return findings
}

// cacheLines is empty if the mirror holds everything.
func (r *Report) cacheLines() (lines []string) {
	var hosts []string
	byTag := map[string]bool{}
	for _, p := range r.Packages {
		hosts = append(hosts, p.Caches...)
		for _, f := range p.Findings {
			if f.Kind == model.ByTag {
				byTag[f.Value] = true
			}
		}
	}
	if len(hosts) > 0 {
		slices.Sort(hosts)
		lines = append(lines, fmt.Sprintf("%s the cache %s, which must keep serving them; recatalog verify checks that.",
			english.Plural(r.Summary.DependOnCache, "package depends on", "packages depend on"), strings.Join(slices.Compact(hosts), ", ")))
	}
	if r.hasCachedImages {
		lines = append(lines, "  Images in the cache carry no signature of this mirror, and the cluster needs a pull secret if the cache needs credentials.")
	}
	if len(byTag) > 0 {
		lines = append(lines, fmt.Sprintf("  %s by tag alone; the report lists them.", english.Plural(len(byTag), "image is pulled", "images are pulled")))
	}
	if r.hasCachedFiles {
		lines = append(lines, "  Files in the cache must be readable without credentials, since an operator cannot log in.")
	}
	return lines
}
