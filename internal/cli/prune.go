package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/prune"
	"github.com/recatalog/recatalog/internal/model"
)

func (a *app) pruneCommand() *cobra.Command {
	var o prune.Options
	var inUse, others []string
	command := a.command("prune", "List what no kept publication needs, and with --apply delete it", nil, func(ctx context.Context, _ []string) (err error) {
		switch {
		case o.Keep < 1:
			return fault.Usagef("--keep must be 1 or more, not %d", o.Keep)
		case o.StaleAfter < 0:
			return fault.Usagef("--stale-after must be 0 or more, not %s", o.StaleAfter)
		}
		o.InUse, err = a.readInUse(ctx, inUse)
		if err != nil {
			return err
		}
		return a.forEach(ctx, needs{mirror: true, push: o.Apply, keys: true}, func(ctx context.Context, w *wiring) error {
			if len(others) > 0 {
				o.OtherCatalogs = model.Convert(slices.DeleteFunc(slices.Clone(others), func(name string) bool { return name == "none" }), func(name string) string {
					return strings.TrimPrefix(strings.TrimSpace(name), w.Config.Layout().Repository.String()+"/")
				})
			}
			o.Store, o.Started, o.Reading = w.Store, w.Started, a.progress.Meter("read", "tags")
			if o.Apply {
				o.Deleting = a.progress.Meter("delete", "manifests")
			}
			result, err := prune.Run(ctx, o)
			if result == nil {
				return err
			}
			var failures fault.List
			if err != nil {
				failures = fault.Of(err)
			}
			if printErr := emit(a, struct {
				*prune.Result
				Failures fault.List `json:"failures,omitempty"`
			}{result, failures}, func(out io.Writer) { writePruned(out, result, o.Apply) }); err == nil {
				return printErr
			}
			return err
		})
	})
	command.Example = "  recatalog prune\n  kubectl get pods -A -o json > pods.json\n  recatalog prune --keep 5 --in-use pods.json --apply"
	command.Flags().IntVar(&o.Keep, "keep", 3, "the `number` of last publications to keep, besides those that a tag names")
	command.Flags().StringArrayVar(&inUse, "in-use", nil, "keep the images of the pods in this `file`, from kubectl get pods -A -o json; - is stdin (repeatable)")
	command.Flags().BoolVar(&o.Apply, "apply", false, "delete; without it, nothing is written")
	command.Flags().StringSliceVar(&others, "other-catalogs", nil, "the `names` of all other catalogs in destination.repository, or none, for a registry that does not list its repositories")
	command.Flags().DurationVar(&o.StaleAfter, "stale-after", 7*24*time.Hour, "take a run that has not published after this `duration` to be dead")
	a.flags.addTrustLock(command)
	return command
}

func (a *app) readInUse(ctx context.Context, paths []string) (all []string, err error) {
	for _, path := range paths {
		objects, err := a.readObjects(path)
		if err != nil {
			return nil, fault.Usagef("--in-use: %w; give the output of kubectl get pods -A -o json", err)
		}
		images := objects.Images()
		if len(images) == 0 {
			logging.From(ctx).Warn(fmt.Sprintf("--in-use %s lists no pod, and so keeps nothing; it should be the output of kubectl get pods -A -o json", path))
		}
		all = append(all, images...)
	}
	return all, nil
}

func writePruned(out io.Writer, r *prune.Result, apply bool) {
	var deleted, left []string
	for _, m := range r.Manifests {
		line := fmt.Sprintf("%-10s %8s  %s", m.Kind, humanize.Bytes(uint64(m.Bytes)), m.Image)
		if len(m.Tags) > 0 {
			line += " (" + strings.Join(m.Tags, ", ") + ")"
		}
		if m.Deleted {
			deleted = append(deleted, line)
		} else {
			left = append(left, line)
		}
	}
	numbers := func(list []int) string { return strings.Join(model.Convert(list, strconv.Itoa), ", ") }
	fmt.Fprintf(out, "Publications of %s that are kept: %s.\n", r.Catalog, numbers(r.Kept))
	if len(r.Pruned) > 0 {
		fmt.Fprintf(out, "Not kept: %s.\n", numbers(r.Pruned))
	}
	if len(r.OtherCatalogs) > 0 {
		fmt.Fprintf(out, "All that these catalogs need is kept: %s.\n", strings.Join(r.OtherCatalogs, ", "))
	}
	if len(r.LiveRuns) > 0 {
		last := slices.MaxFunc(r.LiveRuns, func(a, b prune.LiveRun) int { return a.Started.Compare(b.Started) })
		fmt.Fprintf(out, "What unfinished runs have pushed or plan to use is kept. The last, of %s, began at %s UTC; if none is in progress, pass --stale-after 0.\n",
			last.Catalog, last.Started.Format(time.DateTime))
	}
	writeList(out, "Deleted", deleted)
	writeList(out, map[bool]string{false: "Not needed", true: "Not needed, and not deleted"}[apply], left)
	size := humanize.Bytes(uint64(r.Bytes))
	const collect = "The space returns only once the registry's own garbage collection has run"
	switch {
	case len(r.Manifests) == 0:
		fmt.Fprintln(out, "There is nothing to delete.")
	case !apply:
		fmt.Fprintf(out, "\n%s, with %s that nothing else in the mirror uses. Pass --apply to delete them. %s.\n", count(len(left), "manifest"), size, collect)
	case !r.Applied:
		fmt.Fprintf(out, "\nDeleted %d of %s.\n", len(deleted), count(len(r.Manifests), "manifest"))
	case r.BlobsRemain:
		fmt.Fprintf(out, "\nDeleted %s, with %s that nothing else in the mirror uses. %s: it still serves their blobs.\n", count(len(deleted), "manifest"), size, collect)
	default:
		fmt.Fprintf(out, "\nDeleted %s, with %s that nothing else in the mirror uses. Most registries free the space only in their garbage collection.\n", count(len(deleted), "manifest"), size)
	}
	if r.Unsized > 0 && len(r.Manifests) > 0 {
		fmt.Fprintf(out, "That size leaves out %s that could not be read.\n", count(r.Unsized, "manifest"))
	}
}
