package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/copy"
	"github.com/recatalog/recatalog/internal/pipeline/discover"
	forecast "github.com/recatalog/recatalog/internal/pipeline/plan"
	"github.com/recatalog/recatalog/internal/pipeline/rewrite"
	"github.com/recatalog/recatalog/internal/pipeline/sign"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
)

func (a *app) stageCommands() []*cobra.Command {
	commands := []*cobra.Command{a.discoverCommand(), a.copyCommand(), a.rewriteCommand(), a.signCommand(), a.publishCommand()}
	for _, command := range commands {
		a.flags.addWorkspace(command)
	}
	return commands
}

// record keeps a stage's failures in the workspace, for summary, and returns them.
func (w *wiring) record(ctx context.Context, stage workspace.Stage, shard workspace.Shard, err error) error {
	if err != nil && ctx.Err() != nil {
		err = stopped(ctx)
	}
	if recordErr := w.workspace.Record(stage, shard, err); err == nil {
		return recordErr
	}
	return err
}

// laterStage runs a stage that starts from the plan.
func (a *app) laterStage(ctx context.Context, stage workspace.Stage, shard workspace.Shard, n needs, work func(*wiring, *workspace.Plan) error) error {
	n.mirror, n.push = true, true
	w, err := a.wire(n)
	if err != nil {
		return a.recordUnwired(stage, shard, err)
	}
	defer w.close()
	plan, err := w.workspace.ReadPlan(w.config)
	if err == nil {
		w.store.Mirror.Recheck = plan.Refresh
		err = work(w, plan)
	}
	if !w.workspace.Planned() { // leave no folder behind for a mistyped --workspace
		return err
	}
	return w.record(ctx, stage, shard, err)
}

// recordUnwired keeps the failure of a stage that could not start, such as sign with a wrong password.
func (a *app) recordUnwired(stage workspace.Stage, shard workspace.Shard, err error) error {
	if ws := (workspace.Workspace{Dir: a.flags.workspace}); ws.Planned() {
		_ = ws.Record(stage, shard, err) // err matters more
	}
	return err
}

func (a *app) discoverStage(w *wiring) *discover.Stage {
	return &discover.Stage{Config: w.config, Workspace: w.workspace, Transport: w.transport, Upstream: w.upstream, Store: w.store,
		Meter: w.display.Meter("discover", "bundles"), Refresh: a.flags.refresh, ResetLock: a.flags.resetLock}
}

func (a *app) discoverCommand() *cobra.Command {
	command := a.command("discover", "Read the catalog, select bundles, and resolve their images and files",
		[]string{"changed", "packages", "bundles", "images", "files"}, func(ctx context.Context, _ []string) error {
			w, err := a.wire(needs{upstream: true, mirror: true, keys: true})
			if err != nil {
				return err
			}
			defer w.close()
			plan, err := a.discoverStage(w).Run(ctx)
			if err := w.record(ctx, workspace.Discover, workspace.Whole(), err); err != nil {
				return err
			}
			w.close()
			counts := plan.Lock.Count()
			return emit(a, struct {
				Changed bool `json:"changed"`
				model.Counts
			}{plan.Changed, counts}, func(out io.Writer) {
				if !plan.Changed {
					fmt.Fprint(out, "Nothing has changed. ")
				}
				fmt.Fprintf(out, "Selected %s of %s, with %s (%d to copy) and %s.\n", count(counts.Bundles, "bundle"),
					count(counts.Packages, "package"), count(counts.Images, "image"), len(plan.Copies), count(counts.Files, "file"))
			})
		})
	a.flags.addLock(command)
	return command
}

func (w *wiring) transferStage() (*copy.Stage, *progress.Meter) {
	meter := w.display.Meter("copy", "images")
	return copy.New(w.upstream, w.store.Mirror, w.workspace, meter, w.config.Network.Concurrency), meter
}

func (w *wiring) copy(ctx context.Context, stage *copy.Stage, plan *workspace.Plan, shard workspace.Shard) (images int, err error) {
	if images, err = stage.Run(ctx, plan, shard); err != nil {
		return 0, w.listRepositories(ctx, plan, err)
	}
	return images, w.workspace.FinishCopy(plan, shard)
}

// listRepositories names all that must be created at once, on a registry that creates none on push.
func (w *wiring) listRepositories(ctx context.Context, plan *workspace.Plan, err error) error {
	if !w.store.Mirror.Client.CreatesNoRepositories() || ctx.Err() != nil {
		return err
	}
	lacking, _ := forecast.Repositories(ctx, w.store.Mirror, plan.Lock)
	return append(fault.Of(err), fault.Failure{Cause: "the mirror creates no repository on push", Next: "create these first: " + strings.Join(lacking, " ")})
}

func (a *app) copyCommand() *cobra.Command {
	shard := shardFlag{workspace.Whole()}
	command := a.command("copy", "Copy the images and files into the mirror", []string{"images", "bytes"}, func(ctx context.Context, _ []string) error {
		return a.laterStage(ctx, workspace.Copy, shard.Shard, needs{upstream: true}, func(w *wiring, plan *workspace.Plan) error {
			stage, meter := w.transferStage()
			images, err := w.copy(ctx, stage, plan, shard.Shard)
			if err != nil {
				return err
			}
			w.close()
			return emit(a, struct {
				Images int   `json:"images"`
				Bytes  int64 `json:"bytes"`
			}{images, meter.Bytes()}, func(out io.Writer) {
				fmt.Fprintf(out, "Copied %s, downloading %s.\n", count(images, "image"), progress.Size(meter.Bytes()))
			})
		})
	})
	command.Flags().Var(&shard, "shard", "take share I of N, from 1")
	return command
}

func (w *wiring) rewrite(ctx context.Context, plan *workspace.Plan, onPushed func(model.Image)) (*model.Publication, error) {
	stage := rewrite.Stage{Config: w.config, Workspace: w.workspace, Mirror: w.store.Mirror, Meter: w.display.Meter("rewrite", "bundles"), OnPushed: onPushed}
	l, err := stage.Run(ctx, plan)
	if err != nil {
		return nil, w.listRepositories(ctx, plan, err)
	}
	return l, w.workspace.FinishRewrite(plan, l)
}

func (a *app) rewriteCommand() *cobra.Command {
	return a.command("rewrite", "Build and push the new bundles and the new catalog", []string{"bundles"}, func(ctx context.Context, _ []string) error {
		return a.laterStage(ctx, workspace.Rewrite, workspace.Whole(), needs{}, func(w *wiring, plan *workspace.Plan) error {
			if err := w.workspace.Copied(plan); err != nil {
				return err
			}
			l, err := w.rewrite(ctx, plan, nil)
			if err != nil {
				return err
			}
			w.close()
			return emit(a, struct {
				Bundles int    `json:"bundles"`
				Digest  string `json:"digest"`
			}{l.Count().Bundles, l.Catalog.Digest}, func(out io.Writer) {
				fmt.Fprintf(out, "Built the catalog %s, with %s.\n", l.Catalog.Digest, count(l.Count().Bundles, "bundle"))
			})
		})
	})
}

func (w *wiring) sign(ctx context.Context, plan *workspace.Plan, l *model.Publication) error {
	if err := (sign.Stage{Store: w.store, Meter: w.display.Meter("sign", "images")}).Run(ctx, plan, l); err != nil {
		return err
	}
	return w.workspace.FinishSign(plan)
}

func (a *app) signCommand() *cobra.Command {
	return a.command("sign", "Sign the images, files, bundles, catalog and lock with cosign", []string{"signatures"}, func(ctx context.Context, _ []string) error {
		return a.laterStage(ctx, workspace.Sign, workspace.Whole(), needs{keys: true, privateKey: true}, func(w *wiring, plan *workspace.Plan) error {
			l, err := w.workspace.Rewritten(plan)
			if err == nil {
				err = w.sign(ctx, plan, l)
			}
			if err != nil {
				return err
			}
			w.close()
			written, said := 0, "Signing is disabled."
			if w.store.Notary != nil {
				written = w.store.Notary.Written()
				said = fmt.Sprintf("Wrote %s.", count(written, "signature"))
			}
			return emit(a, struct {
				Signatures int `json:"signatures"`
			}{written}, func(out io.Writer) { fmt.Fprintln(out, said) })
		})
	})
}
