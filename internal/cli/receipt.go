package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
)

func (a *app) receiptCommand() *cobra.Command {
	command := a.command("receipt", "Print what the mirror holds and has published, for export --since", nil, func(ctx context.Context, _ []string) error {
		return a.forEach(ctx, needs{mirror: true, keys: true}, func(ctx context.Context, w *wiring) error {
			r, lost, err := receipt.Of(ctx, w.Store, a.progress.Meter("receipt", "images and files"))
			if err != nil {
				return err
			}
			if w.Config.IsOneOfSeveral {
				r.Name = w.name
			}
			if len(r.Packages) == 0 {
				logging.From(ctx).Warn(fmt.Sprintf("nothing is published at %s, so an export from this receipt holds everything", w.Config.Catalog()))
			}
			if lost > 0 {
				logging.From(ctx).Warn(fmt.Sprintf("the mirror has lost parts of %s, which an export from this receipt brings again; import that one with --refresh", count(lost, "artifact")))
			}
			return emit(a, r, func(out io.Writer) { writeReceipt(out, r) })
		})
	})
	command.Example = "  recatalog receipt --output json > receipt.json"
	a.flags.addUnusedWorkspace(command)
	return command
}

func writeReceipt(out io.Writer, r *receipt.Receipt) {
	for _, e := range r.Follows() {
		fmt.Fprintf(out, "The last import was %s, of %s.\n", e, r.Source)
	}
	var lines []string
	for _, pkg := range r.Packages {
		if len(pkg.Bundles) > 0 {
			lines = append(lines, pkg.Name+": "+report.LastFew(model.Convert(pkg.Bundles, func(b receipt.Bundle) string { return b.Version })))
		}
	}
	fmt.Fprintf(out, "The mirror publishes %s, and holds %s and files. For export --since, add --output json.\n", count(len(lines), "package"), count(len(r.Blobs), "layer"))
	writeList(out, "Packages", lines)
}
