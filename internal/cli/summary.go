package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

func (a *app) summaryCommand() *cobra.Command {
	command := a.command("summary", "Print how the workspace's last run ended", nil, func(context.Context, []string) error {
		ws := workspace.Workspace{Dir: a.flags.workspace}
		failed, err := ws.Failures()
		if err != nil {
			return err
		}
		summary, err := ws.Summary()
		if err != nil {
			return err
		}
		switch {
		case len(failed) > 0:
			summary = ""
			for _, stage := range failed {
				summary += fmt.Sprintf("The %s stage failed:\n%s\n", stage.Stage, stage.Failures)
			}
		case summary == "" && ws.Planned():
			summary = "The run ended before publish, and recorded no failure: it was stopped, or a stage could not start.\n"
		case summary == "":
			summary = "No stage has run on this workspace.\n"
		}
		return emit(a, struct {
			Summary string               `json:"summary"`
			Failed  []workspace.Failures `json:"failed,omitempty"`
		}{summary, failed}, func(out io.Writer) { fmt.Fprint(out, summary) })
	})
	a.flags.addWorkspace(command)
	return command
}
