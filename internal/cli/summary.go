package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

type failedStage struct {
	Version  int             `json:"version"`
	Stage    workspace.Stage `json:"stage"`
	Failures fault.List      `json:"failures"`
}

func (a *app) summaryCommand() *cobra.Command {
	return a.stageCommand("summary", "Print how the last run in the working directory ended", nil, func(context.Context) error {
		summary, failed, err := workspace.Workspace{Dir: a.flags.workspace}.Summary()
		if err != nil {
			return err
		}
		return emit(a, struct {
			Summary string        `json:"summary"`
			Failed  []failedStage `json:"failed,omitempty"`
		}{summary, model.Convert(failed, func(f workspace.Failed) failedStage { return failedStage{1, f.Stage, f.Failures} })},
			func(out io.Writer) { fmt.Fprint(out, summary) })
	})
}
