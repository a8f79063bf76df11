package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/trigger"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

func (a *app) triggerCommand() *cobra.Command {
	var (
		path      string
		ifChanged bool
		params    []string
		options   trigger.Options
	)
	command := a.command("trigger", "Start the Tekton pipeline, unless a run is in progress", nil, func(ctx context.Context, _ []string) error {
		if options.Keep < 0 {
			return fault.Usagef("--keep must be 0 or more, not %d", options.Keep)
		}
		if options.Wait < 0 || options.PendingTimeout < 0 {
			return fault.Usagef("--wait and --pending-timeout must be 0 or more")
		}
		var err error
		options.Template, err = loadTemplate(path, params)
		if err != nil {
			return err
		}
		api, err := kube.InCluster()
		if err != nil {
			return fault.Usagef("%w; trigger needs a pod with a service account, so elsewhere use kubectl create -f %s", err, path)
		}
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
	command.Flags().StringArrayVar(&params, "param", nil, "set one of the run's params, as `NAME=VALUE` (repeatable)")
	command.Flags().IntVar(&options.Keep, "keep", 5, "the `number` of finished runs to keep, besides the last that failed")
	command.Flags().DurationVar(&options.Wait, "wait", 0, "wait up to this `duration` for a run in progress to finish")
	command.Flags().DurationVar(&options.PendingTimeout, "pending-timeout", 30*time.Minute, "cancel a run in which no pod has run for this `duration`; 0 for never")
	_ = command.MarkFlagRequired("template")
	return command
}

func loadTemplate(path string, params []string) (trigger.Template, error) {
	template, err := trigger.LoadTemplate(path)
	for _, param := range params {
		name, value, ok := strings.Cut(param, "=")
		if !ok || name == "" {
			return template, fault.Usagef("--param %q is not NAME=VALUE", param)
		}
		if err == nil {
			template, err = template.WithParam(name, value)
		}
	}
	return template, err
}

// changed lets one catalog's change start a run though another cannot be checked. The run reports that one.
func (a *app) changed(ctx context.Context) (bool, error) {
	all, err := a.wireAll(ctx, checkNeeds)
	if err != nil {
		return false, err
	}
	var first error
	for _, w := range all {
		status, err := w.Check(ctx)
		if err == nil && status.Changed {
			return true, nil
		}
		first = cmp.Or(first, inCatalog(w, err))
	}
	return false, first
}
