package publish

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/report"
)

// outputs maps each file below publish/ to its writer.
func (s Stage) outputs(ctx context.Context, pub *model.Publication) (map[string]func(io.Writer) error, error) {
	manifests, err := cluster.Manifests(pub, s.Store.Config, cluster.Options{})
	if err != nil {
		return nil, err
	}
	page := report.New(pub, s.Store.Config)
	page.Diff = s.Store.ReportDiff(ctx, pub)
	outputs := map[string]func(io.Writer) error{
		"report.json": page.WriteJSON,
		"report.html": page.WriteHTML,
		"images.txt":  func(w io.Writer) error { return s.listImages(w, pub) },
	}
	for _, manifest := range manifests {
		// Someone may apply the whole folder, and these would replace OLM's catalog or grant cluster-admin.
		if manifest.Kind == cluster.DefaultCatalogs || manifest.Kind == cluster.ClusterExtensions {
			continue
		}
		outputs[manifest.Path] = func(w io.Writer) error {
			_, err := w.Write(manifest.YAML)
			return err
		}
	}
	return outputs, nil
}

func (s Stage) summary(plan *workspace.Plan, pub *model.Publication) (string, error) {
	var text strings.Builder
	page := report.New(pub, s.Store.Config)
	switch {
	case plan.RolledBack:
		fmt.Fprintf(&text, "The catalog is rolled back to publication %d, so nothing was published. Change the config, or pass --resume, to publish again.\n", pub.Number)
		page.ClearChanges(pub.Catalog.Digest)
	case pub.Catalog.Digest == plan.Previous.CatalogDigest:
		fmt.Fprintln(&text, "The catalog has not changed.")
		page.ClearChanges(pub.Catalog.Digest) // the lock's are an earlier run's
	default:
		fmt.Fprintln(&text, "Published a new catalog.")
	}
	if err := page.WriteText(&text); err != nil {
		return "", err
	}
	if note := cluster.ReinstallNote(pub, s.Store.Config); note != "" && pub.Catalog.Digest != plan.Previous.CatalogDigest {
		fmt.Fprintln(&text, note)
	}
	if note := cluster.SubscriptionNote(pub, s.Store.Config); note != "" {
		fmt.Fprintln(&text, note)
	}
	if note := cluster.SecretNote(pub, s.Store.Config); note != "" {
		fmt.Fprintln(&text, note)
	}
	fmt.Fprintf(&text, "The cluster's manifests and the report are in %s\n", s.Workspace.Path(workspace.Publish))
	return text.String(), nil
}

// listImages writes every image that the cluster may pull, one a line, with its digest.
func (s Stage) listImages(w io.Writer, pub *model.Publication) error {
	for _, name := range pub.Pulled(s.Store.Mirror.Layout.PullAs) {
		if _, err := fmt.Fprintln(w, name); err != nil {
			return err
		}
	}
	return nil
}
