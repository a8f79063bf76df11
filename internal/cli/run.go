package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/report"
)

func (a *app) runCommand() *cobra.Command {
	command := a.stageCommand("run", "Mirror, sign and publish the catalog", publishResults(), func(ctx context.Context) error {
		n := needs{upstream: true, mirror: true, push: true, keys: true, privateKey: true, starts: true}
		return a.forEach(ctx, n, a.measured(workspace.Discover, workspace.Unsharded(), func(ctx context.Context, w *wiring) error {
			published, err := w.Run(ctx)
			if err != nil {
				return err
			}
			return a.emitPublished(ctx, w, published)
		}))
	})
	command.Example = "  recatalog run\n  recatalog run --from quay.io/operatorhubio/catalog:latest --to registry.example.com/olm --package cert-manager --key cosign.key"
	a.flags.addLock(command)
	a.flags.addAllowHeld(command)
	a.flags.addMetricsFile(command)
	return command
}

func publishResults() []string {
	return []string{"changed", "packages", "bundles", "images", "files", "held", "rolledBack", "offline", "verdicts", "IMAGE_URL", "IMAGE_DIGEST"}
}

// emitPublished prints the result of publish or of run.
func (a *app) emitPublished(ctx context.Context, w *wiring, p *pipeline.Published) error {
	w.ended = p
	result := struct {
		Changed bool   `json:"changed"`
		Catalog string `json:"catalog"`
		Digest  string `json:"digest"`
		counts
		RolledBack       bool          `json:"rolledBack"`
		Offline          model.Offline `json:"offline"`
		Verdicts         string        `json:"verdicts"`
		SecretNamespaces []string      `json:"secretNamespaces,omitempty"`
		Outputs          string        `json:"outputs"`
	}{p.Changed, w.Config.Catalog().String(), p.Catalog.Digest, counts(p.Count()), p.RolledBack, p.Offline(), report.Verdicts(p.Publication), cluster.SecretNamespaces(p.Publication, w.Config), w.Workspace.Path(workspace.Publish)}
	if err := emit(a, result, func(out io.Writer) { fmt.Fprint(out, p.Summary) }); err != nil {
		// Exit 1 would say that the old catalog is still in place.
		logging.From(ctx).Error(fmt.Sprintf("the catalog is published, but the result could not be written: %v", err))
	}
	if (result.Held > 0 || p.RolledBack) && !a.flags.allowHeld {
		return errHeld
	}
	return nil
}
