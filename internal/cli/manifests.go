package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
)

func (a *app) manifestsCommand() *cobra.Command {
	var only []string
	var out string
	var options cluster.Options
	kinds := model.Convert(cluster.Kinds, func(kind cluster.Kind) string { return string(kind) })
	command := a.command("manifests", "Print the cluster's resources, or write them as a folder for Git", []string{"digest"}, func(ctx context.Context, _ []string) error {
		for _, kind := range only {
			if !slices.Contains(kinds, kind) {
				return fault.Usagef("--only %q is not %s", kind, english.WordSeries(kinds, "or"))
			}
		}
		options.ByDigest = out != ""
		if len(a.flags.results) > 0 && out == "" {
			return fault.Usagef("--result needs --out")
		}
		all, err := a.readPublications(ctx, needs{allPackages: true})
		if err != nil {
			return err
		}
		manifests, err := cluster.ManifestsOfAll(model.Convert(all, func(p published) cluster.Catalog {
			return cluster.Catalog{Publication: p.Publication, Config: p.Config}
		}), options)
		if err != nil {
			return err
		}
		manifests, err = a.chooseManifests(manifests, only)
		if err != nil {
			return err
		}
		a.logManifestNotes(ctx, manifests, all)
		if out != "" {
			return a.writeFolder(manifests, out, strings.Join(model.Convert(all, func(p published) string { return p.Catalog.Digest }), ","))
		}
		return a.emitManifests(manifests)
	})
	command.Flags().StringSliceVar(&only, "only", []string{string(cluster.CatalogSource), string(cluster.Subscriptions)},
		"the `kinds` to print or write: "+strings.Join(kinds, ", "))
	command.Flags().StringVar(&out, "out", "", "write a `directory` for kustomize, with the catalog by digest, and remove the files of an earlier one that it no longer needs")
	_ = command.MarkFlagDirname("out")
	command.Example = "  recatalog manifests | kubectl apply -f -\n  recatalog manifests --out clusters/prod/operators"
	command.Flags().StringVar(&options.AdmissionAPI, "admission-api", "v1", "the admission policy's `version`: v1, or v1beta1 before Kubernetes 1.36")
	return command
}

// logManifestNotes says on stderr what a pipe to kubectl would hide.
func (a *app) logManifestNotes(ctx context.Context, manifests []cluster.Manifest, all []published) {
	c := all[0].Config
	log, has := logging.From(ctx), map[cluster.Kind]bool{}
	for _, manifest := range manifests {
		has[manifest.Kind] = true
		if manifest.Warning != "" {
			log.Warn(manifest.Warning)
		}
	}
	isForV1 := (has[cluster.ClusterCatalog] || has[cluster.ClusterExtensions]) && !has[cluster.CatalogSource] && !has[cluster.Subscriptions]
	if note := cluster.SecretNote(all[0].Publication, c); note != "" && isForV1 {
		log.Info("The Secret " + c.Cluster.PullSecret + " must be in each ClusterExtension's namespace, and in each one where operands run.")
	} else if note != "" {
		for _, note := range slices.Compact(model.Convert(all, func(p published) string { return cluster.SecretNote(p.Publication, p.Config) })) {
			log.Info(note)
		}
	}
	if has[cluster.CatalogSource] && !has[cluster.DefaultCatalogs] {
		log.Info(cluster.DefaultCatalogsNote)
	}
	if has[cluster.ClusterExtensions] {
		log.Info("Each ClusterExtension's ServiceAccount is bound to cluster-admin, since OLM v1 before 1.11 installs with its rights.")
	}
	isAll := len(a.flags.packages) == 0 && slices.ContainsFunc(all, func(p published) bool { return len(p.Config.Packages) == 0 && len(p.Packages) > 0 })
	if isAll && has[cluster.Subscriptions] {
		log.Warn("these Subscriptions install every operator of the catalog; --package or --only catalogsource prints less")
	}
	if isAll && has[cluster.ClusterExtensions] {
		log.Warn("these ClusterExtensions install every operator of the catalog that OLM v1 can; --package prints less")
	}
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
	all, err := cluster.Join(manifests)
	if err != nil {
		return err
	}
	list, err := cluster.List(all)
	if err != nil {
		return err
	}
	return emit(a, list, func(out io.Writer) { _, _ = out.Write(all) })
}

func (a *app) writeFolder(manifests []cluster.Manifest, dir, digest string) error {
	folder, err := cluster.NewFolder(manifests)
	if err != nil {
		return err
	}
	removed, err := folder.Write(dir)
	if err != nil {
		return err
	}
	return emit(a, struct {
		Digest  string   `json:"digest"`
		Files   []string `json:"files"`
		Removed []string `json:"removed"`
	}{digest, slices.Sorted(maps.Keys(folder)), removed}, func(out io.Writer) {
		fmt.Fprintf(out, "%s has %s, for the catalog %s.\n", dir, count(len(folder), "file"), digest)
		writeList(out, "Removed", removed)
	})
}
