// Package pipeline defines a run. Each stage is one method, and Run calls those same methods, overlapped.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/dirlock"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/copy"
	"github.com/recatalog/recatalog/internal/pipeline/discover"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/pipeline/publish"
	"github.com/recatalog/recatalog/internal/pipeline/sign"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

// Pipeline is one run of one catalog. A stage takes what earlier stages made
// from the workspace, unless they ran on this same Pipeline.
type Pipeline struct {
	Config    *config.Config
	Workspace workspace.Workspace
	Upstream  store.Source
	Store     publication.Store
	Signer    signature.Signer // nil without the private key, which only Sign needs
	Progress  *progress.Display

	Version string    // recatalog's
	Started time.Time // the time of the publication, if this process runs Discover

	// These are for Discover. The later stages follow its plan.
	Refresh, ResetLock, Resume bool

	locked       bool // Run holds the workspace for all its stages
	preview      bool // Plan sets it
	plan         *workspace.Plan
	rewritten    *model.Publication
	notRewritten late.Failures
	copier       *copy.Stage
	signer       *sign.Stage

	// An export or an import sets these.
	receipt       *model.Publication
	imported      *resolve.Import
	gate          *gate // keeps onResolved from starting a copy
	onSelected    func(*model.Publication, catalogimage.Base) error
	afterDiscover func() error

	// Run sets these, to start on an image before the stage that needs it.
	onResolved func(workspace.ImageCopy)
	copyEarly  func(context.Context, workspace.ImageCopy) (store.Source, error)
	onPushed   func(model.Image)
}

// Discover decides what to take and where to put it, and writes the plan.
func (p *Pipeline) Discover(ctx context.Context) (*workspace.Plan, error) {
	err := p.record(ctx, workspace.Discover, workspace.Unsharded(), func(ctx context.Context) (err error) {
		p.recordBeforeWriting(ctx, &workspace.Plan{Started: p.Started, Publication: &model.Publication{}}) // Run starts to copy before there is a plan
		p.plan, err = p.discoverStage().Run(ctx)
		if err == nil {
			p.recordBeforeWriting(ctx, p.plan)
		} else if !p.locked && !p.preview && slices.ContainsFunc(fault.Of(err), isPullLimit) {
			return append(fault.Of(err), fault.Failure{Cause: "discover copies nothing, so its pulls from Docker Hub are kept only in " + p.Workspace.Dir,
				Next: "run it again later in the same working directory, or use recatalog run, which keeps them in the mirror"})
		}
		return err
	})
	return p.plan, err
}

func isPullLimit(f fault.Failure) bool {
	return errors.Is(f.Err, store.ErrRateLimited) && slices.ContainsFunc(pending.Of(f.Err), func(read model.Pending) bool { return read.Image.HasPullLimit() })
}

func (p *Pipeline) discoverStage() *discover.Stage {
	p.Store.Mirror.Recheck = p.Refresh
	stage := &discover.Stage{Config: p.Config, Workspace: p.Workspace, Upstream: p.Upstream, Store: p.Store,
		Meter: p.meter(workspace.Discover), Started: p.Started, Refresh: p.Refresh, ResetLock: p.ResetLock, Resume: p.Resume, Preview: p.preview, OnResolved: p.onResolved, Copy: p.copyEarly,
		Receipt: p.receipt, OnSelected: p.onSelected, Import: p.imported}
	if p.Signer != nil {
		stage.SigningKey = p.Signer.Fingerprint()
	}
	return stage
}

// Copy copies one shard of the plan's images and files.
func (p *Pipeline) Copy(ctx context.Context, shard workspace.Shard) (result copy.Result, err error) {
	err = p.laterStage(ctx, workspace.Copy, shard, func(ctx context.Context) (err error) {
		result, err = p.copyShard(ctx, shard)
		return err
	})
	return result, err
}

func (p *Pipeline) copyShard(ctx context.Context, shard workspace.Shard) (copy.Result, error) {
	result, err := p.copyStage().Run(ctx, p.plan, shard)
	failed, err := p.applyOnMissing(ctx, err)
	if err != nil {
		return result, err
	}
	return result, p.Workspace.FinishCopy(p.plan, shard, failed)
}

func (p *Pipeline) copyStage() *copy.Stage {
	if p.copier == nil {
		p.copier = copy.New(p.Upstream, p.Store.Mirror, p.Workspace.Blobs(), p.meter(workspace.Copy), p.Config.Network.Concurrency)
	}
	return p.copier
}

// Rewrite builds and pushes the bundles and the catalog. If copy or rewrite had to leave something out, it first makes a new plan.
func (p *Pipeline) Rewrite(ctx context.Context) (*model.Publication, error) {
	err := p.laterStage(ctx, workspace.Rewrite, workspace.Unsharded(), p.rewriteUntilComplete)
	return p.rewritten, err
}

// Sign signs the publication and its lock, unless signing is disabled, and counts the signatures that it wrote.
func (p *Pipeline) Sign(ctx context.Context) (written int, err error) {
	err = p.laterStage(ctx, workspace.Sign, workspace.Unsharded(), func(ctx context.Context) (err error) {
		if err := p.loadRewritten(); err != nil {
			return err
		}
		switch {
		case p.Config.Sign.Disabled:
		case p.Signer == nil:
			return fault.Usagef("signing needs the private key; set sign.key, or pass --key")
		default:
			written, err = p.signStage().Run(ctx, p.plan, p.rewritten)
			if err != nil {
				return err
			}
		}
		return p.Workspace.FinishSign(p.plan)
	})
	return written, err
}

func (p *Pipeline) signStage() *sign.Stage {
	if p.signer == nil {
		p.signer = &sign.Stage{Store: p.Store, Signer: p.Signer, Version: p.Version, Meter: p.meter(workspace.Sign)}
	}
	return p.signer
}

// Published is how a run ended.
type Published struct {
	*model.Publication
	Changed    bool
	RolledBack bool   // a rollback is in force, and the Publication is the one that it went back to
	Summary    string // for people
}

// Publish confirms that all is present and signed, moves the catalog's tag, and writes the outputs.
func (p *Pipeline) Publish(ctx context.Context) (published *Published, err error) {
	err = p.laterStage(ctx, workspace.Publish, workspace.Unsharded(), func(ctx context.Context) error {
		if err := p.loadRewritten(); err != nil {
			return err
		}
		if !p.Config.Sign.Disabled {
			if err := p.Workspace.Signed(p.plan); err != nil {
				return err
			}
		}
		stage := publish.Stage{Workspace: p.Workspace, Store: p.Store, Meter: p.meter(workspace.Publish)}
		summary, err := stage.Run(ctx, p.plan, p.rewritten)
		if err != nil {
			return err
		}
		published = &Published{p.rewritten, p.plan.Changed, p.plan.RolledBack, summary}
		return nil
	})
	return published, err
}

func (p *Pipeline) loadRewritten() (err error) {
	if p.rewritten == nil {
		p.rewritten, err = p.Workspace.Rewritten(p.plan)
	}
	return err
}

// laterStage runs a stage that starts from the plan.
func (p *Pipeline) laterStage(ctx context.Context, stage workspace.Stage, shard workspace.Shard, work func(context.Context) error) error {
	return p.record(ctx, stage, shard, func(ctx context.Context) error {
		if p.plan == nil {
			plan, err := p.Workspace.ReadPlan(p.Config)
			if err != nil {
				return err
			}
			p.plan = plan
			p.Store.Mirror.Recheck = plan.Refresh
			p.recordBeforeWriting(ctx, plan)
		}
		return work(ctx)
	})
}

// record runs a stage with the workspace locked, and keeps its failures in the workspace, for summary.
func (p *Pipeline) record(ctx context.Context, stage workspace.Stage, shard workspace.Shard, work func(context.Context) error) error {
	// With no plan a later stage fails at once, and must leave no directory behind for a mistyped --workspace.
	if !p.locked && (stage == workspace.Discover || p.Workspace.HasPlan()) {
		unlock, err := dirlock.Lock(ctx, p.Workspace.Dir, stage == workspace.Copy) // shards run side by side
		if err != nil {
			return err
		}
		defer unlock()
	}
	err := work(inStage(ctx, stage))
	if err == nil && stage == workspace.Publish { // it has cleared every failure, and nothing may fail now
		return nil
	}
	if err != nil && ctx.Err() != nil {
		err = fault.Stopped(ctx)
	}
	recordErr := p.Workspace.RecordFailures(stage, shard, err)
	return cmp.Or(err, recordErr)
}

// recordBeforeWriting has the run's record stored before anything else, so that a run that writes nothing leaves none.
func (p *Pipeline) recordBeforeWriting(ctx context.Context, plan *workspace.Plan) {
	if p.receipt != nil { // nothing prunes an export
		return
	}
	run := runs.Run{Catalog: p.Store.Name(), Started: plan.Started, Tags: map[string]string{}}
	for _, tag := range plan.Tags {
		run.Tags[tag.Path+":"+tag.Tag] = tag.Digest
	}
	for _, image := range plan.Copies {
		run.Images = append(run.Images, image.Key())
	}
	for _, a := range plan.Attachments {
		run.Images = append(run.Images, a.Image().Key())
	}
	for _, file := range plan.Files {
		run.Images = append(run.Images, file.Image().Key())
	}
	for _, b := range plan.Publication.Bundles() {
		if b.Digest == "" && !slices.Contains(run.Builds, b.Path) {
			run.Builds = append(run.Builds, b.Path)
		}
	}
	p.Store.Mirror.BeforeNextWrite(func(m *mirror.Mirror) error { return runs.Record(ctx, m, run) })
}

func (p *Pipeline) meter(stage workspace.Stage) *progress.Meter {
	unit := map[workspace.Stage]string{workspace.Discover: "bundles", workspace.Copy: "images", workspace.Rewrite: "bundles",
		workspace.Sign: "images and bundles", workspace.Publish: "images and bundles confirmed"}[stage]
	return p.Progress.Meter(string(stage), unit)
}

func inStage(ctx context.Context, stage workspace.Stage) context.Context {
	return logging.With(ctx, "stage", string(stage))
}

// addRepositoriesToCreate names them all at once, on a registry that creates none on push.
func (p *Pipeline) addRepositoriesToCreate(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrCreateRepository) || ctx.Err() != nil {
		return err
	}
	missing, _ := p.Store.Mirror.MissingRepositories(ctx, p.plan.Publication.Paths()) // err matters more
	return append(fault.Of(err), fault.Failure{Cause: "the mirror does not create repositories on push", Next: "create these first: " + strings.Join(missing, " ")})
}
