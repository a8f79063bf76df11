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
	command := a.command("verify", "Audit the published catalog, down to its blobs and signatures", nil, func(ctx context.Context, _ []string) error {
		w, err := a.wire(needs{mirror: true, keys: true, scratch: true})
		if err != nil {
			return err
		}
		defer w.close()
		result, err := (&verify.Audit{Store: w.store, Meter: w.display.Meter("verify", "images"), Scratch: w.workspace.Dir, Quick: quick}).Run(ctx)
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
