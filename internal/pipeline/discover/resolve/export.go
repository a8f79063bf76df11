package resolve

import (
	"bytes"
	"context"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// exportBundle leaves out a bundle that the receipt lists as it would be exported now, and else scans upstream's.
// It takes no digest from the receipt: the importing side has a bundle that is left out in its own signed lock, or refuses the export.
func (r *resolver) exportBundle(ctx context.Context, entry *catalog.Bundle) *resolved {
	listed, hash := r.previous.bundles[model.BundleID{Package: entry.Package, Bundle: entry.Name}], r.exportHash(entry.Package)
	isListed := listed != nil && listed.EntryHash == entryHash(entry)
	if isListed && listed.ExportHash == hash && !r.Refresh && !r.hasNewlyAvailable(ctx, listed) {
		return leaveOut(entry, listed)
	}
	b := r.scanUpstream(ctx, entry, nil, false)
	b.ExportHash = hash
	isOtherProblem := func(p problem) bool { return !mayBeDeleted(p.err) || p.use.File == "config" }
	if !isListed || b.isComplete() || slices.ContainsFunc(b.problems, isOtherProblem) {
		return b
	}
	kept := leaveOut(entry, listed)
	for _, p := range b.problems {
		kept.addFinding(model.RemovedUpstream, p.what, nil, "the bundle stays as the mirror has it, because this could not be fetched from upstream: "+p.err.Error(), "")
	}
	return kept
}

func (r *resolver) exportHash(pkg string) string { return r.Config.ExportHash(pkg, r.Trust.Hash()) }

func leaveOut(entry *catalog.Bundle, listed *model.Bundle) *resolved {
	return &resolved{label: entry.Name, reused: true, Bundle: &model.Bundle{Name: entry.Name, Version: entry.Version, Source: entry.Image,
		EntryHash: listed.EntryHash, ExportHash: listed.ExportHash, Unmirrored: listed.Unmirrored, LeftOut: true}}
}

// restoreListed narrows upstream's package to what the receipt lists, so that what those versions depend on is still selected.
// The importing side holds the package from its own mirror, so it is no loss if upstream has none of them.
func (r *resolver) restoreListed(ctx context.Context, name string) error {
	if err := r.narrow(ctx, r.previous.packages[name]); r.abortIfLocal(err) != nil {
		return r.catalog.Replace(ctx, name, &bytes.Buffer{})
	}
	return nil
}
