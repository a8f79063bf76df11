package pipeline

import (
	"cmp"
	"context"
	"maps"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/rewrite"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// rewriteUntilComplete selects and copies again, without what has failed, until a plan can be built whole.
func (p *Pipeline) rewriteUntilComplete(ctx context.Context) error {
	all := late.Failures{}
	for {
		failed, err := p.Workspace.Copied(p.plan)
		if err != nil {
			return err
		}
		if len(failed) == 0 && p.rewritten == nil && p.notRewritten == nil {
			if err := p.tryRewrite(ctx); err != nil {
				return err
			}
		}
		maps.Copy(failed, p.notRewritten)
		if len(failed) == 0 {
			return p.Workspace.FinishRewrite(p.plan, p.rewritten)
		}
		known := len(all)
		maps.Copy(all, failed)
		if len(all) == known { // or this would never end
			return asError(ctx, failed)
		}
		if err := p.planAgain(ctx, all); err != nil {
			return err
		}
	}
}

// tryRewrite sets rewritten, or else notRewritten. It does not need the images to be copied.
func (p *Pipeline) tryRewrite(ctx context.Context) (err error) {
	stage := rewrite.Stage{Config: p.Config, Workspace: p.Workspace, Mirror: p.Store.Mirror, Meter: p.meter(workspace.Rewrite), OnPushed: p.onPushed}
	run := stage.Run
	if p.receipt != nil {
		run = stage.DryRun
	}
	p.rewritten, err = run(ctx, p.plan)
	if err != nil {
		p.rewritten = nil
	}
	p.notRewritten, err = p.applyOnMissing(ctx, err)
	return err
}

func (p *Pipeline) planAgain(ctx context.Context, failed late.Failures) error {
	logging.From(ctx).Info("selecting again, without what could not be copied or rewritten")
	plan, err := p.discoverStage().Again(ctx, p.plan, failed)
	if err != nil {
		return err
	}
	p.plan, p.rewritten, p.notRewritten = plan, nil, nil
	p.recordBeforeWriting(ctx, plan)
	_, err = p.copyShard(ctx, workspace.Unsharded())
	return err
}

// applyOnMissing takes a stage's error, and returns either the failures that the run can do without, or the error that ends it.
func (p *Pipeline) applyOnMissing(ctx context.Context, err error) (late.Failures, error) {
	if err == nil {
		return nil, nil
	}
	failed := late.Of(err)
	if failed == nil || p.Config.OnMissing == config.Fail && failed.BreakBundles() || ctx.Err() != nil {
		return nil, p.addRepositoriesToCreate(ctx, err)
	}
	for _, failure := range fault.Of(err) {
		logging.From(ctx).Warn(failure.String())
	}
	return failed, nil
}

func asError(ctx context.Context, failed late.Failures) error {
	var failures fault.Collector
	for subject, failure := range failed {
		name := cmp.Or(subject.Bundle.Bundle, subject.File)
		if name == "" {
			name = subject.Image.String()
		}
		failures.Add(fault.New(name, nil, failure.Err()))
	}
	return failures.Err(ctx)
}
