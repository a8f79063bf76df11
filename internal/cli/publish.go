package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/publish"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/report"
)

// published is the result of publish and of run.
type published struct {
	Changed bool   `json:"changed"`
	Catalog string `json:"catalog"`
	Digest  string `json:"digest"`
	model.Counts
	SecretNamespaces []string `json:"secretNamespaces,omitempty"`
	Outputs          string   `json:"outputs"`

	text string
}

func publishResults() []string {
	return []string{"changed", "packages", "bundles", "images", "files", "held", "IMAGE_URL", "IMAGE_DIGEST"}
}

func (w *wiring) publish(ctx context.Context, plan *workspace.Plan, l *model.Publication) (*published, error) {
	stage := publish.Stage{Workspace: w.workspace, Store: w.store, Meter: w.display.Meter("publish", "images confirmed")}
	if err := stage.Run(ctx, plan, l); err != nil {
		return nil, err
	}
	p := &published{Changed: plan.Changed, Catalog: w.config.Catalog().String(), Digest: l.Catalog.Digest, Counts: l.Count(),
		SecretNamespaces: cluster.SecretNamespaces(l, w.config), Outputs: w.workspace.Path(workspace.Publish)}
	var text strings.Builder
	told := report.New(l, w.config)
	if l.Catalog.Digest == plan.Published {
		fmt.Fprintln(&text, "The catalog has not changed.")
		told.ClearChanges(plan.Published)
	} else {
		fmt.Fprintln(&text, "Published a new catalog.")
	}
	if err := told.WriteText(&text); err != nil {
		return nil, err
	}
	if len(p.SecretNamespaces) > 0 {
		fmt.Fprintln(&text, secretNote(w.config.Cluster.PullSecret, p.SecretNamespaces))
	}
	fmt.Fprintf(&text, "The cluster's manifests and the report are in %s\n", p.Outputs)
	p.text = text.String()
	return p, w.workspace.FinishPublish(plan, p.text)
}

func secretNote(secret string, namespaces []string) string {
	return fmt.Sprintf("The Secret %s must be in the namespaces %s, and in each one where operands run.", secret, strings.Join(namespaces, ", "))
}

func (a *app) emitPublished(p *published) error {
	if err := emit(a, p, func(out io.Writer) { fmt.Fprint(out, p.text) }); err != nil {
		return err
	}
	if p.Held > 0 && !a.flags.allowHeld {
		return errHeld
	}
	return nil
}

func (a *app) publishCommand() *cobra.Command {
	command := a.command("publish", "Confirm that all is present and signed, and move the catalog's tag", publishResults(), func(ctx context.Context, _ []string) error {
		var p *published
		err := a.laterStage(ctx, workspace.Publish, workspace.Whole(), needs{keys: true}, func(w *wiring, plan *workspace.Plan) error {
			l, err := w.workspace.Rewritten(plan)
			if err == nil && !w.config.Sign.Disabled {
				err = w.workspace.Signed(plan)
			}
			if err == nil {
				p, err = w.publish(ctx, plan, l)
			}
			return err
		})
		if err != nil {
			return err
		}
		return a.emitPublished(p)
	})
	a.flags.addAllowHeld(command)
	return command
}
