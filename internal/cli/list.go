package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

type listedPackage struct {
	Name           string          `json:"name"`
	DefaultChannel string          `json:"defaultChannel"`
	Channels       []listedChannel `json:"channels"`
}

type listedChannel struct {
	Name     string   `json:"name"`
	Head     string   `json:"head"` // its version
	Versions []string `json:"versions"`
}

func (a *app) listCommand() *cobra.Command {
	command := a.command("list [PACKAGE]", "Show the upstream packages, or one package's channels and versions", nil, func(ctx context.Context, args []string) error {
		all, err := a.wireAll(ctx, needs{upstream: true, scratch: true, allPackages: true})
		if err != nil {
			return err
		}
		wanted, isAlone := slices.Concat(args, a.flags.packages), len(all) == 1
		var known []string
		checkKnown := func() error {
			for _, name := range wanted {
				if !slices.Contains(known, name) {
					return fault.Usagef("%s package %q; did you mean %q?", map[bool]string{true: "the catalog has no", false: "no catalog has a"}[isAlone], name, fault.Nearest(name, known))
				}
			}
			return nil
		}
		err = a.runEach(ctx, all, func(ctx context.Context, w *wiring) error {
			upstream, err := w.ReadCatalog(ctx)
			if err != nil {
				return err
			}
			known = append(known, upstream.Names()...)
			if err := checkKnown(); err != nil && isAlone {
				return err
			}
			names, write := wanted, writeChannels
			if len(names) == 0 {
				names, write = upstream.Names(), writePackages
			}
			packages := []listedPackage{}
			for _, name := range names {
				if pkg := upstream.Package(name); pkg != nil {
					packages = append(packages, describePackage(pkg))
				}
			}
			return emit(a, struct {
				Packages []listedPackage `json:"packages"`
			}{packages}, func(out io.Writer) {
				table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
				write(table, packages)
				_ = table.Flush() // into memory
			})
		}, nil)
		return cmp.Or(err, checkKnown())
	})
	command.Args = cobra.MaximumNArgs(1)
	return command
}

func describePackage(pkg *catalog.Package) listedPackage {
	listed := listedPackage{Name: pkg.Name, DefaultChannel: pkg.DefaultChannel, Channels: []listedChannel{}}
	for _, channel := range pkg.Channels {
		one := listedChannel{Name: channel.Name, Versions: []string{}}
		for _, entry := range channel.Entries {
			if bundle := pkg.Bundle(entry.Name); bundle.Version != "" {
				one.Versions = append(one.Versions, bundle.Version)
				if entry.Name == channel.Head {
					one.Head = bundle.Version
				}
			}
		}
		listed.Channels = append(listed.Channels, one)
	}
	return listed
}

func writePackages(out io.Writer, packages []listedPackage) {
	fmt.Fprintln(out, "PACKAGE\tDEFAULT CHANNEL\tHEAD\tCHANNELS")
	for _, pkg := range packages {
		var head string
		var names []string
		for _, channel := range pkg.Channels {
			names = append(names, channel.Name)
			if channel.Name == pkg.DefaultChannel {
				head = channel.Head
			}
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", pkg.Name, pkg.DefaultChannel, head, strings.Join(names, ", "))
	}
}

func writeChannels(out io.Writer, packages []listedPackage) {
	fmt.Fprintln(out, "PACKAGE\tCHANNEL\tHEAD\tVERSIONS")
	for _, pkg := range packages {
		for _, channel := range pkg.Channels {
			name := channel.Name
			if name == pkg.DefaultChannel {
				name += " (default)"
			}
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", pkg.Name, name, channel.Head, strings.Join(channel.Versions, ", "))
		}
	}
}
