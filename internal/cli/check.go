package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

var checkNeeds = needs{upstream: true, mirror: true, keys: true}

// checked is check's JSON output.
type checked struct {
	Changed    bool     `json:"changed"`
	Reasons    []string `json:"reasons"`
	Source     string   `json:"source"`
	Published  string   `json:"published,omitempty"`
	Held       int      `json:"held"`
	Outdated   int      `json:"outdated"`
	RolledBack bool     `json:"rolledBack"`
}

func (a *app) checkCommand() *cobra.Command {
	command := a.command("check", "Check whether a run would change anything", []string{"changed", "held", "rolledBack"}, func(ctx context.Context, _ []string) error {
		all, err := a.wireAll(ctx, checkNeeds)
		if err != nil {
			return err
		}
		return a.runEach(ctx, all, func(ctx context.Context, w *wiring) error {
			s, err := w.Check(ctx)
			if err != nil {
				return err
			}
			status := checked{s.Changed, s.Reasons, s.Source, s.Published, s.Held, s.Outdated, s.RolledBack}
			return emit(a, status, func(out io.Writer) {
				switch {
				case status.Changed:
					fmt.Fprintf(out, "Changed: %s.\n", strings.Join(status.Reasons, "; "))
				case status.RolledBack:
					fmt.Fprintln(out, "The catalog is rolled back, so a run would publish nothing. Change the config, or pass --resume, to publish again.")
				default:
					fmt.Fprintln(out, "No change.")
				}
				if status.Held > 0 {
					fmt.Fprintf(out, "The last run held back %s.\n", count(status.Held, "package"))
				}
				if status.Outdated > 0 {
					fmt.Fprintf(out, "This recatalog has newer rewriting rules than those that built %s; --refresh applies them.\n", count(status.Outdated, "bundle"))
				}
			})
		}, func(merged fields, _ io.Writer) error {
			a.flags.keepGoing = a.flags.keepGoing && string(merged["changed"]) == "true" // or no later Task would report a failure
			return nil
		})
	})
	a.flags.addKeepGoing(command)
	a.flags.addLock(command)
	a.flags.addUnusedWorkspace(command)
	return command
}
