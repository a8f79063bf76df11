package discover

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// startPlan is the plan of a run that changes nothing.
func (r *run) startPlan(status *Status) *workspace.Plan {
	plan := &workspace.Plan{Config: r.Config.PlanHash(), Changed: status.Changed, Refresh: r.Refresh,
		Published: status.Published, PublishedLock: status.lock, Lock: r.past.Publication}
	if status.last == nil {
		return plan
	}
	plan.Previous = workspace.Previous{Changes: r.past.Changes, Catalog: r.past.Catalog, Bundles: map[string]map[string]string{}}
	for pkg, bundle := range r.past.Bundles() {
		if plan.Previous.Bundles[pkg.Name] == nil {
			plan.Previous.Bundles[pkg.Name] = map[string]string{}
		}
		plan.Previous.Bundles[pkg.Name][bundle.Name] = bundle.Digest
	}
	// Signatures claim the cluster's name for an image, so a new name needs new ones.
	if !r.Refresh && r.past.PullAs == r.mirror.Layout.PullAs.String() {
		plan.Signers = status.last.Signers
		for _, image := range r.past.Contents() {
			plan.Carried = append(plan.Carried, image.Key())
		}
	}
	return plan
}

func (r *run) draftLock(source *catalogimage.Result, packages []model.Package, extra *outcome) *model.Publication {
	path, _ := r.Config.CatalogName()
	l := &model.Publication{
		Version: model.Version, Rules: repoint.Rules, Config: r.Config.Hash(),
		Source: model.Source{Catalog: r.Config.Source.Catalog, Digest: source.Digest},
		Catalog: model.Catalog{Destination: r.Config.Catalog(), Path: path,
			ConfigsDir: "/" + source.Base.ConfigsDir, DataOnly: !source.Base.Serves(), BaseLayers: source.BaseLayers},
		PullAs:   r.mirror.Layout.PullAs.String(),
		Packages: packages, Extra: extra.References, ExtraHeld: !extra.isWhole() && r.Config.OnMissing == config.Hold, Findings: extra.Findings,
	}
	if r.Store.Notary != nil {
		l.Trusted = r.Store.Notary.Keys.Trusted()
	}
	return l
}

// gather lists the kept bundles' images and files in the lock, and those that the mirror lacks in the plan.
func (r *run) gather(ctx context.Context, plan *workspace.Plan, extra *outcome) {
	outcomes := []*outcome{extra}
	for pkg, bundle := range plan.Lock.Bundles() {
		outcomes = append(outcomes, r.outcomes[bundleKey{pkg.Name, bundle.Name}])
	}
	r.gatherImages(plan, outcomes)
	r.gatherFiles(ctx, plan, outcomes)
	pushed := map[string]bool{}
	for _, file := range plan.Files {
		pushed[file.Image().Key()] = true
	}
	plan.Carried = slices.DeleteFunc(plan.Carried, func(key string) bool { return pushed[key] })
}

func (r *run) gatherImages(plan *workspace.Plan, outcomes []*outcome) {
	images := map[string]*image{}
	for _, o := range outcomes {
		for _, image := range o.images {
			if known := images[image.Key()]; known == nil || known.carried {
				images[image.Key()] = image
			}
		}
	}
	l := plan.Lock
	l.Layers = map[string][]string{}
	maps.Copy(l.Layers, r.past.Layers)
	for _, key := range slices.Sorted(maps.Keys(images)) {
		image := images[key]
		if l.Images = append(l.Images, image.Image); !image.carried {
			plan.Copies = append(plan.Copies, image.Transfer)
			l.Layers[image.Path] = slices.Concat(l.Layers[image.Path], image.layers)
		}
	}
	for path, layers := range l.Layers {
		l.Layers[path] = slices.Compact(slices.Sorted(slices.Values(layers)))
	}
}

func (r *run) gatherFiles(ctx context.Context, plan *workspace.Plan, outcomes []*outcome) {
	files := slices.Clone(r.past.Files)
	for _, o := range outcomes {
		files = append(files, o.files...)
	}
	slices.SortFunc(files, func(a, b model.File) int { return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.SHA256, b.SHA256)) })
	l := plan.Lock
	for _, file := range slices.Compact(files) {
		lost, known := r.lostFiles[file]
		if lost && !r.blobs.Has(artifact.Blob(file)) && !r.recoverFile(ctx, file) {
			l.Findings = append(l.Findings, model.Finding{Kind: model.Warning, Value: file.ServedAt(r.Config.Files.BaseURL),
				Why: "the mirror has lost this file, and " + redact(file.URL) + " no longer gives it", Next: "check whether a running operator still asks for it"})
			continue
		}
		if l.Files = append(l.Files, file); lost || !known {
			plan.Files = append(plan.Files, file)
		}
	}
}
