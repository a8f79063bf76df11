package cli

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/preload"
	"github.com/recatalog/recatalog/internal/files/serve"
	"github.com/recatalog/recatalog/internal/logging"
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	command := a.command("serve", "Serve the mirrored files over HTTP", nil, func(ctx context.Context, _ []string) error {
		w, err := a.wire(ctx, needs{mirror: true, keys: true, scratch: true})
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fault.Advise(err, "choose another address with --listen")
		}
		logging.From(ctx).Info(fmt.Sprintf("serving the files of %s on %s", w.Config.Catalog(), listener.Addr()), "address", listener.Addr().String())
		server := &serve.Server{Store: w.Store, Cache: w.Workspace.Blobs()}
		return server.Serve(ctx, listener)
	})
	command.Flags().StringVar(&address, "listen", ":8080", "the `address` to listen on")
	return command
}

func (a *app) preloadCommand() *cobra.Command {
	var out string
	command := a.command("preload", "Write the mirrored CRD tarballs as the Karmada operator's cache", nil, func(ctx context.Context, _ []string) error {
		w, pub, err := a.readPublication(ctx, needs{scratch: true})
		if err != nil {
			return err
		}
		entries, err := preload.Write(ctx, w.Store.Mirror, w.caches, pub, w.Config, out, w.Workspace.Blobs())
		if err != nil {
			return err
		}
		return emit(a, struct {
			Entries []preload.Entry `json:"entries"`
		}{entries}, func(text io.Writer) {
			for _, entry := range entries {
				fmt.Fprintf(text, "%s  %s\n", entry.Key, entry.URL)
			}
			if len(entries) == 0 {
				fmt.Fprintln(text, "No tarball is published.")
			}
		})
	})
	command.Flags().StringVar(&out, "out", "", "the `directory` to write cache/ into; Karmada reads /var/lib/karmada")
	_ = command.MarkFlagRequired("out")
	return command
}
