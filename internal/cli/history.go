package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// forEachHistory takes one catalog alone if a publication is named by its number or digest, which mean nothing in another.
func (a *app) forEachHistory(ctx context.Context, named []string, do func(context.Context, *wiring, *history.History) error) error {
	all, err := a.wireAll(ctx, needs{mirror: true, keys: true})
	if err == nil {
		err = checkNamed(all, named...)
	}
	if err != nil {
		return err
	}
	return a.runEach(ctx, all, func(ctx context.Context, w *wiring) error {
		h, err := history.Read(ctx, w.Store)
		if err != nil {
			return err
		}
		return do(ctx, w, h)
	}, nil)
}

// checkNamed lets only a tag name a publication of several catalogs.
func checkNamed(all []*wiring, publications ...string) error {
	for _, name := range publications {
		if _, err := strconv.Atoi(name); len(all) > 1 && (err == nil || ref.IsDigest(name)) {
			return needsOne("the publication "+name, namesOf(all))
		}
	}
	return nil
}

func (a *app) historyCommand() *cobra.Command {
	return a.command("history", "List the catalog's publications, and the tags that name them", nil, func(ctx context.Context, _ []string) error {
		return a.forEachHistory(ctx, nil, func(ctx context.Context, _ *wiring, h *history.History) error {
			listing, err := h.List(ctx)
			if err != nil {
				return err
			}
			return emit(a, listing, func(out io.Writer) {
				table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "NUMBER\tTIME (UTC)\tDIGEST\tPACKAGES\tBUNDLES\tIMAGES\tTAGS")
				var problems []string
				for _, p := range listing.Publications {
					when, contents := "unknown", fmt.Sprintf("%d\t%d\t%d", p.Packages, p.Bundles, p.Images)
					if p.Time != nil {
						when = p.Time.UTC().Format(time.DateTime)
					}
					if p.Problem != "" {
						contents, problems = "?\t?\t?", append(problems, p.Problem)
					}
					fmt.Fprintf(table, "%d\t%s\t%.19s\t%s\t%s\n", p.Number, when, p.Digest, contents, cmp.Or(strings.Join(p.Tags, ", "), "-"))
				}
				_ = table.Flush() // into memory
				writeList(out, "Not verified", problems)
				if listing.RolledBack {
					fmt.Fprintln(out, "\nThe catalog is rolled back. Runs publish nothing until the config changes, or one is given --resume.")
				}
			})
		})
	})
}

func (a *app) diffCommand() *cobra.Command {
	command := a.command("diff [A [B]]", "Compare two publications: versions, images, files, CRDs, RBAC rules and verdicts", nil, func(ctx context.Context, args []string) error {
		return a.forEachHistory(ctx, args, func(ctx context.Context, w *wiring, h *history.History) error {
			from, to, err := a.findPair(ctx, w, h, args)
			if err != nil {
				return err
			}
			changes, err := w.Store.Diff(ctx, from, to.Publication, 0)
			if err != nil {
				return err
			}
			if a.flags.output == "markdown" {
				return emit(a, changes, changes.WriteMarkdown)
			}
			return emit(a, changes, changes.WriteText)
		})
	})
	command.Long = command.Short + ".\n\nA and B are numbers from recatalog history, tags of the catalog or its digests. B is the newest publication by default, or what --tag names; A is the one before B."
	command.Example = "  recatalog diff\n  recatalog diff prod --output markdown\n  recatalog diff 12 14"
	command.Args = cobra.MaximumNArgs(2)
	return command
}

// findPair compares a first publication with an empty one.
func (a *app) findPair(ctx context.Context, w *wiring, h *history.History, args []string) (from *model.Publication, to *publication.Locked, err error) {
	switch {
	case len(args) == 2:
		to, err = h.Find(ctx, args[1])
	case a.flags.tag != "" || h.Origin.Name() != w.Store.Name():
		to, err = w.Store.Current(ctx)
	default:
		to, err = h.Origin.Read(ctx, h.Newest())
	}
	if err != nil {
		return nil, nil, err
	}
	var before *publication.Locked
	if len(args) > 0 {
		before, err = h.Find(ctx, args[0])
	} else {
		before, err = h.Before(ctx, to, func(publication.Entry) bool { return true })
	}
	if before == nil || err != nil {
		return &model.Publication{}, to, err
	}
	return before.Publication, to, nil
}
