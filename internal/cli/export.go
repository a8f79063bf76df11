package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/signature"
)

// exportJSON identifies an export in the output of export and import.
type exportJSON struct {
	ID     string    `json:"id"`
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
}

func (a *app) exportCommand() *cobra.Command {
	var out string
	var since []string
	var split sizeFlag
	results := []string{"number", "packages", "bundles", "images", "files", "held", "bytes"}
	command := a.stageCommand("export", "Download the catalog into a directory, to carry it across an air gap", results, func(ctx context.Context) error {
		if out == "" {
			return fault.Usagef("--out is required; name the directory to write, such as one on the disk")
		}
		w, err := a.wire(ctx, needs{upstream: true, export: true})
		if err != nil {
			return err
		}
		held, err := readReceipts(ctx, since, w.Config.Source.Catalog)
		if err != nil {
			return err
		}
		e, err := a.export(ctx, w, export.Options{Dir: out, Split: int64(split), Since: held, Source: w.Config.Source.Catalog, Recatalog: a.version()})
		if err != nil {
			return err
		}
		s, next := e.Report.Summary, filepath.Join(out, receipt.File)
		err = emit(a, struct {
			exportJSON
			counts
			LeftOut int    `json:"leftOut"`
			Bytes   int64  `json:"bytes"`
			Receipt string `json:"receipt"`
		}{exportJSON(e.Export), counts{s.Packages, s.Bundles, s.Images, s.Files, e.Held}, e.Report.Export.LeftOut, e.Bytes, next}, func(text io.Writer) {
			fmt.Fprintf(text, "Exported %s to %s.\n", humanize.Bytes(uint64(e.Bytes)), out)
			_ = e.Report.WriteText(text) // into memory
			fmt.Fprintf(text, "Keep a copy of %s for the next export's --since.\n", next)
		})
		if err == nil && e.Held > 0 && !a.flags.allowHeld {
			return errHeld
		}
		return err
	})
	command.Example = "  recatalog export --out /media/disk/january\n  recatalog export --out /media/disk/february --since receipt.json --split 4GiB"
	command.Flags().StringVar(&out, "out", "", "the `directory` to write")
	command.Flags().StringArrayVar(&since, "since", nil, "leave out what this `receipt` lists, and keep its upgrade paths (repeatable, for several mirrors)")
	command.Flags().Var(&split, "split", "keep every file under this size, such as 4GiB for FAT32")
	command.Flags().BoolVar(&a.flags.refresh, "refresh", false, "resolve the bundles that the receipt lists again too")
	_ = command.MarkFlagDirname("out")
	a.flags.addAllowHeld(command)
	return command
}

// export decrypts the key, which is slow on purpose, while the catalog is read. A wrong password still ends it at once.
func (a *app) export(ctx context.Context, w *wiring, o export.Options) (*pipeline.Exported, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	load := sync.OnceValues(func() (*signature.Keys, error) {
		keys, err := a.loadKeys(ctx, w.Config, true)
		if err == nil {
			err = keys.CanSign()
		}
		if err != nil {
			cancel()
		}
		return keys, err
	})
	go func() { _, _ = load() }()
	o.Sign = func(data []byte) ([]byte, error) {
		keys, err := load()
		if err != nil {
			return nil, err
		}
		return keys.SignBlob(data)
	}
	exported, err := w.Export(ctx, o)
	_, keyErr := load()
	return exported, cmp.Or(keyErr, err)
}

func readReceipts(ctx context.Context, paths []string, source string) (*receipt.Receipt, error) {
	var all []*receipt.Receipt
	for _, path := range paths {
		if path == "" { // a Task passes the flag whether or not there is a receipt
			continue
		}
		r, err := receipt.Read(path)
		if err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
		if r.Source != "" && r.Source != source {
			logging.From(ctx).Warn(fmt.Sprintf("%s is the receipt of a mirror of %.200s; this export will replace that catalog with %s", path, r.Source, source))
		}
		all = append(all, r)
	}
	return receipt.Merge(all), nil
}

// sizeFlag reads a number of bytes with a unit.
type sizeFlag int64

func (s *sizeFlag) Set(text string) error {
	if text == "" {
		return nil
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size < export.MinSplit || size > math.MaxInt64 {
		return errors.New("write a size with its unit, such as 4GiB or 700MB, of at least 4KiB")
	}
	*s = sizeFlag(size)
	return nil
}

func (s *sizeFlag) String() string { return "" }
func (s *sizeFlag) Type() string   { return "size" }

func (a *app) receiptCommand() *cobra.Command {
	command := a.command("receipt", "Print what the mirror holds and has published, for export --since", nil, func(ctx context.Context, _ []string) error {
		w, err := a.wire(ctx, needs{mirror: true, keys: true})
		if err != nil {
			return err
		}
		r, lost, err := receipt.Of(ctx, w.Store, a.progress.Meter("receipt", "images and files"))
		if err != nil {
			return err
		}
		if len(r.Packages) == 0 {
			logging.From(ctx).Warn(fmt.Sprintf("nothing is published at %s, so an export from this receipt holds everything", w.Config.Catalog()))
		}
		if lost > 0 {
			logging.From(ctx).Warn(fmt.Sprintf("the mirror has lost parts of %s, which an export from this receipt brings again; import that one with --refresh", count(lost, "artifact")))
		}
		return emit(a, r, func(out io.Writer) { writeReceipt(out, r) })
	})
	command.Example = "  recatalog receipt --output json > receipt.json"
	a.flags.addUnusedWorkspace(command)
	return command
}

func writeReceipt(out io.Writer, r *receipt.Receipt) {
	for _, e := range r.Follows() {
		fmt.Fprintf(out, "The last import was %s, of %s.\n", e, r.Source)
	}
	var lines []string
	for _, pkg := range r.Packages {
		if len(pkg.Bundles) > 0 {
			lines = append(lines, pkg.Name+": "+report.LastFew(model.Convert(pkg.Bundles, func(b receipt.Bundle) string { return b.Version })))
		}
	}
	fmt.Fprintf(out, "The mirror publishes %s, and holds %s and files. For export --since, add --output json.\n", count(len(lines), "package"), count(len(r.Blobs), "layer"))
	writeList(out, "Packages", lines)
}
