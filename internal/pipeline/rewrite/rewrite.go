// Package rewrite builds the new bundle images and the catalog image, and
// pushes them under no tag that a cluster follows.
package rewrite

import (
	"context"
	"encoding/json"
	"io"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// Stage is the rewrite stage.
type Stage struct {
	Config    *config.Config
	Workspace workspace.Workspace
	Mirror    *mirror.Mirror
	Meter     *progress.Meter

	// OnPushed, if set, is told of each bundle once it is in the mirror, so that signing need not wait.
	OnPushed func(model.Image)
}

type run struct {
	*Stage
	blobs   *workspace.Blobs
	parsers chan struct{} // bounds the bundles in memory
}

// Run returns the plan's lock with every digest in it. The plan itself stays as it is.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan) (*model.Publication, error) {
	if !plan.Changed {
		return plan.Lock, nil
	}
	l, err := clone(plan.Lock)
	if err != nil {
		return nil, err
	}
	r := &run{Stage: s, blobs: s.Workspace.Blobs(), parsers: make(chan struct{}, bundle.MaxParallel())}
	if err := r.bundles(ctx, l); err != nil {
		return nil, err
	}
	if err := r.catalog(ctx, l, plan); err != nil {
		return nil, err
	}
	for reference := range l.References() {
		for n, use := range reference.Uses {
			if use.After == "" && (use.File == "config" || use.File == "catalog" && reference.Kind == model.Declared) {
				reference.Uses[n].After = reference.Pinned(s.Mirror.Layout.PullAs).String()
			}
		}
	}
	if l.Changes = plan.Changes(l); l.Catalog.Digest == plan.Published && plan.Previous.Bundles != nil {
		l.Changes = plan.Previous.Changes // the same catalog has the same story, and so the same lock
	}
	return l, nil
}

func clone(l *model.Publication) (*model.Publication, error) {
	data, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	var copied model.Publication
	return &copied, json.Unmarshal(data, &copied)
}

func (r *run) subject(pkg string, b *model.Bundle) repoint.Bundle {
	return repoint.Bundle{Config: r.Config, Package: pkg, Name: b.Name, Version: b.Version}
}

func (r *run) bundles(ctx context.Context, l *model.Publication) error {
	var failures fault.Collector
	var jobs []func()
	for pkg, b := range l.Bundles() {
		if b.Digest == "" && b.Source != "" {
			jobs = append(jobs, func() {
				if err := r.bundle(ctx, pkg.Name, b); err != nil {
					failures.Add(fault.New(b.Source, []string{b.Name}, err))
				}
			})
		}
	}
	r.Meter.Expect(len(jobs))
	parallel.Run(ctx, max(cap(r.parsers), r.Config.Network.Concurrency/2), jobs)
	return failures.Err(ctx)
}

func (r *run) bundle(ctx context.Context, pkg string, b *model.Bundle) error {
	manifest, blobs, err := r.build(ctx, pkg, b)
	if err != nil {
		return err
	}
	if err := r.Mirror.PutImage(ctx, b.Path, manifest, blobs...); err != nil {
		return err
	}
	b.Digest = manifest.Digest
	r.Meter.Done()
	if r.OnPushed != nil {
		r.OnPushed(b.Image())
	}
	return nil
}

func (r *run) build(ctx context.Context, pkg string, b *model.Bundle) (*oci.Manifest, [][]byte, error) {
	r.parsers <- struct{}{}
	defer func() { <-r.parsers }()
	source, err := r.blobs.Manifest(b.SourceDigest)
	if err != nil {
		return nil, nil, err
	}
	content, err := bundle.Read(ctx, source, func(blob oci.Descriptor) (io.ReadCloser, error) { return r.blobs.Open(blob.Digest) })
	if err != nil {
		return nil, nil, err
	}
	if content.Files, err = r.subject(pkg, b).Rewrite(content.Files, b); err != nil {
		return nil, nil, unfixable(err)
	}
	if err := content.CheckUnpack(); err != nil {
		return nil, nil, err
	}
	return content.Build()
}

func unfixable(err error) error {
	return fault.Advise(err, "leave this version out, or mend the package's entry in the config")
}
