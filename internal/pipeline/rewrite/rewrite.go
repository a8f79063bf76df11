// Package rewrite builds the new bundle images and the catalog image, and
// pushes them under no tag that a cluster follows.
package rewrite

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"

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
	scratch, remove, err := r.Workspace.Scratch(workspace.Rewrite)
	if err != nil {
		return nil, err
	}
	defer remove()
	configs := &configs{dir: filepath.Join(scratch, "configs")}
	err = r.packages(ctx, pub, r.bundle, func(pkg *model.Package) error {
		if pkg.Held && !slices.Contains(plan.FromOriginals, pkg.Name) { // the workspace has only its published entries
			return r.writePackage(configs, pkg.Name, copyAll)
		}
		if err := r.putOriginals(ctx, pkg); err != nil {
			return fault.List{fault.New(r.Mirror.Repo(pkg.Bundles[0].Path).Name(), []string{pkg.Name}, err)}
		}
		return r.writePackage(configs, pkg.Name, func(w io.Writer, from io.Reader) error { return r.editPackage(ctx, w, from, *pkg) })
	})
	if err != nil {
		return nil, err
	}
	if err := r.writeOthers(configs); err != nil {
		return nil, err
	}
	if err := r.catalog(ctx, pub, plan, configs, scratch); err != nil {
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
	return pub, r.packages(ctx, pub, func(ctx context.Context, pkg string, b *model.Bundle) error {
		defer r.Meter.Done()
		defer r.parse()()
		_, err := r.rewrite(ctx, pkg, b)
		return err
	}, func(*model.Package) error { return nil })
}

func (s *Stage) newRun() *run {
	return &run{Stage: s, blobs: s.Workspace.Blobs(), parsers: make(chan struct{}, bundle.MaxParallel()), built: map[*model.Bundle]bool{}}
}

func (r *run) repointer(pkg string, b *model.Bundle) repoint.Bundle {
	return repoint.Bundle{Config: r.Config, Package: pkg, Name: b.Name, Version: b.Version}
}

// packages gives each new bundle to work, and each package to finish once all of its own are done.
// So the catalog's entries are rewritten while other bundles are on their way to the mirror.
func (r *run) packages(ctx context.Context, pub *model.Publication, work func(context.Context, string, *model.Bundle) error, finish func(*model.Package) error) error {
	var failures fault.Collector
	var jobs []func()
	for n := range pub.Packages {
		pkg := &pub.Packages[n]
		unbuilt := slices.DeleteFunc(slices.Clone(pkg.Bundles), func(b *model.Bundle) bool { return b.Digest != "" || b.SourceDigest == "" })
		var left atomic.Int64
		left.Store(int64(len(unbuilt)))
		r.Meter.AddTotal(len(unbuilt))
		for _, b := range unbuilt {
			r.built[b] = true
			jobs = append(jobs, func() {
				if err := work(logging.With(ctx, "bundle", b.Name), pkg.Name, b); err != nil {
					failures.Add(fault.New(b.Source, []string{b.Name}, err))
				} else if left.Add(-1) == 0 {
					failures.AddError(finish(pkg))
				}
			})
		}
		if len(unbuilt) == 0 && len(pkg.Bundles) > 0 {
			jobs = append(jobs, func() { failures.AddError(finish(pkg)) })
		}
	}
	parallel.Run(ctx, max(cap(r.parsers), r.Config.Network.Concurrency), jobs)
	return failures.Err(ctx)
}

// parse waits until one more bundle or package may be in memory.
func (r *run) parse() (done func()) {
	r.parsers <- struct{}{}
	return func() { <-r.parsers }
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
	defer r.parse()()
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
