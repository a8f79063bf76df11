package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

func (a *app) runCommand() *cobra.Command {
	command := a.command("run", "Rebuild the catalog: all five stages, overlapped", publishResults(), func(ctx context.Context, _ []string) error {
		w, err := a.wire(needs{upstream: true, mirror: true, push: true, keys: true, privateKey: true})
		if err != nil {
			return err
		}
		defer w.close()
		w.store.Mirror.Recheck = a.flags.refresh
		p, err := a.runStages(ctx, w)
		if w.close(); err != nil {
			return err
		}
		return a.emitPublished(p)
	})
	command.Example = "  recatalog run\n  recatalog run --from quay.io/operatorhubio/catalog:latest --to registry.example.com/olm --package cert-manager --key cosign.key"
	a.flags.addWorkspace(command)
	a.flags.addLock(command)
	a.flags.addAllowHeld(command)
	return command
}

// runStages starts on each image's copying and signing as soon as it is known.
// The stages remember that work, so they wait for it rather than repeat it, and they report its failures.
func (a *app) runStages(ctx context.Context, w *wiring) (*published, error) {
	var ahead sync.WaitGroup
	defer ahead.Wait()
	early, stop := context.WithCancel(ctx)
	defer stop()
	signEarly := func(image model.Image) {
		if w.store.Notary != nil {
			_ = w.store.Notary.SignImage(early, image)
		}
	}
	discovery := a.discoverStage(w)
	copier, _ := w.transferStage()
	var started sync.Map
	discovery.OnResolved = func(transfers []workspace.Transfer) {
		for _, t := range transfers {
			if _, again := started.LoadOrStore(t.Key(), true); !again {
				ahead.Go(func() {
					if copier.Image(early, t) == nil {
						signEarly(t.Image)
					}
				})
			}
		}
	}
	record := func(stage workspace.Stage, err error) error { return w.record(ctx, stage, workspace.Whole(), err) }
	plan, err := discovery.Run(ctx)
	if err := record(workspace.Discover, err); err != nil {
		return nil, err
	}

	var both sync.WaitGroup
	var copyErr error
	both.Go(func() { _, copyErr = w.copy(ctx, copier, plan, workspace.Whole()) })
	l, rewriteErr := w.rewrite(ctx, plan, func(image model.Image) { ahead.Go(func() { signEarly(image) }) })
	both.Wait()
	if err := merge(ctx, record(workspace.Copy, copyErr), record(workspace.Rewrite, rewriteErr)); err != nil {
		return nil, err
	}
	if err := record(workspace.Sign, w.sign(ctx, plan, l)); err != nil {
		return nil, err
	}
	p, err := w.publish(ctx, plan, l)
	return p, record(workspace.Publish, err)
}

func merge(ctx context.Context, first, second error) error {
	if first == nil || second == nil {
		return errors.Join(first, second)
	}
	var failures fault.Collector
	failures.Add(append(fault.Of(first), fault.Of(second)...)...)
	return failures.Err(ctx)
}
