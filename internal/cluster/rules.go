package cluster

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// rule makes a node try mirrors before source, which is a host or a repository.
type rule struct {
	Source  string   `yaml:"source"`
	Mirrors []string `yaml:"mirrors"`
}

// mirrorRules redirects pulls of upstream names. It takes a whole host where it can, so that a new publication seldom changes a node.
type mirrorRules struct {
	hosts, repositories []rule

	renamed []string // images whose path below the host's differs from upstream's, so that they need the rule for their repository
	changed []string // images under another tag or digest, which no rule can redirect
}

func rulesFor(references []model.Reference, layout ref.Layout) (rules mirrorRules) {
	hosts, mirrors, isRenamed := map[string][]string{}, map[string][]string{}, map[string]bool{}
	for _, r := range references {
		name, hostPath := r.Source, ref.HostPath(r.Source.Host)
		switch {
		case name.Host == cmp.Or(r.Cache, layout.PullAs).Host: // the cluster reaches it
			continue
		case name.Identifier() != r.Digest && name.Identifier() != r.Tag:
			rules.changed = append(rules.changed, name.String())
			continue
		case r.IsCached() && r.Path == name.Path && r.Upstream.Host == name.Host:
			hosts[name.Host] = append(hosts[name.Host], r.Cache.String())
		case !r.IsCached() && r.Path == hostPath+"/"+name.Path:
			hosts[name.Host] = append(hosts[name.Host], layout.PullAs.Join(hostPath).Name())
		default:
			rules.renamed = append(rules.renamed, name.String())
			isRenamed[name.Name()] = true
		}
		mirrors[name.Name()] = append(mirrors[name.Name()], r.Repository(layout.PullAs).Name())
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		rules.hosts = append(rules.hosts, rule{host, sortedSet(hosts[host])})
	}
	for _, name := range slices.Sorted(maps.Keys(mirrors)) {
		// A rule also captures the repositories below its source, unless they have their own.
		for above := name; above != "."; above = path.Dir(above) {
			if isRenamed[above] {
				rules.repositories = append(rules.repositories, rule{name, sortedSet(mirrors[name])})
				break
			}
		}
	}
	rules.renamed, rules.changed = sortedSet(rules.renamed), sortedSet(rules.changed)
	return rules
}

func (r mirrorRules) all() []rule { return slices.Concat(r.hosts, r.repositories) }

func referencesOf(pub *model.Publication) (references []model.Reference) {
	for r := range pub.References() {
		references = append(references, *r)
	}
	return references
}
