package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	var path string
	command := a.command("report", "Write the report of what is published, as one HTML page", nil, func(ctx context.Context, _ []string) error {
		all, err := a.wireAll(ctx, needs{mirror: true, keys: true})
		if err != nil {
			return err
		}
		isAlone := len(all) == 1
		if path == "-" && !isAlone {
			return needsOne("--out -", namesOf(all))
		}
		return a.runEach(ctx, all, func(ctx context.Context, w *wiring) error {
			current, err := w.Store.Current(ctx)
			if err != nil {
				return err
			}
			pub, path := current.Publication, path
			if !isAlone {
				path = filepath.Join(filepath.Dir(path), config.FileOf(w.name, filepath.Base(path)))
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
		}, nil)
	})
	command.Flags().StringVar(&path, "out", "report.html", "the page's `file`, or - for stdout; several catalogs get one each, as report-NAME.html")
	return command
}
