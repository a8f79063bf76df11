package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/pipeline/discover"
)

func (a *app) check(ctx context.Context) (*discover.Status, error) {
	w, err := a.wire(needs{upstream: true, mirror: true, keys: true})
	if err != nil {
		return nil, err
	}
	defer w.close()
	return a.discoverStage(w).Check(ctx)
}

func (a *app) checkCommand() *cobra.Command {
	command := a.command("check", "Say whether a run would change anything", []string{"changed", "held"}, func(ctx context.Context, _ []string) error {
		status, err := a.check(ctx)
		if err != nil {
			return err
		}
		return emit(a, status, func(out io.Writer) {
			if status.Changed {
				fmt.Fprintf(out, "Changed: %s.\n", strings.Join(status.Reasons, "; "))
			} else {
				fmt.Fprintln(out, "No change.")
			}
			if status.Held > 0 {
				fmt.Fprintf(out, "The last run held back %s.\n", count(status.Held, "package"))
			}
			if status.Outdated > 0 {
				fmt.Fprintf(out, "This recatalog has newer rules than those that built %s; --refresh applies them.\n", count(status.Outdated, "bundle"))
			}
		})
	})
	a.flags.addLock(command)
	a.flags.addUnusedWorkspace(command)
	return command
}
