package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/original"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// importer scans one bundle with this side's settings, and answers each of its needs from a record of what was resolved for it.
type importer struct {
	*resolver
	b      *resolved
	record *model.Bundle
	isOwn  bool // the record is this mirror's own, since the export leaves the bundle out
}

// importBundle reuses the published bundle if neither the record nor this side's settings have changed.
func (r *resolver) importBundle(ctx context.Context, entry *catalog.Bundle) *resolved {
	id := model.BundleID{Package: entry.Package, Bundle: entry.Name}
	i := importer{resolver: r, b: newResolved(entry), record: r.imported.bundles[id]}
	published := r.previous.bundles[id]
	switch {
	case i.record != nil && !i.record.LeftOut:
		i.b.ImportHash = importHash(i.record)
	case published != nil && published.Source == entry.Image && (i.record == nil || i.record.EntryHash == published.EntryHash && i.record.ExportHash == published.ExportHash):
		i.record, i.isOwn, i.b.ImportHash = published, true, published.ImportHash
	default:
		i.b.addBundleProblem(r.Import.lacks("this bundle"), true)
		return i.b
	}
	if published != nil && published.ImportHash == i.b.ImportHash && !r.Refresh && r.Stored.IsUpToDate(entry, published) &&
		!r.hasLostFiles(published) && !r.hasBlocked(published) && !wasBlocked(published) && !slices.ContainsFunc(published.References, r.isLost) {
		return r.reuseBundle(ctx, published)
	}
	i.scan(ctx, entry)
	return i.b
}

// wasBlocked says whether a bundle lacks an image for a block, which may have been lifted.
func wasBlocked(b *model.Bundle) bool {
	return slices.ContainsFunc(b.Findings, func(f model.Finding) bool { return f.Kind == model.BlockedImage })
}

// importHash leaves out what changes with the rest of the catalog.
func importHash(record *model.Bundle) string {
	hashed := *record
	hashed.Reasons, hashed.Requires = nil, nil
	data, _ := json.Marshal(hashed) // it has only plain types
	return ref.Digest(data)
}

func (i importer) scan(ctx context.Context, entry *catalog.Bundle) {
	b, record := i.b, i.record
	b.EntryHash, b.ExportHash, b.Substitute, b.SourceDigest = record.EntryHash, record.ExportHash, record.Substitute, record.SourceDigest
	manifest, err := i.fetchOriginal(ctx)
	if errors.Is(err, store.ErrNotFound) {
		b.addBundleProblem(i.Import.lacks("the original of this bundle"), true)
		return
	}
	var needs *repoint.Needs
	if err == nil {
		needs, err = i.scanBundle(ctx, entry, manifest, b.Bundle)
	}
	if err != nil {
		b.addBundleProblem(err, isMissing(i.abortIfLocal(err)))
		return
	}
	b.takeScan(needs)
	i.addListed(needs)
	i.takeNeeds(ctx, needs)
	i.takeEmbedded(ctx, &needs.Operator)
	i.takeFindings(func(f model.Finding) bool { return f.Kind == model.RemovedUpstream && f.Value == b.Source })
}

func (i importer) fetchOriginal(ctx context.Context) (manifest *oci.Manifest, err error) {
	record := i.record
	switch {
	case record.Source == "":
		return nil, nil
	case !i.isOwn && i.Import.IsExport():
		source, _ := ref.Parse(record.Source) // the export has fetched it
		manifest, err = i.bundleManifest(ctx, source.At(record.SourceDigest))
		if err == nil {
			err = i.storeBundle(ctx, source, manifest)
		}
	case record.Original.Digest == "":
		err = store.ErrNotFound
	case i.isOwn:
		err = i.Stored.ReadOriginal(ctx, record, i.Blobs)
	default:
		blob := oci.Descriptor{Digest: record.Original.Digest, Size: record.Original.Size}
		err = store.ReadBlob(ctx, i.Upstream, i.Import.Repository.Join(record.Path), blob, func(r io.Reader) error { return original.Unpack(ctx, r, i.Blobs) })
	}
	if err != nil {
		return nil, err
	}
	return i.Blobs.Manifest(record.SourceDigest)
}

// exportedSuffix marks the Field of a list in the other side's config, so that it is not taken for one of this side's.
const exportedSuffix = " (exported)"

// listedUses returns the uses by which the other side's config lists something under a key.
func (i importer) listedUses(uses []model.Use, key string) (listed []model.Use) {
	for _, use := range uses {
		if use.File == "config" && (use.Field == key+exportedSuffix || use.Field == key && !i.isOwn) {
			listed = append(listed, model.Use{File: use.File, Field: key + exportedSuffix, Before: use.Before})
		}
	}
	return listed
}

// addListed adds the images and files that the other side's config lists, since that side decides what is taken.
func (i importer) addListed(needs *repoint.Needs) {
	for _, r := range i.record.References {
		uses := slices.Concat(i.listedUses(r.Uses, "images"), i.listedUses(r.Uses, "images.extra"))
		n := slices.IndexFunc(needs.Images, func(need repoint.Need) bool { return need.Image == r.Source })
		if len(uses) == 0 {
			continue
		} else if n < 0 {
			n, needs.Images = len(needs.Images), append(needs.Images, repoint.Need{Image: r.Source})
		}
		need := &needs.Images[n]
		need.Kind, need.Unpinned, need.Uses = model.Declared, need.Unpinned || r.Source.Digest == "", append(need.Uses, uses...)
	}
	for _, d := range i.record.Downloads {
		uses := i.listedUses(d.Uses, "files")
		n := slices.IndexFunc(needs.Files, func(need repoint.FileNeed) bool { return need.URL == d.URL })
		if len(uses) == 0 {
			continue
		} else if n < 0 {
			n, needs.Files = len(needs.Files), append(needs.Files, repoint.FileNeed{URL: d.URL})
		}
		needs.Files[n].Kind, needs.Files[n].Uses = model.Declared, append(needs.Files[n].Uses, uses...)
	}
	slices.SortFunc(needs.Images, func(a, b repoint.Need) int { return strings.Compare(a.Image.String(), b.Image.String()) })
	slices.SortFunc(needs.Files, func(a, b repoint.FileNeed) int { return strings.Compare(a.URL, b.URL) })
}

func (i importer) takeNeeds(ctx context.Context, needs *repoint.Needs) {
	for _, need := range needs.Images {
		name, left := need.Image.String(), model.Unmirrored{Source: need.Image}
		isIgnored := slices.ContainsFunc(i.record.Findings, func(f model.Finding) bool { return f.Kind == model.Ignored && f.Value == name })
		if given, ok := i.findReference(need.Image); ok && !isIgnored {
			i.takeImage(ctx, need, given)
		} else if !i.takeUnmirrored(left, name, need.Kind != model.Declared || isIgnored) {
			i.notExported(left, name, need.Kind, need.Uses, "add it under images.extra")
		}
	}
	for _, need := range needs.Files {
		name, left := artifact.Redact(need.URL), model.Unmirrored{URL: need.URL}
		if file, ok := i.findFile(need); ok {
			i.takeFile(ctx, need, file)
		} else if !i.takeUnmirrored(left, name, need.Kind != model.Declared) {
			i.notExported(left, name, need.Kind, need.Uses, "add it under the package's files")
		}
	}
}

// findReference prefers the bundle's own record, since two bundles may have resolved one tag to two digests.
// A setting of this side may name any image that was imported.
func (i importer) findReference(name ref.Image) (model.Reference, bool) {
	if n := slices.IndexFunc(i.record.References, func(r model.Reference) bool { return r.Source == name }); n >= 0 {
		return i.record.References[n], true
	}
	for _, known := range []*previous{i.imported, i.previous} {
		if r, ok := known.bySource[name.Exact()]; ok {
			if r.Upstream.Name() == name.Name() { // else it is a substitute, with a tag of its own
				r.Upstream.Tag, r.Tag = name.Tag, name.ImpliedTag()
			}
			return r, true
		}
	}
	return model.Reference{}, false
}

func (i importer) findFile(need repoint.FileNeed) (model.File, bool) {
	files := slices.Concat(model.Convert(i.record.Downloads, func(d model.Download) model.File { return d.File }), i.Import.Files, i.previous.Files)
	n := slices.IndexFunc(files, func(f model.File) bool { return f.URL == need.URL && (need.SHA256 == "" || need.SHA256 == f.SHA256) })
	if n < 0 {
		return model.File{}, false
	}
	return files[n], true
}

func (i importer) takeImage(ctx context.Context, need repoint.Need, given model.Reference) {
	b, name := i.b, need.Image.String()
	image, err := i.importImage(ctx, given)
	if err != nil {
		i.addLack(name, need.Uses, err)
		return
	}
	if need.Kind == model.Embedded {
		err = i.failureOf(image)
	}
	if i.isBlocked(given, image) {
		err = blocked()
	}
	if err != nil {
		b.recordUnmirrored(model.Unmirrored{Source: need.Image}, name, need.Kind, need.Uses, err)
		return
	}
	b.References = append(b.References, model.Reference{Source: need.Image, Kind: need.Kind, Upstream: given.Upstream,
		Tag: given.Tag, Digest: given.Digest, Unpinned: need.Unpinned, Uses: need.Uses})
	b.images = append(b.images, image)
	for _, f := range i.findingsOf(given) {
		if f.Value == given.Source.String() && slices.Contains([]model.FindingKind{model.Substituted, model.RemovedUpstream, model.LostAttestation, model.Filtered}, f.Kind) {
			b.addFinding(f.Kind, name, need.Uses, f.Why, f.Next)
		}
	}
	b.warnOfForeignLayers(image, name, need.Uses)
}

// findingsOf returns those of the bundle, or of the extra images, that a reference is from.
func (i importer) findingsOf(given model.Reference) []model.Finding {
	isIt := func(r model.Reference) bool { return r.Source == given.Source && r.Digest == given.Digest }
	if slices.ContainsFunc(i.record.References, isIt) {
		return i.record.Findings
	}
	for _, pub := range []*model.Publication{i.Import.Publication, i.previous.Publication} {
		if slices.ContainsFunc(pub.Extra, isIt) {
			return pub.Findings
		}
		for _, b := range pub.Bundles() {
			if slices.ContainsFunc(b.References, isIt) {
				return b.Findings
			}
		}
	}
	return nil
}

func (i importer) takeFile(ctx context.Context, need repoint.FileNeed, file model.File) {
	if err := i.importFile(ctx, file); err != nil {
		i.addLack(artifact.Redact(need.URL), need.Uses, err)
		return
	}
	i.b.recordFile(need, lookup{file: i.asStored(file)})
}

// addLack breaks the bundle for any kind of reference. Without it the bundle would differ from the one that was approved.
func (i importer) addLack(what string, uses []model.Use, err error) {
	i.b.problems = append(i.b.problems, problem{what: what, use: firstUse(uses), err: err, missing: errors.Is(err, errLacking) || isMissing(i.abortIfLocal(err))})
}

// takeUnmirrored says whether the record has something as not mirrored and, if the bundle can do without it, takes the reasons.
func (i importer) takeUnmirrored(wanted model.Unmirrored, name string, isOptional bool) bool {
	n := slices.IndexFunc(i.record.Unmirrored, func(u model.Unmirrored) bool { return u.Source == wanted.Source && u.URL == wanted.URL })
	if n < 0 || !isOptional {
		return false
	}
	i.b.Unmirrored = append(i.b.Unmirrored, i.record.Unmirrored[n])
	i.takeFindings(func(f model.Finding) bool { return f.Value == name && isOfLookUp(f) })
	return true
}

// isOfLookUp says whether a finding came of asking upstream. The others come again from scanning and rewriting.
func isOfLookUp(f model.Finding) bool {
	return f.Kind.LeavesReference() && f.Kind != model.Invalid && f.Kind != model.OtherDownload && f.Offline == ""
}

func (i importer) takeFindings(matches func(model.Finding) bool) {
	for _, f := range i.record.Findings {
		if matches(f) && !slices.Contains(i.b.Findings, f) {
			i.b.Findings = append(i.b.Findings, f)
		}
	}
}

// notExported fails the run for a setting of this side, whatever onMissing says: it is the config that has to change.
func (i importer) notExported(left model.Unmirrored, what string, kind model.Kind, uses []model.Use, add string) {
	where := " in the config that export uses, and export again"
	if !i.Import.IsExport() {
		where = " in the config of " + i.Import.Name + ", and import again after its next run"
	}
	err := fault.Advise(errors.New("it is not in "+i.Import.Name+" or in the mirror"), add+where)
	if kind != model.Declared {
		i.b.recordUnmirrored(left, what, kind, uses, err)
		return
	}
	isSetting := slices.ContainsFunc(uses, func(use model.Use) bool { return use.File == "config" })
	i.b.problems = append(i.b.problems, problem{what: what, use: firstUse(uses), err: err, missing: !isSetting})
}

// importExtra takes the other side's images.extra, and demands this side's.
func (r *resolver) importExtra(ctx context.Context, b *resolved, needs *repoint.Needs) {
	i := importer{resolver: r, b: b, record: &model.Bundle{References: slices.Clone(r.Import.Extra)}}
	for _, f := range r.Import.Findings {
		name, _ := ref.Parse(f.Value)
		kept := slices.IndexFunc(r.previous.Extra, func(r model.Reference) bool { return r.Source == name })
		switch {
		case f.Kind == model.Missing && kept >= 0: // what the mirror holds survives its removal upstream
			reference := r.previous.Extra[kept]
			reference.Uses = []model.Use{{File: "config", Field: "images.extra", Before: f.Value}}
			i.record.References = append(i.record.References, reference)
			b.addFinding(model.RemovedUpstream, f.Value, nil, usesStoredCopy+f.Why, "")
		case f.File == "config" && f.Field == "images.extra" && (f.Kind == model.Missing || f.Kind == model.Ignored):
			needs.Images = slices.DeleteFunc(needs.Images, func(need repoint.Need) bool { return need.Image == name })
			b.Findings, r.extraHeld = append(b.Findings, f), r.extraHeld || f.Kind == model.Missing && r.Import.ExtraHeld
		default:
			i.record.Findings = append(i.record.Findings, f)
		}
	}
	i.addListed(needs)
	i.takeNeeds(ctx, needs)
}
