package publish

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/report"
)

// outputs maps each file below publish/ to its writer.
func (s Stage) outputs(l *model.Publication) (map[string]func(io.Writer) error, error) {
	manifests, err := cluster.Manifests(l, s.Store.Config, cluster.Options{})
	if err != nil {
		return nil, err
	}
	told := report.New(l, s.Store.Config)
	outputs := map[string]func(io.Writer) error{
		"report.json": told.WriteJSON,
		"report.html": told.WriteHTML,
		"images.txt":  func(w io.Writer) error { return s.listImages(w, l) },
	}
	for _, manifest := range manifests {
		outputs[manifest.Path] = func(w io.Writer) error {
			_, err := w.Write(manifest.YAML)
			return err
		}
	}
	return outputs, nil
}

func (s Stage) write(outputs map[string]func(io.Writer) error) error {
	// A dropped package's Subscription must not linger, to be applied with the rest.
	if err := os.RemoveAll(s.Workspace.Path(workspace.Publish, string(cluster.Subscriptions))); err != nil {
		return err
	}
	for name, write := range outputs {
		if err := workspace.WriteFile(s.Workspace.Path(workspace.Publish, filepath.FromSlash(name)), write); err != nil {
			return fmt.Errorf("the catalog is published, but writing %s failed: %w", name, err)
		}
	}
	return nil
}

// listImages writes every image that the cluster may pull, one a line, with its digest.
func (s Stage) listImages(w io.Writer, l *model.Publication) error {
	pullAs := s.Store.Mirror.Layout.PullAs
	names := map[string]bool{pullAs.Join(l.Catalog.Path).At(l.Catalog.Digest).String(): true}
	for _, bundle := range l.Bundles() {
		if bundle.Digest != "" {
			names[pullAs.Join(bundle.Path).At(bundle.Digest).String()] = true
		}
	}
	for reference := range l.References() {
		names[reference.Pinned(pullAs).String()] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, err := fmt.Fprintln(w, name); err != nil {
			return err
		}
	}
	return nil
}
