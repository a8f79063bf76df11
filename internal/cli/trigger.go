package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/trigger"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

func (a *app) triggerCommand() *cobra.Command {
	var (
		path      string
		ifChanged bool
		keep      int
	)
	command := a.command("trigger", "Start the Tekton pipeline, unless a run is in progress", nil, func(ctx context.Context, _ []string) error {
		if keep < 0 {
			return fault.Usagef("--keep must be 0 or more, not %d", keep)
		}
		template, err := trigger.LoadTemplate(path)
		if err != nil {
			return err
		}
		api, err := kube.InCluster()
		if err != nil {
			return fault.Usagef("%w; trigger needs a pod with a service account, so elsewhere use kubectl create -f %s", err, path)
		}
		options := trigger.Options{Template: template, Keep: keep}
		if ifChanged {
			options.Changed = a.changed
		}
		result, err := trigger.Run(ctx, api, options)
		if err != nil {
			return err
		}
		return emit(a, result, func(out io.Writer) { fmt.Fprintln(out, result) })
	})
	command.Flags().StringVar(&path, "template", "", "the `file` of the PipelineRun to create")
	command.Flags().BoolVar(&ifChanged, "if-changed", false, "start a run only if check finds a change")
	command.Flags().IntVar(&keep, "keep", 5, "the `number` of finished runs to keep; older ones are deleted, with their volumes")
	_ = command.MarkFlagRequired("template")
	return command
}

func (a *app) changed(ctx context.Context) (bool, error) {
	status, err := a.check(ctx)
	return status.Changed, err
}
