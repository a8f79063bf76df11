package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/registry"
	forecast "github.com/recatalog/recatalog/internal/pipeline/plan"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/transport"
)

func (a *app) planCommand() *cobra.Command {
	command := a.command("plan", "Show what a run would add, drop and download, and write nothing", nil, func(ctx context.Context, _ []string) error {
		w, err := a.wire(needs{upstream: true, mirror: true, keys: true, scratch: true})
		if err != nil {
			return err
		}
		defer w.close()
		// People ask for the proxy's list of hosts before they have a mirror.
		if _, err := w.store.Published(ctx); transport.KindOf(err) != 0 {
			w.display.Note(fmt.Sprintf("planning as for an empty mirror, after %v", err))
			w.store.Mirror.Client = registry.New(w.transport, nil, registry.Options{Empty: true})
		}
		plan, err := a.discoverStage(w).Run(ctx)
		// A proxy that refuses a host stops discover, and that is when the hosts are wanted most.
		f := &forecast.Forecast{Hosts: w.transport.Hosts()}
		if err == nil {
			maker := forecast.Maker{Config: w.config, Transport: w.transport, Upstream: w.upstream, Mirror: w.store.Mirror, Blobs: w.workspace.Blobs()}
			f, err = maker.Make(ctx, plan)
		}
		w.close()
		emitErr := emit(a, struct {
			*forecast.Forecast
			Failures fault.List `json:"failures,omitempty"`
		}{f, failuresOf(err)}, func(out io.Writer) {
			if plan != nil {
				writeForecast(out, f)
			}
			writeList(out, "Hosts that the proxy must allow", f.Hosts)
		})
		return merge(ctx, err, emitErr)
	})
	a.flags.addLock(command)
	a.flags.addUnusedWorkspace(command)
	return command
}

func failuresOf(err error) fault.List {
	if err == nil {
		return nil
	}
	return fault.Of(err)
}

func writeForecast(out io.Writer, f *forecast.Forecast) {
	if !f.Changed {
		fmt.Fprintln(out, "No change.")
		return
	}
	fmt.Fprintf(out, "A run would copy %s and %s, moving %s.\n", count(f.Images, "image"), count(f.Files, "file"), progress.Size(f.Bytes))
	names := func(changes []model.BundleID) (names []string) {
		for _, change := range changes {
			names = append(names, change.Bundle)
		}
		return names
	}
	writeList(out, "Bundles to add", names(f.Added))
	writeList(out, "Bundles to rebuild", names(f.Rebuilt))
	writeList(out, "Bundles to drop", names(f.Dropped))
	writeList(out, "Packages held back", f.Held)
	writeList(out, "Repositories to create", f.Repositories)
}

func writeList(out io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(out, "  %s\n", item)
	}
}
