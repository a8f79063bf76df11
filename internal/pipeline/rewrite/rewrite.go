// Package rewrite builds the new bundle images and the catalog image, and
// pushes them under no tag that a cluster follows.
package rewrite

import (
	"context"
	"errors"
	"io"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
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

	// OnPushed, if set, gets each bundle once it is in the mirror, so that signing need not wait.
	OnPushed func(model.Image)
}

type run struct {
	*Stage
	blobs   *blobdir.Dir
	parsers chan struct{}          // bounds the bundles in memory
	built   map[*model.Bundle]bool // by this run, which has just stored their originals
}

// Run returns the plan's publication with every digest in it. The plan itself stays as it is.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan) (*model.Publication, error) {
	if !plan.Changed {
		return plan.Publication, nil
	}
	pub, r := plan.Publication.Clone(), s.newRun()
	s.Mirror.AddMountHints(pub) // discover may have found a layer of the catalog by them
	if err := r.bundles(ctx, pub, r.bundle); err != nil {
		return nil, err
	}
	if err := r.originals(ctx, pub, plan.FromOriginals); err != nil {
		return nil, err
	}
	if err := r.catalog(ctx, pub, plan); err != nil {
		return nil, err
	}
	for reference := range pub.References() {
		for n, use := range reference.Uses {
			if use.After == "" && (use.File == "config" || use.File == "catalog" && reference.Kind == model.Declared) {
				reference.Uses[n].After = reference.Pinned(s.Mirror.Layout.PullAs).String()
			}
		}
	}
	return pub, plan.Stamp(pub, s.Config)
}

// DryRun rewrites the bundles and stores nothing. That gives their verdicts, and finds those that cannot be rewritten.
func (s *Stage) DryRun(ctx context.Context, plan *workspace.Plan) (*model.Publication, error) {
	pub, r := plan.Publication.Clone(), s.newRun()
	return pub, r.bundles(ctx, pub, func(ctx context.Context, pkg string, b *model.Bundle) error {
		defer r.Meter.Done()
		r.parsers <- struct{}{}
		defer func() { <-r.parsers }()
		_, err := r.rewrite(ctx, pkg, b)
		return err
	})
}

func (s *Stage) newRun() *run {
	return &run{Stage: s, blobs: s.Workspace.Blobs(), parsers: make(chan struct{}, bundle.MaxParallel()), built: map[*model.Bundle]bool{}}
}

func (r *run) repointer(pkg string, b *model.Bundle) repoint.Bundle {
	return repoint.Bundle{Config: r.Config, Package: pkg, Name: b.Name, Version: b.Version}
}

func (r *run) bundles(ctx context.Context, pub *model.Publication, work func(context.Context, string, *model.Bundle) error) error {
	var failures fault.Collector
	var jobs []func()
	for pkg, b := range pub.Bundles() {
		if b.Digest == "" && b.SourceDigest != "" {
			r.built[b] = true
			jobs = append(jobs, func() {
				if err := work(logging.With(ctx, "bundle", b.Name), pkg.Name, b); err != nil {
					failures.Add(fault.New(b.Source, []string{b.Name}, err))
				}
			})
		}
	}
	r.Meter.AddTotal(len(jobs))
	parallel.Run(ctx, max(cap(r.parsers), r.Config.Network.Concurrency/2), jobs)
	return failures.Err(ctx)
}

func (r *run) bundle(ctx context.Context, pkg string, b *model.Bundle) error {
	defer r.Meter.Working(b.Name)()
	manifest, blobs, err := r.build(ctx, pkg, b)
	if err != nil {
		return err
	}
	if err := r.Mirror.PutImage(ctx, b.Path, manifest, blobs...); errors.Is(err, store.ErrRefused) {
		return blame(pkg, b, pending.MarkRefused(err, b.Path, manifest))
	} else if err != nil {
		return err
	}
	if err := r.putOriginal(ctx, b); err != nil {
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
	content, err := r.rewrite(ctx, pkg, b)
	if err != nil {
		return nil, nil, err
	}
	delete(content.Labels, oci.ExpiresLabel)
	return content.Build()
}

func (r *run) rewrite(ctx context.Context, pkg string, b *model.Bundle) (*bundle.Bundle, error) {
	source, err := r.blobs.Manifest(b.SourceDigest)
	if err != nil {
		return nil, err
	}
	content, err := bundle.Read(ctx, source, func(blob oci.Descriptor) (io.ReadCloser, error) { return r.blobs.Open(blob.Digest) })
	if err != nil {
		return nil, err
	}
	content.Files, err = r.repointer(pkg, b).Rewrite(ctx, content.Files, b)
	if err != nil {
		return nil, blame(pkg, b, notRewritable(err))
	}
	if err := content.CheckUnpack(); err != nil {
		return nil, blame(pkg, b, err)
	}
	return content, nil
}

func blame(pkg string, b *model.Bundle, err error) error {
	return late.Blame(late.Subject{Bundle: model.BundleID{Package: pkg, Bundle: b.Name}}, err)
}

func notRewritable(err error) error {
	return fault.Advise(err, "leave this version out, or fix the package's entry in the config")
}
