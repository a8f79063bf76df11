package discover

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/trust"
)

// placer is all that discover knows of the destination.
type placer struct {
	*Stage
	mirror   *mirror.Mirror
	previous *model.Publication // empty before the first
	lost     lost
	trust    *trust.Policy
	blobs    parallel.Once[string, bool] // whether the mirror has each

	// These come of this run's earlier plans.
	failed    late.Failures
	inspected []model.Inspection
}

// start returns the plan of a run that changes nothing, and the placer that can change it.
func (s *Stage) start(ctx context.Context, status *Status) (*placer, *workspace.Plan, error) {
	p := &placer{Stage: s, mirror: s.Store.Mirror, previous: status.publication(), lost: status.lost, trust: status.trust}
	plan := &workspace.Plan{ConfigHash: s.Config.PlanHash(), Started: s.Started, Changed: status.Changed, Refresh: s.Refresh, ResetLock: s.ResetLock, RolledBack: status.RolledBack,
		Publication: p.previous, Reused: map[string]bool{},
		Previous: workspace.Previous{CatalogDigest: status.Published, LockDigest: status.lockDigest, Serial: model.Serial{Number: status.number}}}
	if status.last == nil {
		return p, plan, nil
	}
	err := plan.SetPrevious(p.previous)
	if p.lost.manifests[p.previous.Catalog.Image().Key()] {
		plan.Previous.Catalog.Uncached = "" // or rewrite would count on its prebuilt cache
	}
	if err != nil || status.rollback == nil || !status.Changed {
		return p, plan, err
	}
	// The next publication follows the newest, even if it has the current one's content.
	plan.Previous.Serial, plan.Previous.Fingerprint, plan.Previous.NewestLock = status.rollback.Newest.Serial, "", status.rollback.Newest.LockDigest
	p.previous, err = s.resume(ctx, p.previous, status.rollback)
	return p, plan, err
}

// hasSameName says whether clusters knew the mirror by today's name at the last publication.
func (p *placer) hasSameName() bool { return p.previous.PullAs == p.mirror.Layout.PullAs.String() }

// markReused lists in the plan what the last publication signed, and the mirror still has.
func (p *placer) markReused(plan *workspace.Plan, signers []string) {
	plan.Signers = signers
	for _, image := range plan.Publication.Contents() { // which is still the last one
		if key := image.Key(); !p.lost.manifests[key] && !p.lost.signatures[key] {
			plan.Reused[key] = true
		}
	}
	for _, a := range plan.Publication.Attachments {
		if key := a.Image().Key(); !p.lost.manifests[key] {
			plan.Reused[key] = true
		}
	}
}

// place makes the next publication of what was resolved, and lists in the plan what the mirror lacks of it.
func (p *placer) place(ctx context.Context, plan *workspace.Plan, resolved *resolve.Result) (err error) {
	path, _ := p.Config.CatalogName()
	source := resolved.Source
	pub := &model.Publication{
		Rules: repoint.RulesVersion, ConfigHash: p.Config.Hash(), PullAs: p.mirror.Layout.PullAs.String(),
		Source: model.Source{Catalog: p.Config.Source.Catalog, Digest: source.Digest},
		Catalog: model.Catalog{Destination: p.Config.Catalog(), Path: path,
			ConfigsDir: "/" + source.Base.ConfigsDir, DataOnly: !source.Base.Serves(), BaseLayers: source.BaseLayers},
		Packages: resolved.Packages, Findings: resolved.Findings, Pending: resolved.Pending, Inspections: resolved.Inspections,
		Extra: resolved.Extra, ExtraHeld: resolved.ExtraHeld,
	}
	pub.BlockedBundles, pub.BlockedImages = resolved.Block.Bundles, resolved.Block.Images
	pub.TrustHash, pub.Verified, pub.WithAttachments = p.trust.Hash(), resolved.Verified, p.Config.Images.Attachments
	if p.Import != nil {
		pub.Source, pub.Imports, pub.TrustHash = p.Import.Source, p.imports(), p.Import.TrustHash
	}
	if p.Store.Verifier != nil {
		pub.TrustedKeys = p.Store.Verifier.Fingerprints()
	}
	for reference := range pub.References() {
		if reference.Path == "" {
			reference.Path = p.pathOf(reference.Upstream, reference.Cache)
		}
	}
	for pkg, b := range pub.Bundles() {
		if b.Path == "" {
			b.Path = p.mirror.Layout.BundlePath(pkg.Name)
			b.InputHash = p.inputHash(resolved.Catalog.Package(pkg.Name).Bundle(b.Name), b)
		}
		if pkg.Held && (b.Digest != "" || b.RewrittenInCatalog) && !p.hasSameName() {
			p.warnOfOldName(b)
		}
	}
	for n, pkg := range pub.Packages {
		if pkg.Held && len(p.previous.Package(pkg.Name).Bundles) > 0 && len(pkg.Bundles) > 0 { // rewrite stores every other package's originals anew
			if originals := p.previous.Package(pkg.Name).OriginalsImage(); !p.lost.manifests[originals.Key()] {
				pub.Packages[n].Originals = originals.Digest
			}
		}
	}
	plan.Publication, plan.Base, plan.FromOriginals = pub, source.Base, resolved.FromOriginals
	plan.KeepEffects(p.previous)
	p.placeImages(plan, resolved.Images)
	p.placeAttachments(plan, resolved.Attachments)
	p.placeFiles(plan, resolved.Files)
	plan.Tags, err = p.assignTags(ctx, pub)
	return err
}

func (p *placer) warnOfOldName(b *model.Bundle) {
	if !slices.ContainsFunc(b.Findings, func(f model.Finding) bool { return f.Kind == model.Warning && f.Value == p.previous.PullAs }) {
		b.Findings = append(b.Findings, model.Finding{Kind: model.Warning, Bundle: b.Name, Value: p.previous.PullAs, Offline: model.Redirect,
			Why: "the held bundle still names the mirror by this earlier name", Next: "keep that name working until the package is fixed"})
	}
}

// pathOf is an upstream image's path below its cache, or with none in the mirror.
func (p *placer) pathOf(upstream ref.Image, cache ref.Prefix) string {
	if cache != (ref.Prefix{}) {
		return upstream.Path
	}
	return p.mirror.Layout.ImagePath(upstream)
}

func (p *placer) placeImage(image *resolve.Image) workspace.ImageCopy {
	placed := workspace.ImageCopy{Image: image.Image, From: image.From, FromMirror: image.FromStored}
	if !image.Reused {
		placed.Path = p.pathOf(image.Upstream, image.Cache)
	}
	return placed
}

func (p *placer) placeImages(plan *workspace.Plan, resolved []*resolve.Image) {
	images := map[string]*resolve.Image{}
	for _, image := range resolved {
		if key := p.placeImage(image).Key(); images[key] == nil || images[key].Reused {
			images[key] = image
		}
	}
	pub, hints := plan.Publication, map[string][]string{}
	maps.Copy(hints, p.previous.MountHints)
	for _, key := range slices.Sorted(maps.Keys(images)) {
		placed := p.placeImage(images[key])
		pub.Images = append(pub.Images, placed.Image)
		if images[key].NeedsCopy() {
			plan.Copies = append(plan.Copies, placed)
			hints[placed.Path] = slices.Concat(hints[placed.Path], model.Convert(images[key].Layers, mirror.ShortDigest))
		}
	}
	for path, layers := range hints {
		hints[path] = slices.Compact(slices.Sorted(slices.Values(layers)))
	}
	pub.MountHints = hints
}

func (p *placer) placeAttachments(plan *workspace.Plan, resolved []resolve.Attachment) {
	placed := model.Convert(resolved, func(a resolve.Attachment) workspace.AttachmentCopy {
		a.Path = p.placeImage(a.Of).Path
		hints := slices.Concat(plan.Publication.MountHints[a.Path], model.Convert(a.Layers, mirror.ShortDigest))
		plan.Publication.MountHints[a.Path] = slices.Compact(slices.Sorted(slices.Values(hints)))
		return workspace.AttachmentCopy{Attachment: a.Attachment, From: a.From}
	})
	order := func(a, b workspace.AttachmentCopy) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Digest, b.Digest))
	}
	slices.SortStableFunc(placed, order)
	for _, c := range slices.CompactFunc(placed, func(a, b workspace.AttachmentCopy) bool { return order(a, b) == 0 }) { // two indexes may share a platform
		plan.Publication.Attachments = append(plan.Publication.Attachments, c.Attachment)
		if c.From != (ref.Image{}) {
			plan.Attachments = append(plan.Attachments, c)
		}
	}
}

func (p *placer) placeFiles(plan *workspace.Plan, files []resolve.File) {
	pub := plan.Publication
	for _, file := range files {
		if file.Lost {
			pub.Findings = append(pub.Findings, model.Finding{Kind: model.Warning, Value: file.ServedAt(p.Config.Files.BaseURL),
				Why: "the mirror has lost this file, and it could not be copied again from " + artifact.Redact(file.URL), Next: "check whether a running operator still requests it"})
			continue
		}
		pub.Files = append(pub.Files, file.File)
		if file.Fetched {
			plan.Files = append(plan.Files, file.File)
			delete(plan.Reused, file.Image().Key())
		}
	}
}
