package resolve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/refs/inspect"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// resolveBundle reuses the published bundle if nothing that affects it has changed, and else scans upstream's.
func (r *resolver) resolveBundle(ctx context.Context, entry *catalog.Bundle) *resolved {
	switch {
	case r.Import != nil:
		return r.importBundle(ctx, entry)
	case r.Receipt != nil:
		return r.exportBundle(ctx, entry)
	}
	published := r.previous.bundles[model.BundleID{Package: entry.Package, Bundle: entry.Name}]
	if published != nil && published.Source != entry.Image {
		published = nil
	}
	upToDate := published != nil && r.Stored.IsUpToDate(entry, published)
	isTrusted := published != nil && r.verifyPublished(ctx, published) == nil
	isReusable := upToDate && isTrusted && !r.Refresh && !r.hasLostFiles(published) && !r.hasBlocked(published) && !r.hasNewlyAvailable(ctx, published)
	if isReusable && (!r.inspects() || published.Inspected >= inspect.Rules) {
		return r.reuseBundle(ctx, published)
	}
	b := r.scanUpstream(ctx, entry, published, upToDate)
	if isReusable && !b.isComplete() { // it was scanned only to be inspected, which is no reason to lose it
		return r.reuseBundle(ctx, published)
	}
	return b
}

func (r *resolver) scanUpstream(ctx context.Context, entry *catalog.Bundle, published *model.Bundle, upToDate bool) *resolved {
	b := newResolved(entry)
	manifest, missing, err := r.fetchBundle(ctx, b.Bundle, published, upToDate || published != nil && published.EntryHash == b.EntryHash)
	err = r.abortIfLocal(err)
	isGone := (missing || manifest == nil && mayBeDeleted(err)) && published != nil
	if isGone && (!upToDate || r.inspects() && published.Inspected < inspect.Rules) && r.restoreOriginal(ctx, published) {
		b.addFinding(model.RemovedUpstream, entry.Image, nil, usesStoredCopy+err.Error(), "")
		b.SourceDigest = published.SourceDigest
		manifest, err = r.Blobs.Manifest(b.SourceDigest)
	} else if isGone && r.Stored.HasBundle(ctx, published) {
		b = r.reuseBundle(ctx, published)
		b.addFindingOnce(model.RemovedUpstream, entry.Image, "the published bundle is kept, because its image could not be fetched from upstream: "+err.Error(), "")
		if !upToDate {
			b.addFindingOnce(model.Warning, entry.Image, "changes to the config or to its catalog entry were not applied, because upstream no longer has its image", "choose another version")
		}
		return b
	}
	if err == nil {
		err = r.verifyBundle(ctx, b.Bundle)
		missing = isForbidden(err)
	}
	var needs *repoint.Needs
	if err == nil {
		needs, err = r.scanBundle(ctx, entry, manifest, b.Bundle)
		missing = isMissing(r.abortIfLocal(err))
	}
	if err != nil {
		b.addBundleProblem(err, missing)
		return b
	}
	b.takeScan(needs)
	b.operator, b.published = &needs.Operator, cmp.Or(published, &model.Bundle{})
	r.resolveNeeds(ctx, b, needs, published)
	return b
}

// restoreOriginal says whether the stored copy of a bundle's upstream image is now in Blobs.
func (r *resolver) restoreOriginal(ctx context.Context, published *model.Bundle) bool {
	return published.Original.Digest != "" && r.abortIfLocal(r.Stored.ReadOriginal(ctx, published, r.Blobs)) == nil
}

const lostForGood = "the mirror has lost this image, and it could not be fetched again"

// reuseBundle keeps a bundle as it was published. Its lost images, and under Refresh all, are copied again where upstream has them.
func (r *resolver) reuseBundle(ctx context.Context, published *model.Bundle) *resolved {
	b := &resolved{Bundle: published.Clone(), reused: true}
	b.Findings = slices.DeleteFunc(b.Findings, func(f model.Finding) bool { return strings.HasPrefix(f.Why, lostForGood) })
	for _, reference := range b.References {
		image, isLost := r.previous.image(reference), r.isLost(reference)
		var err error
		if isLost || r.Refresh {
			var again *Image
			again, err = r.lookUpAgain(ctx, reference)
			if err == nil {
				err = r.failureOf(again)
			}
			if err == nil && again.Digest == reference.Digest && r.Stored.IsInPlace(reference) {
				image, isLost = again, false
			}
		}
		if isLost {
			r.addPending(err)
			b.addFinding(model.Missing, reference.Source.String(), reference.Uses, lostForGood, "restore it in the mirror, or name a replacement under images.substitute")
			continue
		}
		b.images = append(b.images, image)
	}
	return b
}

func (r *resolver) lookUpAgain(ctx context.Context, published model.Reference) (*Image, error) {
	if r.Import != nil {
		return r.importImage(ctx, published)
	}
	return r.lookUp(ctx, published.Upstream)
}

// fetchBundle stores a bundle's image, and sets b.SourceDigest. Its tag is resolved again only if its entry has changed.
// missing tells an image that upstream lacks from a failure on the way.
func (r *resolver) fetchBundle(ctx context.Context, b, published *model.Bundle, isSameEntry bool) (manifest *oci.Manifest, missing bool, err error) {
	if b.Source == "" {
		return nil, false, nil
	}
	source, err := ref.Parse(b.Source)
	if err != nil {
		return nil, true, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	if fetched := r.Config.Images.Fetched(source); fetched != source {
		source, b.Substitute = fetched, fetched.String()
	}
	if published != nil && !r.Refresh && isSameEntry {
		source = source.At(published.SourceDigest)
	}
	manifest, err = r.bundleManifest(ctx, source)
	if err != nil {
		return nil, isMissing(err), err
	}
	b.SourceDigest = manifest.Digest
	err = r.storeBundle(ctx, source, manifest)
	return manifest, pending.IsPermanent(err), err
}

func (r *resolver) storeBundle(ctx context.Context, source ref.Image, manifest *oci.Manifest) error {
	if err := r.Blobs.Put(bytes.NewReader(manifest.Raw)); err != nil {
		return err
	}
	var group errgroup.Group
	for _, blob := range manifest.Blobs() {
		group.Go(func() error { return r.Blobs.Fetch(ctx, r.Upstream, source, blob) })
	}
	return group.Wait()
}

func (r *resolver) bundleManifest(ctx context.Context, source ref.Image) (*oci.Manifest, error) {
	manifest, err := r.Upstream.Manifest(ctx, source)
	if err == nil && manifest.IsIndex() && len(manifest.Runnable()) > 0 { // every platform holds the same files
		manifest, err = r.Upstream.Manifest(ctx, source.At(manifest.Runnable()[0].Digest))
	}
	if err != nil {
		return nil, err
	}
	if manifest.IsIndex() {
		return nil, oci.Invalid(oci.ReportUpstream, "it is an index with no image in it")
	}
	return manifest, bundle.CheckSize(manifest)
}

// scanBundle lists what a bundle and its entry in the catalog need.
func (r *resolver) scanBundle(ctx context.Context, entry *catalog.Bundle, manifest *oci.Manifest, b *model.Bundle) (*repoint.Needs, error) {
	r.parsers <- struct{}{}
	defer func() { <-r.parsers }()
	stored, err := entry.Entry()
	if err != nil {
		return nil, err
	}
	objects, err := stored.Manifests()
	if err != nil {
		return nil, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	content := bundle.FromObjects(objects)
	if manifest != nil {
		content, err = bundle.Read(ctx, manifest, func(blob oci.Descriptor) (io.ReadCloser, error) { return r.Blobs.Open(blob.Digest) })
		if err != nil {
			return nil, err
		}
	}
	// A bundle that is too large upstream falls under onMissing at once, before its images are copied.
	if manifest != nil && r.Config.OnMissing != config.Fail {
		if err := content.CheckUnpack(); err != nil {
			return nil, oci.Invalid(oci.ReportUpstream, "%w", err)
		}
	}
	needs, err := repoint.Bundle{Config: r.Config, Package: entry.Package, Name: entry.Name, Version: entry.Version}.Scan(ctx, content.Files, objects)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	addRelated(needs, entry, b)
	return needs, nil
}

// addRelated declares the images that the catalog lists for a bundle.
func addRelated(needs *repoint.Needs, entry *catalog.Bundle, b *model.Bundle) {
	positions := map[ref.Image]int{}
	for n, need := range needs.Images {
		positions[need.Image] = n
	}
	for n, text := range entry.Related {
		use := model.Use{File: "catalog", Field: fmt.Sprintf("relatedImages[%d].image", n), Before: text}
		named, err := ref.Parse(text)
		if err != nil {
			needs.Findings = append(needs.Findings, model.Finding{Kind: model.Invalid, File: use.File, Field: use.Field, Value: text,
				Why: "it is not an image reference, so the rebuilt catalog leaves it out"})
			continue
		}
		if b.IsSource(named) {
			continue
		}
		at, known := positions[named]
		if !known {
			at = len(needs.Images)
			positions[named] = at
			needs.Images = append(needs.Images, repoint.Need{Image: named, Uses: []model.Use{use}})
		}
		needs.Images[at].Kind = model.Declared
	}
	slices.SortFunc(needs.Images, func(a, b repoint.Need) int { return strings.Compare(a.Image.String(), b.Image.String()) })
}
