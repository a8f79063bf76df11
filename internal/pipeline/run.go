package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/recatalog/recatalog/internal/dirlock"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// Run runs every stage. It starts to copy and sign each image as soon as that is known. The stages
// remember this work, so they wait for it rather than repeat it, and they report its failures.
func (p *Pipeline) Run(ctx context.Context) (published *Published, err error) {
	err = p.overlapped(ctx, func() error {
		if _, err := p.Sign(ctx); err != nil {
			return err
		}
		published, err = p.Publish(ctx)
		return err
	})
	return published, err
}

// overlapped runs the stages up to rewrite, and then finish.
func (p *Pipeline) overlapped(ctx context.Context, finish func() error) error {
	unlock, err := dirlock.Lock(ctx, p.Workspace.Dir, false)
	if err != nil {
		return err
	}
	defer unlock()
	p.locked = true
	for _, stage := range workspace.Stages() {
		p.meter(stage) // in order, though the stages overlap
	}
	copied, forget := p.copyStage().RememberSmallBlobs()
	wait, stop := p.startEarlyWork(ctx, copied)
	defer stop()
	_, err = p.Discover(ctx)
	forget()
	if err != nil {
		if errors.Is(err, store.ErrRateLimited) {
			wait() // what reaches the mirror costs the next run no pull
		}
		return err
	}
	if p.afterDiscover != nil {
		if err := p.afterDiscover(); err != nil {
			return err
		}
	}
	var copying sync.WaitGroup
	var copyErr error
	copying.Go(func() { _, copyErr = p.Copy(ctx, workspace.Unsharded()) })
	rewriteErr := p.laterStage(ctx, workspace.Rewrite, workspace.Unsharded(), p.tryRewrite)
	copying.Wait()
	if err := join(ctx, copyErr, rewriteErr); err != nil {
		return err
	}
	if _, err := p.Rewrite(ctx); err != nil {
		return err
	}
	return finish()
}

// startEarlyWork sets the hooks. stop ends what is still running, which no stage needed.
func (p *Pipeline) startEarlyWork(ctx context.Context, copied store.Source) (wait, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	var started sync.Map
	copier := p.copyStage()
	sign := func(model.Image) {}
	if p.Signer != nil {
		signer := p.signStage()
		sign = func(image model.Image) { _ = signer.Image(inStage(ctx, workspace.Sign), image) }
	}
	p.onResolved = func(image workspace.ImageCopy) {
		_, isRepeat := started.LoadOrStore(image.Key(), true)
		if isRepeat {
			return
		}
		p.gate.pass(func() {
			running.Go(func() {
				if err := copier.Image(inStage(ctx, workspace.Copy), image); err == nil {
					sign(image.Image)
				}
			})
		})
	}
	p.copyEarly = func(waiting context.Context, image workspace.ImageCopy) (store.Source, error) {
		done := make(chan error, 1)
		running.Go(func() { done <- copier.Image(inStage(ctx, workspace.Copy), image) }) // the copy outlives the wait, since its result is remembered
		select {
		case err := <-done:
			return copied, err
		case <-waiting.Done():
			return nil, waiting.Err()
		}
	}
	p.onPushed = func(image model.Image) { running.Go(func() { sign(image) }) }
	return running.Wait, func() {
		cancel()
		running.Wait()
	}
}

// join lists the failures of two stages, each once.
func join(ctx context.Context, first, second error) error {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	var failures fault.Collector
	failures.AddError(first)
	failures.AddError(second)
	return failures.Err(ctx)
}
