package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	var path string
	command := a.command("report", "Write the report of what is published, as one HTML page", nil, func(ctx context.Context, _ []string) error {
		w, pub, err := a.readPublication(ctx, needs{})
		if err != nil {
			return err
		}
		page := report.New(pub, w.Config)
		page.Diff = w.Store.ReportDiff(ctx, pub)
		if path == "-" {
			return page.WriteHTML(a.Stdout)
		}
		if err := atomicfile.Write(filepath.Clean(path), page.WriteHTML); err != nil {
			return err
		}
		return emit(a, page, func(out io.Writer) {
			_ = page.WriteText(out) // into memory
			fmt.Fprintf(out, "Wrote %s\n", path)
		})
	})
	command.Flags().StringVar(&path, "out", "report.html", "the page's `file`, or - for stdout")
	return command
}
