package discover

import (
	"bytes"
	"context"
	"encoding/hex"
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
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/transport"
)

// examine carries a bundle over from the lock if nothing that bears on it has changed, and else surveys it.
func (r *run) examine(ctx context.Context, listed *catalog.Bundle) *outcome {
	o := &outcome{label: listed.Name, Bundle: &model.Bundle{Name: listed.Name, Version: listed.Version, Source: listed.Image,
		Rules: repoint.Rules, Path: r.mirror.Layout.BundlePath(listed.Package)}}
	if !strings.Contains(listed.Name, listed.Package) {
		o.label = listed.Package + "/" + listed.Name
	}
	last := r.past.bundles[bundleKey{listed.Package, listed.Name}]
	if last != nil && last.Source != listed.Image {
		last = nil
	}
	isSame := last != nil && last.InputHash == r.basis(listed, last)
	if isSame && !r.Refresh && !r.lacksFiles(last) && !slices.ContainsFunc(last.Unmirrored, func(left model.Unmirrored) bool { return r.isConfirmed(ctx, left) }) {
		return r.carry(ctx, o, last)
	}
	manifest, missing, err := r.fetchBundle(ctx, o, last)
	if (missing || manifest == nil && mayBeGone(err)) && last != nil && r.past.PullAs == r.mirror.Layout.PullAs.String() && r.isStillMirrored(ctx, last) {
		o = r.carry(ctx, o, last)
		o.noteOnce(model.RemovedUpstream, listed.Image, "the bundle stays as it was published, since upstream did not give its image: "+err.Error(), "")
		if !isSame {
			o.noteOnce(model.Warning, listed.Image, "what has changed in the config or in its entry is not applied, since upstream's image is gone", "choose another version")
		}
		return o
	}
	var needs *repoint.Needs
	if err == nil {
		needs, err = r.survey(ctx, listed, manifest, o)
		missing = isMissing(err)
	}
	if err != nil {
		o.gaps = []gap{{what: listed.Image, use: model.Use{File: "catalog", Field: "image"}, err: err, missing: missing}}
		return o
	}
	o.Install = needs.Install
	for _, finding := range needs.Findings {
		finding.Bundle = o.Name
		o.Findings = append(o.Findings, finding)
	}
	r.resolve(ctx, o, needs, last)
	o.InputHash = r.basis(listed, o.Bundle)
	return o
}

func (r *run) isStillMirrored(ctx context.Context, last *model.Bundle) bool {
	digest, err := r.mirror.Resolve(ctx, last.Path, last.Digest)
	return err == nil && digest != ""
}

// carry keeps a bundle as it was published. Under Refresh its images are still checked, and repaired where upstream has them.
func (r *run) carry(ctx context.Context, o *outcome, last *model.Bundle) *outcome {
	kept := *last
	kept.Findings = slices.Clone(kept.Findings)
	o.Bundle = &kept
	for _, reference := range kept.References {
		held := &image{Transfer: workspace.Transfer{Image: r.past.image(reference)}, upstream: reference.Upstream.Digest, carried: true}
		if r.Refresh {
			if again, err := r.lookUp(ctx, reference.Upstream); err == nil && again.Key() == held.Key() {
				held = again
			}
		}
		o.images = append(o.images, held)
	}
	return o
}

// basis hashes all besides its image that shapes a bundle. The rules for images
// count only by what they do to its own, so that a new rule rebuilds no other.
func (r *run) basis(listed *catalog.Bundle, b *model.Bundle) string {
	c, layout := r.Config, r.mirror.Layout
	var named []ref.Image
	for _, reference := range b.References {
		named = append(named, reference.Source)
	}
	for _, left := range b.Unmirrored {
		named = append(named, left.Source)
	}
	parts := []string{hex.EncodeToString(listed.Sum[:]), layout.PullAs.String(), layout.BundlePath(listed.Package), fmt.Sprint(layout.MaxDepth),
		string(c.Images.Pin), strings.Join(c.Images.Platforms, ","), c.Cluster.PullSecret, c.Package(listed.Package).RecipeHash()}
	for _, image := range named {
		if image != (ref.Image{}) {
			parts = append(parts, fmt.Sprint(c.Images.Ignores(image), c.Images.Route(image)))
		}
	}
	if len(b.Downloads) > 0 {
		parts = append(parts, c.Files.BaseURL)
	}
	return ref.Digest([]byte(strings.Join(parts, "\n")))
}

// fetchBundle stores a bundle's image. missing tells upstream's word that it has none from a fault on the way.
func (r *run) fetchBundle(ctx context.Context, o *outcome, last *model.Bundle) (manifest *oci.Manifest, missing bool, err error) {
	if o.Source == "" {
		return nil, false, nil
	}
	source, err := ref.Parse(o.Source)
	if err != nil {
		return nil, true, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	if source = r.Config.Images.Route(source); last != nil && !r.Refresh {
		source = source.At(last.SourceDigest)
	}
	if manifest, err = r.bundleManifest(ctx, source); err != nil {
		return nil, isMissing(err), err
	}
	o.SourceDigest = manifest.Digest
	if _, err := r.blobs.Put(bytes.NewReader(manifest.Raw)); err != nil {
		return nil, false, err
	}
	var group errgroup.Group
	for _, blob := range manifest.Blobs() {
		group.Go(func() error { return r.Upstream.Fetch(ctx, source, blob, r.blobs) })
	}
	// A blocked CDN would make every bundle look missing, so only a 404 counts here.
	err = group.Wait()
	return manifest, transport.KindOf(err) == transport.NotFound, err
}

func (r *run) bundleManifest(ctx context.Context, source ref.Image) (*oci.Manifest, error) {
	if err := r.Transport.Allow(source.Host); err != nil {
		return nil, err
	}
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

// survey lists what a bundle and its entry in the catalog need.
func (r *run) survey(ctx context.Context, listed *catalog.Bundle, manifest *oci.Manifest, o *outcome) (*repoint.Needs, error) {
	r.parsers <- struct{}{}
	defer func() { <-r.parsers }()
	entry, err := listed.Entry()
	if err != nil {
		return nil, err
	}
	embedded, err := entry.Manifests()
	if err != nil {
		return nil, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	content := bundle.FromObjects(embedded)
	if manifest != nil {
		content, err = bundle.Read(ctx, manifest, func(blob oci.Descriptor) (io.ReadCloser, error) { return r.blobs.Open(blob.Digest) })
		if err != nil {
			return nil, err
		}
	}
	// Rewrite catches what it pushes over the limit itself; what upstream made too large, onMissing can forgive.
	if manifest != nil && r.Config.OnMissing != config.Fail {
		if err := content.CheckUnpack(); err != nil {
			return nil, oci.Invalid(oci.ReportUpstream, "%s", err)
		}
	}
	subject := repoint.Bundle{Config: r.Config, Package: listed.Package, Name: listed.Name, Version: listed.Version}
	needs, err := subject.Scan(content.Files, embedded)
	if err != nil {
		return nil, oci.Invalid(oci.ReportUpstream, "%w", err)
	}
	addRelated(needs, listed, o.Bundle)
	return needs, nil
}

// addRelated declares the images that the catalog lists for a bundle.
func addRelated(needs *repoint.Needs, listed *catalog.Bundle, b *model.Bundle) {
	for n, text := range listed.Related {
		use := model.Use{File: "catalog", Field: fmt.Sprintf("relatedImages[%d].image", n), Before: text}
		named, err := ref.Parse(text)
		if err != nil {
			needs.Findings = append(needs.Findings, model.Finding{Kind: model.Invalid, File: use.File, Field: use.Field, Value: text,
				Why: "it is no image reference, so the rebuilt catalog leaves it out"})
			continue
		}
		if b.IsSource(named) {
			continue
		}
		at, known := slices.BinarySearchFunc(needs.Images, named.String(), func(need repoint.Need, name string) int {
			return strings.Compare(need.Image.String(), name)
		})
		if !known {
			needs.Images = slices.Insert(needs.Images, at, repoint.Need{Image: named, Uses: []model.Use{use}})
		}
		needs.Images[at].Kind = model.Declared
	}
}
