package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/preload"
	"github.com/recatalog/recatalog/internal/files/serve"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
)

func (a *app) serveCommand() *cobra.Command {
	var address, metricsFile, series string
	command := a.command("serve", "Serve the mirrored files and Prometheus metrics over HTTP", nil, func(ctx context.Context, _ []string) error {
		all, err := a.wireAll(ctx, needs{mirror: true, keys: true, scratch: true})
		if err != nil {
			return err
		}
		exporter, err := newExporter(all, metricsFile, series)
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fault.Advise(err, "choose another address with --listen")
		}
		names := model.Convert(all, func(w *wiring) string { return w.Config.Catalog().String() })
		logging.From(ctx).Info(fmt.Sprintf("serving the files of %s on %s", strings.Join(names, ", "), listener.Addr()), "address", listener.Addr().String())
		server := &serve.Server{Stores: model.Convert(all, func(w *wiring) publication.Store { return w.Store }), Cache: all[0].Workspace.Blobs(), Metrics: exporter.handler(ctx)}
		return server.Serve(ctx, listener)
	})
	command.Flags().StringVar(&address, "listen", ":8080", "the `address` to listen on")
	command.Flags().StringVar(&metricsFile, "metrics-file", "", "add the last run to /metrics, from the `file` that runs write")
	command.Flags().StringVar(&series, "pipeline-runs", "", "add the last run to /metrics, from the PipelineRuns whose recatalog.io/series label has this `value`")
	return command
}

func (a *app) preloadCommand() *cobra.Command {
	var out string
	command := a.command("preload", "Write the mirrored CRD tarballs as the Karmada operator's cache", nil, func(ctx context.Context, _ []string) error {
		all, err := a.readPublications(ctx, needs{scratch: true})
		if err != nil {
			return err
		}
		w := all[0].wiring
		entries, err := preload.Write(ctx, w.Store.Mirror, w.caches, joined(all), w.Config, out, w.Workspace.Blobs())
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
