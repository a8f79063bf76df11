package lock

import "github.com/recatalog/recatalog/internal/model"

// Encode converts a publication to the current format. One that was read from format 1 keeps
// that format, and so its digest: an earlier release may have signed it for this one to publish.
func Encode(p *model.Publication) *Document {
	d := encode(p)
	if p.Time.IsZero() && p.Number == 1 {
		d.Version, d.Serial, d.Pending, d.Changes.Reinstall = 1, Serial{}, nil, nil
	}
	return d
}

// EncodePending converts p to the current format.
func EncodePending(p model.Pending) Pending {
	return Pending{p.Image, blob(p.Blob), p.URL, p.Tags, p.Whole, p.Unusable, p.Path, p.Manifest, p.Signatures}
}

// EncodeAttachment converts a to the current format.
func EncodeAttachment(a model.Attachment) Attachment {
	return Attachment{a.Path, a.Subject, string(a.Kind), a.Digest, a.Children}
}

func encode(p *model.Publication) *Document {
	return &Document{
		Pending: model.Convert(p.Pending, EncodePending),
		Version: Version, Serial: Serial(p.Serial), Rules: p.Rules, Config: p.ConfigHash, Source: source(p.Source), Catalog: Catalog(p.Catalog),
		PullAs: p.PullAs, Trusted: p.TrustedKeys, ExtraHeld: p.ExtraHeld, Tags: p.Tags, Layers: p.MountHints,
		Packages: model.Convert(p.Packages, encodePackage),
		Extra:    model.Convert(p.Extra, encodeReference),
		Images:   model.Convert(p.Images, func(i model.Image) Image { return Image(i) }),
		Files:    model.Convert(p.Files, func(f model.File) File { return File(f) }),
		Findings: model.Convert(p.Findings, encodeFinding),
		Changes:  EncodeChanges(p.Changes),

		Inspections: model.Convert(p.Inspections, encodeInspection),
		Imports:     model.Convert(p.Imports, func(e model.Export) export { return export(e) }),

		BlockedBundles: p.BlockedBundles, BlockedImages: p.BlockedImages,

		Trust: p.TrustHash, Verified: model.Convert(p.Verified, func(v model.Verification) verification { return verification(v) }),
		WithAttachments: p.WithAttachments, Attachments: model.Convert(p.Attachments, EncodeAttachment),
	}
}

// EncodeChanges converts c to the current format.
func EncodeChanges(c model.Changes) Changes {
	id := func(id model.BundleID) bundleID { return bundleID(id) }
	return Changes{c.Previous, model.Convert(c.Added, id), model.Convert(c.Rebuilt, id), model.Convert(c.Dropped, id), model.Convert(c.Reinstall, id)}
}

func encodePackage(p model.Package) pkg {
	return pkg{
		Name: p.Name, DefaultChannel: p.DefaultChannel, Held: p.Held, Originals: p.Originals,
		Channels: model.Convert(p.Channels, func(c model.Channel) channel {
			return channel{c.Name, c.Head, model.Convert(c.Entries, func(e model.Entry) entry { return entry(e) })}
		}),
		Bundles:  model.Convert(p.Bundles, encodeBundle),
		History:  model.Convert(p.History, func(r model.Release) release { return release(r) }),
		Findings: model.Convert(p.Findings, encodeFinding),
	}
}

func encodeBundle(b *model.Bundle) bundle {
	return bundle{
		Name: b.Name, Version: b.Version, Reasons: b.Reasons, Source: b.Source, Substitute: b.Substitute, SourceDigest: b.SourceDigest, Basis: b.InputHash,
		Rules: b.Rules, Path: b.Path, Digest: b.Digest, Settled: b.RewrittenInCatalog, Install: install(b.Install),
		Entry: b.EntryHash, Original: blob(b.Original), Requires: model.Convert(b.Requires, func(p model.Provider) provider { return provider(p) }),
		References: model.Convert(b.References, encodeReference),
		Downloads: model.Convert(b.Downloads, func(d model.Download) download {
			return download{File(d.File), string(d.Kind), model.Convert(d.Uses, encodeUse)}
		}),
		Left:     model.Convert(b.Unmirrored, func(u model.Unmirrored) unmirrored { return unmirrored(u) }),
		Settings: model.Convert(b.Settings, encodeSetting),
		Findings: model.Convert(b.Findings, encodeFinding),

		Inspected: b.Inspected, ImageEnv: model.Convert(b.ImageEnv, encodeSetting), Overridden: b.Overridden, Export: b.ExportHash, Import: b.ImportHash, LeftOut: b.LeftOut,
	}
}

func encodeReference(r model.Reference) reference {
	return reference{Source: r.Source, Kind: string(r.Kind), Upstream: r.Upstream, Cache: r.Cache, Path: r.Path, Tag: r.Tag, Digest: r.Digest,
		Unpinned: r.Unpinned, TagLost: r.TagTaken, Uses: model.Convert(r.Uses, encodeUse)}
}

func encodeSetting(s model.Setting) setting { return setting(s) }

func encodeUse(u model.Use) use { return use(u) }

func encodeFinding(f model.Finding) finding {
	return finding{Kind: string(f.Kind), Bundle: f.Bundle, File: f.File, Field: f.Field, Value: f.Value, Why: f.Why, Next: f.Next, Offline: string(f.Offline)}
}
