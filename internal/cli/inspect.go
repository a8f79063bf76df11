package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/audit"
	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/workspace"
)

// withLock runs a command that reads what is published.
func (a *app) withLock(ctx context.Context, work func(*wiring, *lock.Lock) error) error {
	w, err := a.wire(needs{mirror: true, keys: true})
	if err != nil {
		return err
	}
	defer w.close()
	current, err := w.store.Current(ctx)
	if err != nil {
		return err
	}
	return work(w, current.Lock)
}

func (a *app) verifyCommand() *cobra.Command {
	var quick bool
	command := a.command("verify", "Audit the published catalog, down to its blobs and signatures", nil, func(ctx context.Context, _ []string) error {
		w, err := a.wire(needs{mirror: true, keys: true})
		if err != nil {
			return err
		}
		defer w.close()
		scratch, remove, err := temporary()
		if err != nil {
			return err
		}
		defer remove()
		result, err := (&audit.Audit{Store: w.store, Meter: w.display.Meter("verify", "images"), Scratch: scratch, Quick: quick}).Run(ctx)
		if w.close(); err != nil {
			return err
		}
		return emit(a, result, func(out io.Writer) {
			fmt.Fprintf(out, "%s@%s is whole: %s, %s, %s, %s, %s.\n", result.Catalog, result.Digest, count(result.Bundles, "bundle"),
				count(int(result.Manifests), "manifest"), count(int(result.Blobs), "blob"), count(result.Files, "file"), count(int(result.Signatures), "signature"))
			writeList(out, "Left outside the mirror, for reasons that the report gives", result.Outside)
		})
	})
	command.Flags().BoolVar(&quick, "quick", false, "ask whether each blob is there, without reading it")
	return command
}

func (a *app) manifestsCommand() *cobra.Command {
	var only []string
	var options cluster.Options
	command := a.command("manifests", "Print the cluster's resources, for kubectl apply -f -", nil, func(ctx context.Context, _ []string) error {
		for _, kind := range only {
			if !slices.Contains([]cluster.Kind{cluster.CatalogSource, cluster.ClusterCatalog, cluster.Subscriptions, cluster.AdmissionPolicy}, cluster.Kind(kind)) {
				return fault.Usagef("--only %q is not catalogsource, clustercatalog, subscriptions or admission-policy", kind)
			}
		}
		a.packagesNarrow = true
		return a.withLock(ctx, func(w *wiring, l *lock.Lock) error {
			manifests, err := cluster.Manifests(l, w.config, options)
			if err != nil {
				return err
			}
			if manifests, err = a.chooseManifests(manifests, only); err != nil {
				return err
			}
			if namespaces := cluster.SecretNamespaces(l, w.config); len(namespaces) > 0 {
				w.display.Note(secretNote(w.config.Cluster.PullSecret, namespaces))
			}
			w.close()
			return a.emitManifests(manifests)
		})
	})
	command.Flags().StringSliceVar(&only, "only", []string{string(cluster.CatalogSource), string(cluster.Subscriptions)},
		"the `kinds` to print: catalogsource, clustercatalog, subscriptions, admission-policy")
	command.Flags().StringVar(&options.AdmissionAPI, "admission-api", "v1", "the admission policy's `version`: v1, or v1beta1 before Kubernetes 1.36")
	return command
}

func (a *app) chooseManifests(manifests []cluster.Manifest, kinds []string) ([]cluster.Manifest, error) {
	var published []string
	for _, manifest := range manifests {
		published = append(published, manifest.Package)
	}
	for _, name := range a.flags.packages {
		if !slices.Contains(published, name) {
			return nil, fault.Usagef("no package %q is published; did you mean %q?", name, fault.Nearest(name, slices.DeleteFunc(published, func(s string) bool { return s == "" })))
		}
	}
	return slices.DeleteFunc(manifests, func(m cluster.Manifest) bool {
		return !slices.Contains(kinds, string(m.Kind)) || m.Package != "" && len(a.flags.packages) > 0 && !slices.Contains(a.flags.packages, m.Package)
	}), nil
}

func (a *app) emitManifests(manifests []cluster.Manifest) error {
	var documents [][]byte
	for _, manifest := range manifests {
		documents = append(documents, manifest.YAML)
	}
	all := bytes.Join(documents, []byte("---\n"))
	list, err := cluster.List(all)
	if err != nil {
		return err
	}
	return emit(a, list, func(out io.Writer) { _, _ = out.Write(all) })
}

func (a *app) reportCommand() *cobra.Command {
	var path string
	command := a.command("report", "Write the report of what is published, as one HTML page", nil, func(ctx context.Context, _ []string) error {
		return a.withLock(ctx, func(w *wiring, l *lock.Lock) error {
			w.close()
			told := report.New(l, w.config)
			if path == "-" {
				return told.WriteHTML(a.Stdout)
			}
			if err := workspace.WriteFile(filepath.Clean(path), told.WriteHTML); err != nil {
				return err
			}
			return emit(a, told, func(out io.Writer) {
				_ = told.WriteText(out) // into memory
				fmt.Fprintf(out, "Wrote %s\n", path)
			})
		})
	})
	command.Flags().StringVar(&path, "out", "report.html", "the page's `file`, or - for stdout")
	return command
}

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
