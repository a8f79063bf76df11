package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	var path string
	command := a.command("report", "Write the report of what is published, as one HTML page", nil, func(ctx context.Context, _ []string) error {
		return a.withLock(ctx, needs{}, func(w *wiring, l *model.Publication) error {
			w.close()
			told := report.New(l, w.config)
			if path == "-" {
				return told.WriteHTML(a.Stdout)
			}
			if err := workspace.WriteFile(filepath.Clean(path), told.WriteHTML); err != nil {
				return err
			}
			return emit(a, told, func(out io.Writer) {
				_ = told.WriteText(out) // into memory
				fmt.Fprintf(out, "Wrote %s\n", path)
			})
		})
	})
	command.Flags().StringVar(&path, "out", "report.html", "the page's `file`, or - for stdout")
	return command
}
