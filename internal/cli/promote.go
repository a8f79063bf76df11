package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/verify"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

func (a *app) promoteCommand() *cobra.Command {
	command := a.moveCommand("promote TAG", "Point another tag of the catalog, such as prod, at a verified publication", "the one that the catalog's tag names", "", checkPromote,
		func(ctx context.Context, o history.Options, args []string) (*history.Moved, error) {
			return history.Promote(ctx, o, args[0])
		})
	command.Example = "  recatalog promote staging\n  recatalog promote prod --publication staging --dry-run\n  recatalog promote prod --publication 12"
	command.Args = cobra.ExactArgs(1)
	return command
}

func (a *app) rollbackCommand() *cobra.Command {
	const note = "Runs publish nothing and exit 3, until the config changes or one is given --resume.\n" +
		"OLM does not downgrade: an operator that has been upgraded stays at its version, and keeps running.\n"
	command := a.moveCommand("rollback", "Move the catalog's tag back, and keep runs from moving it again", "the last one with another catalog", note, checkRollback,
		func(ctx context.Context, o history.Options, _ []string) (*history.Moved, error) {
			return history.Rollback(ctx, o)
		})
	command.Long = command.Short + ".\n\n" + note
	command.Example = "  recatalog rollback\n  recatalog rollback --publication 12"
	return command
}

type mover func(ctx context.Context, o history.Options, args []string) (*history.Moved, error)

func (a *app) moveCommand(use, short, byDefault, note string, check func([]*wiring) error, move mover) *cobra.Command {
	var o history.Options
	results := []string{"changed", "publication", "strandedCount", "IMAGE_URL", "IMAGE_DIGEST"}
	command := a.command(use, short, results, func(ctx context.Context, args []string) error {
		all, err := a.wireAll(ctx, needs{mirror: true, push: !o.DryRun, keys: true, scratch: true})
		if err == nil {
			err = cmp.Or(check(all), checkNamed(all, o.Publication))
		}
		if err != nil {
			return err
		}
		return a.runEach(ctx, all, func(ctx context.Context, w *wiring) error {
			o.Verify, o.Started = verify.Options{Store: w.Store, Caches: w.caches, Meter: a.progress.Meter("verify", "images"), Scratch: w.Workspace.Dir}, w.Started
			moved, err := move(ctx, o, args)
			if err != nil {
				return err
			}
			err = emit(a, struct {
				*history.Moved
				StrandedCount int `json:"strandedCount"`
			}{moved, len(moved.Stranded)}, func(out io.Writer) {
				writeMoved(out, moved)
				if !moved.DryRun {
					fmt.Fprint(out, note)
				}
				writeList(out, "These versions have no upgrade path in it, so a cluster that runs one is stranded", model.Convert(moved.Stranded, selection.Stranded.String))
			})
			if err != nil && !o.DryRun { // exit 1 would say that the tag has not moved
				logging.From(ctx).Error(fmt.Sprintf("the tag is moved, but the result could not be written: %v", err))
				return nil
			}
			return err
		}, nil)
	})
	command.Flags().StringVar(&o.Publication, "publication", "", "the publication's `number`, or a tag that names it; by default "+byDefault)
	command.Flags().BoolVar(&o.DryRun, "dry-run", false, "verify it and say who would be stranded, and move nothing")
	a.flags.addTrustLock(command)
	return command
}

// checkRollback keeps it from undoing an old change in catalogs that were not meant.
func checkRollback(all []*wiring) error {
	if len(all) > 1 {
		return needsOne("rollback", namesOf(all))
	}
	return nil
}

func checkPromote(all []*wiring) error {
	return checkOwnPaths("promote", model.Convert(all, func(w *wiring) *config.Config { return w.Config }))
}

func writeMoved(out io.Writer, moved *history.Moved) {
	verb, was := "now names", ""
	if !moved.Changed {
		verb = "already names"
	} else if moved.DryRun {
		verb = "would name"
	}
	if moved.Changed && moved.Previous > 0 {
		was = fmt.Sprintf(", in place of %d", moved.Previous)
	}
	fmt.Fprintf(out, "%s %s publication %d (%s)%s.\n", moved.Catalog, verb, moved.Publication, moved.Digest, was)
	if moved.Signed {
		fmt.Fprintln(out, "All that it needs is present and signed.")
	} else {
		fmt.Fprintln(out, "All that it needs is present. Signing is disabled, so no signature was checked.")
	}
}
