package lock

import "github.com/recatalog/recatalog/internal/model"

func (d *Document) publication() *model.Publication {
	return &model.Publication{
		Serial: model.Serial(d.Serial), Rules: d.Rules, ConfigHash: d.Config, Source: model.Source(d.Source), Catalog: model.Catalog(d.Catalog),
		PullAs: d.PullAs, TrustedKeys: d.Trusted, ExtraHeld: d.ExtraHeld, Tags: d.Tags, MountHints: d.Layers,
		Packages: model.Convert(d.Packages, pkg.decode),
		Extra:    model.Convert(d.Extra, reference.decode),
		Images:   model.Convert(d.Images, func(i Image) model.Image { return model.Image(i) }),
		Files:    model.Convert(d.Files, func(f File) model.File { return model.File(f) }),
		Findings: model.Convert(d.Findings, finding.decode),
		Changes:  d.Changes.Decode(),
		Pending:  model.Convert(d.Pending, Pending.Decode),

		Inspections: model.Convert(d.Inspections, inspection.decode),
		Imports:     model.Convert(d.Imports, func(e export) model.Export { return model.Export(e) }),

		BlockedBundles: d.BlockedBundles, BlockedImages: d.BlockedImages,

		TrustHash: d.Trust, Verified: model.Convert(d.Verified, func(v verification) model.Verification { return model.Verification(v) }),
		WithAttachments: d.WithAttachments, Attachments: model.Convert(d.Attachments, Attachment.Decode),
	}
}

// Decode converts p to the model.
func (p Pending) Decode() model.Pending {
	return model.Pending{Image: p.Image, Blob: model.Blob(p.Blob), URL: p.URL, Tags: p.Tags, Whole: p.Whole, Unusable: p.Unusable, Path: p.Path, Manifest: p.Manifest, Signatures: p.Signatures}
}

// Decode converts a to the model.
func (a Attachment) Decode() model.Attachment {
	return model.Attachment{Path: a.Path, Subject: a.Subject, Kind: model.AttachmentKind(a.Kind), Digest: a.Digest, Children: a.Children}
}

// Decode converts c to the model.
func (c Changes) Decode() model.Changes {
	id := func(id bundleID) model.BundleID { return model.BundleID(id) }
	return model.Changes{Previous: c.Previous, Added: model.Convert(c.Added, id), Rebuilt: model.Convert(c.Rebuilt, id), Dropped: model.Convert(c.Dropped, id), Reinstall: model.Convert(c.Reinstall, id)}
}

func (p pkg) decode() model.Package {
	return model.Package{
		Name: p.Name, DefaultChannel: p.DefaultChannel, Held: p.Held, Originals: p.Originals,
		Channels: model.Convert(p.Channels, func(c channel) model.Channel {
			return model.Channel{Name: c.Name, Head: c.Head, Entries: model.Convert(c.Entries, func(e entry) model.Entry { return model.Entry(e) })}
		}),
		Bundles:  model.Convert(p.Bundles, bundle.decode),
		History:  model.Convert(p.History, func(r release) model.Release { return model.Release(r) }),
		Findings: model.Convert(p.Findings, finding.decode),
	}
}

func (b bundle) decode() *model.Bundle {
	return &model.Bundle{
		Name: b.Name, Version: b.Version, Reasons: b.Reasons, Source: b.Source, Substitute: b.Substitute, SourceDigest: b.SourceDigest, InputHash: b.Basis,
		Rules: b.Rules, Path: b.Path, Digest: b.Digest, RewrittenInCatalog: b.Settled, Install: model.Install(b.Install),
		EntryHash: b.Entry, Original: model.Blob(b.Original), Requires: model.Convert(b.Requires, func(p provider) model.Provider { return model.Provider(p) }),
		References: model.Convert(b.References, reference.decode),
		Downloads: model.Convert(b.Downloads, func(d download) model.Download {
			return model.Download{File: model.File(d.File), Kind: model.Kind(d.Kind), Uses: model.Convert(d.Uses, use.decode)}
		}),
		Unmirrored: model.Convert(b.Left, func(u unmirrored) model.Unmirrored { return model.Unmirrored(u) }),
		Settings:   model.Convert(b.Settings, setting.decode),
		Findings:   model.Convert(b.Findings, finding.decode),
		Inspected:  b.Inspected, ImageEnv: model.Convert(b.ImageEnv, setting.decode), Overridden: b.Overridden, ExportHash: b.Export, ImportHash: b.Import, LeftOut: b.LeftOut,
	}
}

func (r reference) decode() model.Reference {
	return model.Reference{Source: r.Source, Kind: model.Kind(r.Kind), Upstream: r.Upstream, Cache: r.Cache, Path: r.Path, Tag: r.Tag, Digest: r.Digest,
		Unpinned: r.Unpinned, TagTaken: r.TagLost, Uses: model.Convert(r.Uses, use.decode)}
}

func (s setting) decode() model.Setting { return model.Setting(s) }

func (u use) decode() model.Use { return model.Use(u) }

func (f finding) decode() model.Finding {
	return model.Finding{Kind: model.FindingKind(f.Kind), Bundle: f.Bundle, File: f.File, Field: f.Field, Value: f.Value, Why: f.Why, Next: f.Next, Offline: model.Offline(f.Offline)}
}
