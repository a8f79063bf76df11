package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// counts is model.Counts in the JSON output.
type counts struct {
	Packages int `json:"packages"`
	Bundles  int `json:"bundles"`
	Images   int `json:"images"`
	Files    int `json:"files"`
	Held     int `json:"held"`
}

// stageCommand makes a command that takes --workspace.
func (a *app) stageCommand(use, short string, results []string, action func(context.Context) error) *cobra.Command {
	command := a.command(use, short, results, func(ctx context.Context, _ []string) error { return action(ctx) })
	a.flags.addWorkspace(command)
	return command
}

func (a *app) discoverCommand() *cobra.Command {
	results := []string{"changed", "packages", "bundles", "images", "files"}
	command := a.stageCommand("discover", "Read the catalog, select bundles, and resolve their images and files", results, func(ctx context.Context) error {
		n := needs{upstream: true, mirror: true, keys: true, starts: true}
		return a.forEach(ctx, n, a.measured(workspace.Discover, workspace.Unsharded(), func(ctx context.Context, w *wiring) error {
			plan, err := w.Discover(ctx)
			if err != nil {
				return err
			}
			n := counts(plan.Publication.Count())
			return emit(a, struct {
				Changed bool `json:"changed"`
				counts
			}{plan.Changed, n}, func(out io.Writer) {
				if plan.RolledBack {
					fmt.Fprint(out, "The catalog is rolled back, so nothing will be published. ")
				} else if !plan.Changed {
					fmt.Fprint(out, "Nothing has changed. ")
				}
				fmt.Fprintf(out, "Selected %s of %s, with %s (%d to copy) and %s.\n", count(n.Bundles, "bundle"),
					count(n.Packages, "package"), count(n.Images, "image"), len(plan.Copies), count(n.Files, "file"))
			})
		}))
	})
	a.flags.addLock(command)
	return command
}

func (a *app) copyCommand() *cobra.Command {
	shard := shardFlag{workspace.Unsharded()}
	command := a.stageCommand("copy", "Copy the images and files into the mirror", []string{"images", "bytes"}, func(ctx context.Context) error {
		return a.forEachInStage(ctx, workspace.Copy, shard.Shard, needs{upstream: true}, func(ctx context.Context, w *wiring) error {
			copied, err := w.Copy(ctx, shard.Shard)
			if err != nil {
				return err
			}
			return emit(a, struct {
				Images int   `json:"images"`
				Bytes  int64 `json:"bytes"`
			}(copied), func(out io.Writer) {
				fmt.Fprintf(out, "Copied %s, downloading %s.\n", count(copied.Images, "image"), humanize.Bytes(uint64(copied.Bytes)))
			})
		})
	})
	command.Flags().Var(&shard, "shard", "copy only shard I of N, counted from 1")
	return command
}

func (a *app) rewriteCommand() *cobra.Command {
	return a.stageCommand("rewrite", "Build and push the new bundles and the new catalog", []string{"bundles"}, func(ctx context.Context) error {
		return a.forEachInStage(ctx, workspace.Rewrite, workspace.Unsharded(), needs{}, func(ctx context.Context, w *wiring) error {
			pub, err := w.Rewrite(ctx)
			if err != nil {
				return err
			}
			return emit(a, struct {
				Bundles int    `json:"bundles"`
				Digest  string `json:"digest"`
			}{pub.Count().Bundles, pub.Catalog.Digest}, func(out io.Writer) {
				fmt.Fprintf(out, "Built the catalog %s, with %s.\n", pub.Catalog.Digest, count(pub.Count().Bundles, "bundle"))
			})
		})
	})
}

func (a *app) signCommand() *cobra.Command {
	return a.stageCommand("sign", "Sign the images, files, bundles, catalog and lock with cosign", []string{"signatures"}, func(ctx context.Context) error {
		return a.forEachInStage(ctx, workspace.Sign, workspace.Unsharded(), needs{keys: true, privateKey: true}, func(ctx context.Context, w *wiring) error {
			written, err := w.Sign(ctx)
			if err != nil {
				return err
			}
			return emit(a, struct {
				Signatures int `json:"signatures"`
			}{written}, func(out io.Writer) {
				if w.Config.Sign.Disabled {
					fmt.Fprintln(out, "Signing is disabled.")
				} else {
					fmt.Fprintf(out, "Wrote %s.\n", count(written, "signature"))
				}
			})
		})
	})
}

func (a *app) publishCommand() *cobra.Command {
	command := a.stageCommand("publish", "Confirm that everything is present and signed, and move the catalog's tag", publishResults(), func(ctx context.Context) error {
		return a.forEachInStage(ctx, workspace.Publish, workspace.Unsharded(), needs{keys: true}, func(ctx context.Context, w *wiring) error {
			published, err := w.Publish(ctx)
			if err != nil {
				return err
			}
			return a.emitPublished(ctx, w, published)
		})
	})
	a.flags.addAllowHeld(command)
	return command
}
