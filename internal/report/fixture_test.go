package report_test

import (
	"fmt"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/report"
)

func newReport(pub *model.Publication) *report.Report {
	c := config.Defaults()
	c.Destination.Repository, c.Destination.PullAs = "push.corp.example/olm", "registry.corp.example/olm"
	return report.New(pub, c)
}

func reference(name, version string) model.Reference {
	source := ref.Image{Host: "quay.example", Path: "team/" + name, Tag: version}
	r := model.Reference{Source: source, Upstream: source, Kind: model.Declared, Path: source.Name(), Tag: version, Digest: ref.Digest([]byte(name + version))}
	r.Upstream.Digest = r.Digest
	after := r.Pinned(ref.Prefix{Host: "registry.corp.example", Path: "olm"}).String()
	for _, field := range []string{"spec.install.spec.deployments[0].spec.template.spec.containers[0].image", "spec.relatedImages[0].image"} {
		r.Uses = append(r.Uses, model.Use{File: "manifests/operator.clusterserviceversion.yaml", Field: field, Before: source.String(), After: after})
	}
	return r
}

// embedded is a reference that only the operator's image has.
func embedded(name, version, override string) model.Reference {
	r := reference(name, version)
	r.Kind, r.Unpinned = model.Embedded, true
	r.Uses = []model.Use{{Image: "quay.example/team/operator:1", File: "/manager", Field: "a string in controller.newStatefulSet", Before: r.Source.String(), Override: override}}
	return r
}

// operator has one channel, in which each version replaces the one before.
func operator(name string, versions ...string) model.Package {
	p := model.Package{Name: name, DefaultChannel: "stable"}
	channel := model.Channel{Name: "stable"}
	for _, version := range versions {
		b := &model.Bundle{
			Install: model.Install{Modes: []string{"AllNamespaces"}, Complete: true, APIServices: name == "karmada-operator"},
			Name:    name + ".v" + version, Version: version, Reasons: []string{"all versions are selected"}, Source: "quay.example/team/" + name + "-bundle:" + version,
			Path: "bundles/" + name, Digest: ref.Digest([]byte(version)), References: []model.Reference{reference(name, version)}, Inspected: 1,
		}
		channel.Entries = append(channel.Entries, model.Entry{Name: b.Name, Replaces: channel.Head})
		channel.Head = b.Name
		p.Bundles = append(p.Bundles, b)
		p.History = append(p.History, model.Release{Name: b.Name, Version: version, Channels: []string{"stable"}})
	}
	p.Channels = []model.Channel{channel}
	return p
}

func publication(packages ...model.Package) *model.Publication {
	pub := &model.Publication{
		Source:  model.Source{Catalog: "quay.example/team/catalog:latest", Digest: ref.Digest([]byte("source"))},
		Catalog: model.Catalog{Digest: ref.Digest([]byte("catalog"))}, Packages: packages,
	}
	for _, p := range packages {
		for _, b := range p.Bundles {
			for _, r := range b.References {
				pub.Images = append(pub.Images, model.Image{Path: r.Path, Digest: r.Digest})
			}
		}
	}
	return pub
}

// sample has a package of each status, and every kind of edge.
func sample() *model.Publication {
	karmada := operator("karmada-operator", "1.13.0", "1.14.0", "1.14.1", "1.15.0", "1.16.0")
	entries := karmada.Channels[0].Entries
	entries[0].Replaces = "karmada-operator.v1.12.0"
	entries[3].Replaces, entries[3].Skips = entries[1].Name, []string{entries[2].Name}
	entries[4].SkipRange = ">=1.14.0 <1.16.0"
	karmada.History = append(karmada.History, model.Release{Name: entries[0].Replaces, Version: "1.12.0", Channels: []string{"stable"}})
	for _, b := range karmada.Bundles {
		b.Reasons = []string{"in the range >=1.14"}
	}
	karmada.Bundles[0].Reasons = []string{"on the upgrade path from karmada-operator.v1.12.0 in channel stable"}
	karmada.Findings = []model.Finding{{Kind: model.KeptForGraph, Bundle: entries[0].Name, Value: "stable", Why: "not selected, but kept because it is " + karmada.Bundles[0].Reasons[0]}}
	file := model.File{URL: "https://files.example/v1.16.0/crds.tar.gz", Name: "crds.tar.gz", SHA256: ref.Hex(ref.Digest([]byte("crds")))}
	karmada.Bundles[4].Downloads = []model.Download{{File: file, Kind: model.Found, Uses: []model.Use{{
		File: "manifests/karmadas.crd.yaml", Field: "spec.crdTarball.httpSource.url", Before: file.URL, After: file.ServedAt(config.Defaults().Files.BaseURL),
	}}}}
	karmada.Bundles[4].Settings = []model.Setting{{By: "recipe karmada", Kind: "default", Target: "karmadas.operator.karmada.io", Name: "spec.privateRegistry.registry", Value: "registry.corp.example/olm"}}

	ledger := operator("ledger-operator", "2.0.0", "2.1.0")
	for _, b := range ledger.Bundles {
		b.Findings = []model.Finding{{
			Kind: model.Unconfirmed, File: "manifests/operator.clusterserviceversion.yaml", Field: "metadata.annotations.alm-examples",
			Value: "private.example/ledger/backup:2", Why: "the registry requires credentials", Next: "log in to private.example, and run again",
		}}
	}
	ledger.History = append(ledger.History, model.Release{Name: "ledger-operator.v1.0.0", Version: "1.0.0", Channels: []string{"stable"}})
	ledger.Findings = []model.Finding{{Kind: model.Stranded, Bundle: "ledger-operator.v1.0.0", Value: "stable", Why: "a cluster on 1.0.0 cannot upgrade in channel stable"}}

	held := operator("vault-operator", "0.9.0")
	held.Held = true
	held.Findings = []model.Finding{{Kind: model.HeldBack, Why: "1.0.0 references an image that upstream does not have"}}

	web := operator("web-operator", "3.1.0")
	web.Bundles[0].References = append(web.Bundles[0].References, embedded("web-server", "2.10", "SERVER_IMAGE"))

	pub := publication(karmada, operator("keysmith-operator", "0.3.0"), ledger, model.Package{Name: "retired-operator"}, held, web)
	pub.Changes = model.Changes{
		Previous: ref.Digest([]byte("previous")),
		Added:    []model.BundleID{{Package: karmada.Name, Bundle: entries[4].Name}, {Package: ledger.Name, Bundle: "ledger-operator.v2.1.0"}},
		Dropped:  []model.BundleID{{Package: karmada.Name, Bundle: entries[0].Replaces}},
	}
	return pub
}

// large has 400 packages of 15 bundles, each with six images in two places.
func large() *model.Publication {
	var packages []model.Package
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
				b.Findings = []model.Finding{{Kind: model.Unconfirmed, Value: "private.example/x:" + b.Version, Why: "the registry requires credentials"}}
			}
		}
		packages = append(packages, p)
	}
	return publication(packages...)
}
