package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/plan"
)

// planned is plan's JSON output.
type planned struct {
	Changed         bool           `json:"changed"`
	Added           []bundleID     `json:"added"`
	Rebuilt         []bundleID     `json:"rebuilt"`
	Dropped         []bundleID     `json:"dropped"`
	Held            []string       `json:"held"`
	Images          int            `json:"images"`
	Files           int            `json:"files"`
	Bytes           int64          `json:"bytes"`
	Repositories    []string       `json:"repositories"`
	Hosts           []string       `json:"hosts"`
	ManifestGets    map[string]int `json:"manifestGets"`
	UnreadManifests int            `json:"unreadManifests"`
	NotInspected    int            `json:"notInspected"`
	Failures        fault.List     `json:"failures,omitempty"`
}

type bundleID struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
}

func (a *app) planCommand() *cobra.Command {
	command := a.command("plan", "Show what a run would add, drop and download, and write nothing", nil, func(ctx context.Context, _ []string) error {
		return a.forEach(ctx, needs{upstream: true, mirror: true, keys: true, scratch: true}, func(ctx context.Context, w *wiring) error {
			estimate, err := w.Plan(ctx, w.network)
			// A proxy that refuses a host stops discover, and that is when the hosts are needed most.
			result := planned{Hosts: w.network.ProxiedHosts()}
			if estimate != nil {
				result = describePlan(estimate)
			}
			if err != nil {
				result.Failures = fault.Of(err)
			}
			emitErr := emit(a, result, func(out io.Writer) {
				if estimate != nil {
					writePlan(out, estimate)
				}
				writeList(out, "Hosts that the proxy must allow", result.Hosts)
			})
			return cmp.Or(err, emitErr)
		})
	})
	a.flags.addLock(command)
	a.flags.addUnusedWorkspace(command)
	return command
}

func describePlan(e *plan.Estimate) planned {
	ids := func(list []model.BundleID) []bundleID {
		return append([]bundleID{}, model.Convert(list, func(id model.BundleID) bundleID { return bundleID(id) })...)
	}
	return planned{Changed: e.Changed, Added: ids(e.Added), Rebuilt: ids(e.Rebuilt), Dropped: ids(e.Dropped), Held: append([]string{}, e.Held...),
		Images: e.Images, Files: e.Files, Bytes: e.Bytes, Repositories: e.Repositories, Hosts: e.Hosts,
		ManifestGets: e.ManifestGets, UnreadManifests: e.UnreadManifests, NotInspected: e.NotInspected}
}

func writePlan(out io.Writer, e *plan.Estimate) {
	if !e.Changed {
		fmt.Fprintln(out, "No change.")
		return
	}
	size := humanize.Bytes(uint64(e.Bytes))
	if e.UnreadManifests > 0 {
		size += fmt.Sprintf(" and the layers of %s, left unread to spare Docker Hub's pull limit", count(e.UnreadManifests, "manifest"))
	}
	fmt.Fprintf(out, "A run would copy %s and %s, downloading %s.\n", count(e.Images, "image"), count(e.Files, "file"), size)
	if e.NotInspected > 0 {
		fmt.Fprintf(out, "That leaves out the embedded images of %s, and their hosts: only a run looks inside an operator's image.\n", count(e.NotInspected, "bundle"))
	}
	var gets []string
	for _, host := range slices.Sorted(maps.Keys(e.ManifestGets)) {
		gets = append(gets, fmt.Sprintf("%d from %s", e.ManifestGets[host], host))
	}
	if len(gets) > 0 {
		fmt.Fprintf(out, "Manifest GETs that it needs: %s.\n", strings.Join(gets, ", "))
	}
	name := func(id model.BundleID) string { return id.Bundle }
	writeList(out, "Bundles to add", model.Convert(e.Added, name))
	writeList(out, "Bundles to rebuild", model.Convert(e.Rebuilt, name))
	writeList(out, "Bundles to drop", model.Convert(e.Dropped, name))
	writeList(out, "Packages held back", e.Held)
	writeList(out, "Repositories to create", e.Repositories)
}
