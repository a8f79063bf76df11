package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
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
		return a.export(ctx, export.Options{Dir: out, Split: int64(split), Recatalog: a.version()}, since)
	})
	command.Example = "  recatalog export --out /media/disk/january\n  recatalog export --out /media/disk/february --since receipt.json --split 4GiB"
	command.Flags().StringVar(&out, "out", "", "the `directory` to write")
	command.Flags().StringArrayVar(&since, "since", nil, "leave out what this `receipt` lists, and keep its upgrade paths (repeatable, for several mirrors)")
	command.Flags().Var(&split, "split", "keep every file under this size, such as 4GiB for FAT32")
	command.Flags().BoolVar(&a.flags.refresh, "refresh", false, "resolve the bundles that the receipt lists again too")
	_ = command.MarkFlagDirname("out")
	a.flags.addAllowHeld(command)
	a.flags.addMetricsFile(command)
	return command
}

// export says "Exported" only once the list is signed, which for several catalogs is after the last.
func (a *app) export(ctx context.Context, o export.Options, since []string) error {
	n := needs{upstream: true, export: true, starts: true}
	configs, err := a.readConfig(n)
	if err != nil {
		return err
	}
	if o.Catalogs, err = planCatalogs(ctx, configs, since); err != nil {
		return err
	}
	all, err := a.wireConfigs(ctx, configs, n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var keyErr func() error
	o.Sign, keyErr = a.signLater(ctx, all[0].Config, cancel)
	to, err := export.Create(ctx, o)
	if err != nil {
		return cmp.Or(keyErr(), err)
	}
	defer to.Close()
	finish := func() (size int64, err error) {
		if size, err = to.Finish(ctx); err != nil {
			return 0, cmp.Or(keyErr(), to.Explain(err))
		}
		return size, nil
	}
	isAlone, next := len(all) == 1, filepath.Join(o.Dir, receipt.File)
	first, last := "Exported %s to %s.\n", fmt.Sprintf("Keep a copy of %s for the next export's --since.\n", next)
	add := a.measured(workspace.Discover, workspace.Unsharded(), func(ctx context.Context, w *wiring) error {
		e, err := w.Export(ctx, to, o.Catalogs[slices.Index(configs.names, w.name)])
		if err = cmp.Or(keyErr(), err); err == nil && isAlone {
			e.Bytes, err = finish()
		}
		if err != nil {
			return err
		}
		w.ended = &pipeline.Published{Publication: e.Publication}
		s, held := e.Report.Summary, e.Publication.Count().Held
		err = emit(a, struct {
			exportJSON
			counts
			LeftOut int    `json:"leftOut"`
			Bytes   int64  `json:"bytes"`
			Receipt string `json:"receipt"`
		}{exportJSON(e.Export), counts{s.Packages, s.Bundles, s.Images, s.Files, held}, e.Report.Export.LeftOut, e.Bytes, next}, func(text io.Writer) {
			if isAlone {
				fmt.Fprintf(text, first, humanize.Bytes(uint64(e.Bytes)), o.Dir)
				defer fmt.Fprint(text, last)
			}
			_ = e.Report.WriteText(text) // into memory
		})
		if err == nil && held > 0 && !a.flags.allowHeld {
			return errHeld
		}
		return err
	})
	if isAlone {
		return add(ctx, all[0])
	}
	return a.runEach(ctx, all, add, func(merged fields, text io.Writer) error {
		size, err := finish()
		a.isMeasured, merged["bytes"] = err == nil, toJSON(size) // a failure here is every catalog's
		fmt.Fprintf(text, first+"%s", humanize.Bytes(uint64(size)), o.Dir, last)
		return err
	})
}

// signLater decrypts the key, which is slow on purpose, while the catalog is read. A wrong password still cancels that at once.
func (a *app) signLater(ctx context.Context, c *config.Config, cancel func(error)) (sign func([]byte) ([]byte, error), keyErr func() error) {
	load := sync.OnceValues(func() (*signature.Keys, error) {
		keys, err := a.loadKeys(ctx, c, true)
		if err == nil {
			err = keys.CanSign()
		}
		if err != nil {
			cancel(err)
		}
		return keys, err
	})
	go func() { _, _ = load() }()
	sign = func(data []byte) ([]byte, error) {
		keys, err := load()
		if err != nil {
			return nil, err
		}
		return keys.SignBlob(data)
	}
	return sign, func() error {
		_, err := load()
		return err
	}
}

// planCatalogs gives each catalog its receipt from the files of --since.
func planCatalogs(ctx context.Context, all *configs, paths []string) (planned []export.Planned, err error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "" }) // a Task passes the flag whether or not there is a receipt
	files := make([]receipt.List, len(paths))
	for n, path := range paths {
		if files[n], err = receipt.Read(path); err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
	}
	for n, c := range all.each {
		catalog, isChosen := export.Planned{Source: strings.TrimRight(strings.TrimSpace(c.Source.Catalog), "/")}, slices.Contains(all.chosen, n)
		if c.IsOneOfSeveral {
			catalog.Name = all.names[n]
		}
		var found []*receipt.Receipt
		for i, file := range files {
			r := file.For(catalog.Name, catalog.Source)
			if r == nil {
				continue
			}
			if found = append(found, r); r.Source != "" && r.Source != catalog.Source && isChosen {
				logging.From(ctx).Warn(fmt.Sprintf("%s is the receipt of a mirror of %.200s; this export will replace that catalog with %s", paths[i], r.Source, catalog.Source))
			}
		}
		if len(found) == 0 && len(files) > 0 && isChosen {
			logging.From(ctx).Warn(fmt.Sprintf("--since has no receipt for %s, so all of it is exported", all.names[n]))
		}
		catalog.Since = receipt.Merge(found)
		planned = append(planned, catalog)
	}
	return planned, nil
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
