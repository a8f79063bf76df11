package report_test

import (
	"fmt"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/ref"
	"github.com/recatalog/recatalog/internal/report"
)

func describe(l *lock.Lock) *report.Report {
	c := config.Defaults()
	c.Destination.Repository, c.Destination.PullAs = "push.corp.example/olm", "registry.corp.example/olm"
	return report.New(l, c)
}

func reference(name, version string) lock.Reference {
	source := ref.Image{Host: "quay.example", Path: "team/" + name, Tag: version}
	r := lock.Reference{Source: source, Upstream: source, Kind: lock.Declared, Path: source.Name(), Tag: version, Digest: ref.Digest([]byte(name + version))}
	r.Upstream.Digest = r.Digest
	after := r.Pinned(ref.Prefix{Host: "registry.corp.example", Path: "olm"}).String()
	for _, field := range []string{"spec.install.spec.deployments[0].spec.template.spec.containers[0].image", "spec.relatedImages[0].image"} {
		r.Uses = append(r.Uses, lock.Use{File: "manifests/operator.clusterserviceversion.yaml", Field: field, Before: source.String(), After: after})
	}
	return r
}

// operator has one channel, in which each version replaces the one before.
func operator(name string, versions ...string) lock.Package {
	p := lock.Package{Name: name, DefaultChannel: "stable"}
	channel := lock.Channel{Name: "stable"}
	for _, version := range versions {
		b := &lock.Bundle{
			Name: name + ".v" + version, Version: version, Reasons: []string{"all versions are selected"}, Source: "quay.example/team/" + name + "-bundle:" + version,
			Path: "bundles/" + name, Digest: ref.Digest([]byte(version)), References: []lock.Reference{reference(name, version)},
		}
		channel.Entries, channel.Head = append(channel.Entries, lock.Entry{Name: b.Name, Replaces: channel.Head}), b.Name
		p.Bundles = append(p.Bundles, b)
		p.History = append(p.History, lock.Release{Name: b.Name, Version: version, Channels: []string{"stable"}})
	}
	p.Channels = []lock.Channel{channel}
	return p
}

func publication(packages ...lock.Package) *lock.Lock {
	l := &lock.Lock{
		Source:  lock.Source{Catalog: "quay.example/team/catalog:latest", Digest: ref.Digest([]byte("source"))},
		Catalog: lock.Catalog{Digest: ref.Digest([]byte("catalog"))}, Packages: packages,
	}
	for _, p := range packages {
		for _, b := range p.Bundles {
			for _, r := range b.References {
				l.Images = append(l.Images, lock.Image{Path: r.Path, Digest: r.Digest})
			}
		}
	}
	return l
}

// sample has a package of each status, and every kind of edge.
func sample() *lock.Lock {
	karmada := operator("karmada-operator", "1.13.0", "1.14.0", "1.14.1", "1.15.0", "1.16.0")
	entries := karmada.Channels[0].Entries
	entries[0].Replaces = "karmada-operator.v1.12.0"
	entries[3].Replaces, entries[3].Skips = entries[1].Name, []string{entries[2].Name}
	entries[4].SkipRange = ">=1.14.0 <1.16.0"
	karmada.History = append(karmada.History, lock.Release{Name: entries[0].Replaces, Version: "1.12.0", Channels: []string{"stable"}})
	for _, b := range karmada.Bundles {
		b.Reasons = []string{"in the range >=1.14"}
	}
	karmada.Bundles[0].Reasons = []string{"on the upgrade path from karmada-operator.v1.12.0 in channel stable"}
	karmada.Findings = []lock.Finding{{Kind: lock.Bridge, Bundle: entries[0].Name, Value: "stable", Why: "kept though not selected: it is " + karmada.Bundles[0].Reasons[0]}}
	file := lock.File{URL: "https://files.example/v1.16.0/crds.tar.gz", Name: "crds.tar.gz", SHA256: ref.Hex(ref.Digest([]byte("crds")))}
	karmada.Bundles[4].Downloads = []lock.Download{{File: file, Kind: lock.Found, Uses: []lock.Use{{
		File: "manifests/karmadas.crd.yaml", Field: "spec.crdTarball.httpSource.url", Before: file.URL, After: file.ServedAt(config.Defaults().Files.BaseURL),
	}}}}
	karmada.Bundles[4].Settings = []lock.Setting{{By: "recipe karmada", Kind: "default", Target: "karmadas.operator.karmada.io", Name: "spec.privateRegistry.registry", Value: "registry.corp.example/olm"}}

	ledger := operator("ledger-operator", "2.0.0", "2.1.0")
	for _, b := range ledger.Bundles {
		b.Findings = []lock.Finding{{
			Kind: lock.Unconfirmed, File: "manifests/operator.clusterserviceversion.yaml", Field: "metadata.annotations.alm-examples",
			Value: "private.example/ledger/backup:2", Why: "the registry asks for a login", Next: "log in to private.example, and run again",
		}}
	}
	ledger.History = append(ledger.History, lock.Release{Name: "ledger-operator.v1.0.0", Version: "1.0.0", Channels: []string{"stable"}})
	ledger.Findings = []lock.Finding{{Kind: lock.Stranded, Bundle: "ledger-operator.v1.0.0", Value: "stable", Why: "a cluster on 1.0.0 cannot upgrade in channel stable"}}

	held := operator("vault-operator", "0.9.0")
	held.Held, held.Findings = true, []lock.Finding{{Kind: lock.HeldBack, Why: "1.0.0 names an image that upstream does not have"}}

	l := publication(karmada, operator("keysmith-operator", "0.3.0"), ledger, lock.Package{Name: "retired-operator"}, held)
	l.Changes = lock.Changes{
		Previous: ref.Digest([]byte("previous")),
		Added:    []lock.Change{{Package: karmada.Name, Bundle: entries[4].Name}, {Package: ledger.Name, Bundle: "ledger-operator.v2.1.0"}},
		Dropped:  []lock.Change{{Package: karmada.Name, Bundle: entries[0].Replaces}},
	}
	return l
}

// large has 400 packages of 15 bundles, each with six images in two places.
func large() *lock.Lock {
	var packages []lock.Package
	for n := range 400 {
		var versions []string
		for minor := range 15 {
			versions = append(versions, fmt.Sprintf("1.%d.0", minor))
		}
		p := operator(fmt.Sprintf("operator-%03d", n), versions...)
		for _, b := range p.Bundles {
			for _, operand := range strings.Fields("agent proxy server backup exporter") {
				b.References = append(b.References, reference(p.Name+"-"+operand, b.Version))
			}
			if n%4 == 0 {
				b.Findings = []lock.Finding{{Kind: lock.Unconfirmed, Value: "private.example/x:" + b.Version, Why: "the registry asks for a login"}}
			}
		}
		packages = append(packages, p)
	}
	return publication(packages...)
}
