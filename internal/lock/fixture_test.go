package lock_test

import (
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func serial() model.Serial {
	return model.Serial{Number: 7, Time: time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC), Predecessor: "sha256:predecessor"}
}

// full sets every field.
func full() *model.Publication {
	pub := fullV1()
	pub.Serial = serial()
	pub.Pending[0].Blob = model.Blob{Digest: "sha256:pending", Size: 8}
	pub.Pending[0].Whole, pub.Pending[0].Unusable, pub.Pending[0].Path, pub.Pending[0].Manifest = true, "sha256:unusable", "refused", "{}"
	pub.Files[0].Encoding = "gzip"
	pub.Packages[0].Originals = "sha256:originals"
	b := pub.Packages[0].Bundles[0]
	b.EntryHash, b.Original, b.Requires = "entry-hash", model.Blob{Digest: "sha256:original", Size: 9}, []model.Provider{{Package: "db", Channels: []string{"stable"}}}
	pub.Changes.Reinstall = pub.Changes.Rebuilt
	b.Install.Webhooks, b.Install.APIServices, b.Install.Complete, b.Install.Dependencies = true, true, true, true
	b.Downloads[0].Encoding = "br"

	cache := ref.Prefix{Host: "cache.example:8443", Path: "all"}
	b.References[0].Cache, pub.Extra[0].Cache, pub.Images[0].Cache = cache, cache, cache
	for _, file := range []*model.File{&pub.Files[0], &b.Downloads[0].File} {
		file.CacheURL, file.NeedsLogin = "https://cache.example/crds.tgz", true
	}

	for _, use := range []*model.Use{&b.References[0].Uses[0], &b.Downloads[0].Uses[0], &pub.Extra[0].Uses[0]} {
		use.Image, use.Override, use.Guessed = "example.com/operator:v1", "--image", true
	}
	b.Findings[0].Offline, pub.Packages[0].Findings[0].Offline, pub.Findings[0].Offline = model.Redirect, model.Unchecked, model.Incomplete
	b.Inspected, b.ImageEnv = 4, []model.Setting{{By: "image", Kind: "env", Target: "sidecar", Name: "AGENT", Value: "${image example.com/agent:1}"}}
	b.Unmirrored[0].Listing, pub.Pending[0].Tags = "sha256:listing", true
	b.ExportHash, b.ImportHash, b.LeftOut, b.Overridden = "export-hash", "import-hash", true, []string{"example.com/agent:0"}
	pub.Imports = []model.Export{{ID: "sha256:export", Number: 3, Time: serial().Time.Add(-time.Hour)}}
	pub.BlockedBundles, pub.BlockedImages = []string{"app.v4"}, []string{"example.com/bad"}
	b.Substitute, pub.Pending[0].Signatures, pub.TrustHash, pub.WithAttachments = "example.org/bundle:v2", "sha256:signatures", "trust-hash", true
	pub.Verified = []model.Verification{{Image: ref.Image{Host: "example.com", Path: "operator"}, Rule: "example.com", RuleHash: "rule-hash", Signer: "signer"}}
	pub.Attachments = []model.Attachment{{Path: "example.com/operator", Subject: "sha256:index", Kind: model.Referrer, Digest: "sha256:referrer", Children: []string{"sha256:part"}}}
	pub.Inspections = []model.Inspection{{
		Digest: "sha256:inspected", Rules: 5, Problem: "problem", Entrypoint: []string{"sh"}, Cmd: []string{"start"}, Programs: []string{"manager"}, IsDeclarative: true,
		Env: map[string]string{"AGENT": "example.com/agent"}, Linked: []string{"1.0"}, Versions: []string{"2.0"}, Patterns: []string{"%s-cluster"},
		Candidates: []model.Candidate{{Form: model.RepositoryName, Image: ref.Image{Host: "example.com", Path: "agent"}, Text: "text", File: "file", Field: "field",
			Weak: true, Pattern: "v%s", Tags: []string{"3.0"}, Others: []string{"4.0"}, Guessed: true, Override: "--agent", Variable: "AGENT"}},
	}}
	return pub
}

// fullV1 sets every field that format 1 stores, and those that its migration derives. Neighbouring values differ, so that swapping two shows.
func fullV1() *model.Publication {
	image := func(path string) ref.Image { return ref.Image{Host: "example.com", Path: path, Tag: "v1"} }
	uses := []model.Use{{File: "manifests/csv.yaml", Field: "spec.image", Before: "before", After: "after"}}
	findings := func(why string) []model.Finding {
		return []model.Finding{{Kind: model.Warning, Bundle: "app.v2", File: "manifests/crd.yaml", Field: "spec.url", Value: "value", Why: why, Next: "next"}}
	}
	references := func(path string) []model.Reference {
		upstream := image("substitute")
		upstream.Digest = "sha256:" + strings.Repeat("a", 64)
		return []model.Reference{{Source: image(path), Kind: model.FromRecipe, Upstream: upstream, Path: "example.com/" + path, Tag: "v1",
			Digest: "sha256:reference", Unpinned: true, TagTaken: true, Uses: uses}}
	}
	file := model.File{URL: "https://example.com/crds.tgz?a=1&b=2", Name: "crds.tgz", SHA256: "0123", Size: 42, Artifact: "sha256:artifact", Tarball: true}
	return &model.Publication{
		Serial: model.Serial{Number: 1}, Pending: []model.Pending{{Image: image("gone"), URL: "https://example.com/gone.tgz"}},
		Rules: 3, ConfigHash: "config-hash",
		Source: model.Source{Catalog: "example.com/upstream:latest", Digest: "sha256:upstream"},
		Catalog: model.Catalog{Destination: image("olm/catalog"), Path: "catalog", Digest: "sha256:catalog", Children: []string{"sha256:catalog-amd64"},
			ConfigsDir: "/configs", DataOnly: true, CacheDir: "/tmp/cache", Uncached: "sha256:uncached", BaseLayers: []string{"sha256:opm"}},
		PullAs: "pull.example.com/olm", TrustedKeys: []string{"sha256:key"},
		Packages: []model.Package{{
			Name: "app", DefaultChannel: "stable", Held: true, Findings: findings("of the package"),
			Channels: []model.Channel{{Name: "fast", Head: "app.v3", Entries: []model.Entry{{Name: "app.v2", Replaces: "app.v1", Skips: []string{"app.v0"}, SkipRange: "<2.0.0"}}}},
			History:  []model.Release{{Name: "app.v1", Version: "1.0.0", Channels: []string{"alpha"}}},
			Bundles: []*model.Bundle{{
				Name: "app.v2", Version: "2.0.0", Reasons: []string{"head of stable"}, Source: "example.com/bundle:v2", SourceDigest: "sha256:source",
				InputHash: "input-hash", Rules: 2, Path: "bundles/app", Digest: "sha256:bundle", RewrittenInCatalog: true,
				Install:    model.Install{Modes: []string{"AllNamespaces"}, Namespace: "app-system"},
				References: references("operator"),
				Downloads:  []model.Download{{File: file, Kind: model.Found, Uses: uses}},
				Unmirrored: []model.Unmirrored{{Source: image("gone"), URL: "https://example.com/gone.tgz", Retry: true}},
				Settings:   []model.Setting{{By: "config", Kind: "env", Target: "manager", Name: "IMAGE", Value: "example.com/operand"}},
				Findings:   findings("of the bundle"),
			}},
		}},
		Extra: references("extra"), ExtraHeld: true,
		Images:     []model.Image{{Path: "example.com/operator", Digest: "sha256:index", Children: []string{"sha256:amd64"}, Foreign: true, Platforms: []string{"linux/amd64"}}},
		Files:      []model.File{file},
		Tags:       map[string]string{"example.com/operator:v1": "sha256:index"},
		MountHints: map[string][]string{"example.com/operator": {"0123456789ab"}},
		Findings:   findings("of the publication"),
		Changes: model.Changes{Previous: "sha256:previous", Added: []model.BundleID{{Package: "app", Bundle: "app.v3"}},
			Rebuilt: []model.BundleID{{Package: "app", Bundle: "app.v2"}}, Dropped: []model.BundleID{{Package: "app", Bundle: "app.v1"}}},
	}
}

// sparse has one of everything and sets almost nothing, to show which keys are left out, and which are null.
func sparse() *model.Publication {
	pub := sparseV1()
	pub.Time, pub.Pending = serial().Time, []model.Pending{{}}
	return pub
}

func sparseV1() *model.Publication {
	return &model.Publication{
		Serial: model.Serial{Number: 1},
		Packages: []model.Package{{}, {
			Channels: []model.Channel{{}, {Entries: []model.Entry{{}}}},
			History:  []model.Release{{}},
			Bundles: []*model.Bundle{{}, {
				Reasons:    []string{},
				References: []model.Reference{{Unpinned: true}, {TagTaken: true, Uses: []model.Use{{}}}},
				Downloads:  []model.Download{{}}, Unmirrored: []model.Unmirrored{{}}, Settings: []model.Setting{{}}, Findings: []model.Finding{{}},
			}},
		}},
		Images: []model.Image{{}},
	}
}
