package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/mirror/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var quick bool
	command := a.command("verify", "Verify the published catalog, down to its blobs and signatures", nil, func(ctx context.Context, _ []string) error {
		return a.forEach(ctx, needs{mirror: true, keys: true, scratch: true}, func(ctx context.Context, w *wiring) error {
			result, err := verify.Run(ctx, verify.Options{Store: w.Store, Caches: w.caches, Meter: a.progress.Meter("verify", "images"), Scratch: w.Workspace.Dir, Quick: quick})
			if err != nil {
				return err
			}
			return emit(a, result, func(out io.Writer) {
				fmt.Fprintf(out, "Verification passed for %s@%s: %s, %s, %s, %s, %s.\n", result.Catalog, result.Digest, count(result.Bundles, "bundle"),
					count(result.Manifests, "manifest"), count(result.Blobs, "blob"), count(result.Files, "file"), count(result.Signatures, "signature"))
				if result.CachedImages+result.CachedFiles > 0 {
					fmt.Fprintf(out, "The cache serves the %s and %s that bundles name there, which have no signature.\n", count(result.CachedImages, "image"), count(result.CachedFiles, "file"))
				}
				writeList(out, "Not mirrored, for reasons that the report gives", result.Outside)
			})
		})
	})
	command.Flags().BoolVar(&quick, "quick", false, "check that each blob exists, without reading it")
	return command
}
