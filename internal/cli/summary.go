package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/metrics"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

type failedStage struct {
	Version  int             `json:"version"`
	Catalog  string          `json:"catalog,omitempty"` // one of several
	Stage    workspace.Stage `json:"stage"`
	Failures fault.List      `json:"failures"`
}

func (a *app) summaryCommand() *cobra.Command {
	return a.stageCommand("summary", "Print how the last run in the working directory ended", []string{"metrics"}, func(context.Context) error {
		root := workspace.Workspace{Dir: a.flags.workspace}
		names, err := root.Catalogs()
		if err == nil && a.flags.catalog != "" && len(names) > 0 {
			var n int
			n, err = config.FindTarget(names, a.flags.catalog)
			names = names[n : n+1]
		}
		if err != nil {
			return err
		}
		if len(names) == 0 {
			names = []string{""}
		}
		var summaries []string
		var failed []failedStage
		var outcomes []metrics.Outcome
		for _, name := range names {
			w, heading := root, ""
			if name != "" {
				w, heading = root.ForCatalog(name), headingOf(name)
			}
			summary, stages, err := w.Summary()
			if err != nil {
				return err
			}
			summaries = append(summaries, heading+summary)
			for _, f := range stages {
				failed = append(failed, failedStage{1, name, f.Stage, f.Failures})
			}
			if u := w.Usage(); u.Catalog != "" {
				outcomes = append(outcomes, metrics.Outcome{Catalog: u.Catalog, Published: w.IsPublished(), Traffic: metrics.Traffic{Downloaded: u.Downloaded, Uploaded: u.Uploaded, Retries: u.Retries}})
			}
		}
		a.otherResults = fields{"metrics": toJSON(metrics.EncodeOutcomes(outcomes))}
		summary := strings.Join(summaries, "\n")
		return emit(a, struct {
			Summary string        `json:"summary"`
			Failed  []failedStage `json:"failed,omitempty"`
		}{summary, failed}, func(out io.Writer) { fmt.Fprint(out, summary) })
	})
}
