package report

import (
	"cmp"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// New describes a publication. The config only gives the names that the cluster uses.
func New(pub *model.Publication, c *config.Config) *Report {
	names := mirror{c.Layout().PullAs, c.Files.BaseURL, c.Images.Inspect, hostsByCachedName(pub)}
	counts, caches := pub.Count(), pub.Caches()
	packages := make([]Package, len(pub.Packages)) // never null
	byStatus, byVerdict := map[Status]int{}, map[model.Offline]int{}
	for _, verdict := range model.Verdicts() {
		byVerdict[verdict] = 0
	}
	dependOnCache := 0
	for n, p := range pub.Packages {
		packages[n] = names.newPackage(p)
		byStatus[packages[n].Status]++
		if len(packages[n].Caches) > 0 {
			dependOnCache++
		}
		if len(p.Bundles) > 0 {
			byVerdict[packages[n].Offline]++
		}
	}
	return &Report{
		Version: Version,
		Summary: Summary{
			WorksOffline: byStatus[WorksOffline], NeedsAttention: byStatus[NeedsAttention], Held: byStatus[Held], NotPublished: byStatus[NotPublished],
			Packages: counts.Packages, Bundles: counts.Bundles, Images: counts.Images, Files: counts.Files, DependOnCache: dependOnCache, Offline: byVerdict,
		},
		Catalog:  Catalog{c.PulledCatalog().String(), pub.Catalog.Digest},
		Source:   Catalog{pub.Source.Catalog, pub.Source.Digest},
		Changes:  newChanges(pub.Changes),
		Findings: newFindings(pub.Findings, ""),
		Packages: packages,
		Trust:    newTrust(pub),
		Extra:    model.Convert(pub.Extra, names.newReference),

		hasCachedImages: len(caches.Images) > 0, hasCachedFiles: len(caches.Files) > 0,
	}
}

// mirror is where the cluster finds images and files.
type mirror struct {
	images   ref.Prefix
	baseURL  string
	inspects bool

	cachedHosts map[string][]string
}

func (m mirror) newPackage(p model.Package) Package {
	caches := p.Caches()
	pkg := Package{
		Name: p.Name, Offline: p.Offline(), DefaultChannel: p.DefaultChannel, Caches: caches.Hosts(), Findings: append(newFindings(p.Findings, ""), cacheFindings(caches)...),
		Channels: model.Convert(p.Channels, newChannel), Bundles: model.Convert(p.Bundles, m.newBundle), History: model.Convert(p.History, newRelease),
	}
	for _, b := range p.Bundles {
		pkg.Findings = append(pkg.Findings, m.bundleFindings(p.Name, b)...)
	}
	switch {
	case len(p.Bundles) == 0:
		pkg.Status = NotPublished
	case p.Held:
		pkg.Status = Held
	case pkg.Offline != model.Ready || slices.ContainsFunc(pkg.Findings, func(f Finding) bool { return f.NeedsAttention }):
		pkg.Status = NeedsAttention
	default:
		pkg.Status = WorksOffline
	}
	return pkg
}

func (m mirror) newBundle(b *model.Bundle) Bundle {
	return Bundle{
		Name: b.Name, Version: b.Version, Offline: b.Offline(), OLMv1: newOLMv1(b), Reasons: b.Reasons, Before: b.Source, After: m.images.Join(b.Path).At(b.Digest).String(),
		References: model.Convert(b.References, m.newReference), Files: model.Convert(b.Downloads, m.newFile), Settings: model.Convert(b.Settings, newSetting),
	}
}

func (m mirror) newReference(r model.Reference) Reference {
	reference := Reference{Kind: r.Kind, Before: r.Source.String(), After: r.Pinned(m.images).String(), Cached: r.IsCached(), ByTag: r.FollowsTag(), Uses: model.Convert(r.Uses, newUse)}
	if r.Upstream != (ref.Image{}) {
		reference.Fetched = r.Upstream.String()
	}
	return reference
}

func (m mirror) newFile(d model.Download) Reference {
	return Reference{Kind: d.Kind, Before: d.URL, After: d.ServedAt(m.baseURL), Cached: d.IsCached(), Uses: model.Convert(d.Uses, newUse)}
}

// newFindings attributes to bundle those findings that name none.
func newFindings(findings []model.Finding, bundle string) []Finding {
	return model.Convert(findings, func(f model.Finding) Finding {
		return Finding{
			Kind: f.Kind, Bundle: cmp.Or(f.Bundle, bundle), File: f.File, Field: f.Field, Value: f.Value,
			Why: f.Why, Next: f.Next, NeedsAttention: f.Kind.NeedsAttention(),
		}
	})
}

func newChanges(c model.Changes) Changes {
	id := func(b model.BundleID) BundleID { return BundleID{Package: b.Package, Bundle: b.Bundle} }
	return Changes{Previous: c.Previous, Added: model.Convert(c.Added, id), Rebuilt: model.Convert(c.Rebuilt, id), Dropped: model.Convert(c.Dropped, id), Reinstall: model.Convert(c.Reinstall, id)}
}

func newChannel(c model.Channel) Channel {
	return Channel{Name: c.Name, Head: c.Head, Entries: model.Convert(c.Entries, newEntry)}
}

func newEntry(e model.Entry) Entry {
	return Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange}
}

func newRelease(r model.Release) Release {
	return Release{Name: r.Name, Version: r.Version, Channels: r.Channels}
}

func newUse(u model.Use) Use {
	return Use{File: u.File, Field: u.Field, Before: u.Before, After: u.After, Image: u.Image, Override: u.Override, Guessed: u.Guessed}
}

func newSetting(s model.Setting) Setting {
	return Setting{By: s.By, Kind: s.Kind, Target: s.Target, Name: s.Name, Value: s.Value}
}
