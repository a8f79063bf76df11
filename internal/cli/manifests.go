package cli

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
)

func (a *app) manifestsCommand() *cobra.Command {
	var only []string
	var options cluster.Options
	command := a.command("manifests", "Print the cluster's resources, for kubectl apply -f -", nil, func(ctx context.Context, _ []string) error {
		for _, kind := range only {
			if !slices.Contains(cluster.Kinds, cluster.Kind(kind)) {
				return fault.Usagef("--only %q is not catalogsource, clustercatalog, subscriptions, admission-policy, idms or itms", kind)
			}
		}
		w, pub, err := a.readPublication(ctx, needs{allPackages: true})
		if err != nil {
			return err
		}
		manifests, err := cluster.Manifests(pub, w.Config, options)
		if err != nil {
			return err
		}
		manifests, err = a.chooseManifests(manifests, only)
		if err != nil {
			return err
		}
		if note := cluster.SecretNote(pub, w.Config); note != "" {
			logging.From(ctx).Info(note)
		}
		if len(w.Config.Packages)+len(a.flags.packages) == 0 && slices.Contains(only, string(cluster.Subscriptions)) {
			logging.From(ctx).Warn("these Subscriptions install every operator of the catalog; --package or --only catalogsource prints less")
		}
		return a.emitManifests(manifests)
	})
	command.Flags().StringSliceVar(&only, "only", []string{string(cluster.CatalogSource), string(cluster.Subscriptions)},
		"the `kinds` to print: catalogsource, clustercatalog, subscriptions, admission-policy, idms, itms")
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
