package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/signature"
)

type importFlags struct {
	signedBy  []string
	signedFor string
	dryRun    bool
}

func (a *app) importCommand() *cobra.Command {
	var f importFlags
	command := a.command("import DIR|CATALOG", "Publish the catalog from an export's directory, or from another mirror", publishResults(), func(ctx context.Context, args []string) error {
		keys, err := a.checkImportFlags(f)
		if err != nil {
			return err
		}
		catalog, err := parseImportSource(args[0])
		switch isDir := catalog == (ref.Image{}); {
		case err != nil:
			return err
		case f.dryRun && isDir:
			return a.checkExport(ctx, args[0], keys)
		case f.dryRun:
			return fault.Usagef("--dry-run checks a directory, and %s is a catalog; run recatalog verify against its mirror", args[0])
		}
		w, err := a.wire(ctx, needs{mirror: true, push: true, keys: true, privateKey: true, imports: true, importHost: catalog.Host})
		if err != nil {
			return err
		}
		var published *pipeline.Published
		if catalog == (ref.Image{}) {
			published, err = importExport(ctx, w, args[0], keys)
		} else {
			published, err = importCatalog(ctx, w, catalog, f.signedFor, keys)
		}
		if err != nil {
			return err
		}
		return a.emitPublished(ctx, w, published)
	})
	command.Args, command.ValidArgsFunction = cobra.ExactArgs(1), nil
	command.Example = "  recatalog import /media/disk/january --signed-by outside.pub --dry-run\n  recatalog import /media/disk/january --signed-by outside.pub\n" +
		"  recatalog import dmz.example.com/olm/catalog:latest --signed-by dmz.pub"
	command.Flags().StringArrayVar(&f.signedBy, "signed-by", nil, "the `file` of the public key that must have signed the export or the catalog (repeatable: any one)")
	command.Flags().StringVar(&f.signedFor, "signed-for", "", "the `name` that the catalog was signed for, if it is read under another")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "check the directory and say what it holds; needs no config and no registry")
	a.flags.addWorkspace(command)
	a.flags.addLock(command)
	command.Flags().Lookup("refresh").Usage = "rebuild every bundle, and repair the mirror from what is imported"
	a.flags.addAllowHeld(command)
	return command
}

func (a *app) checkImportFlags(f importFlags) (*signature.Keys, error) {
	switch {
	case len(f.signedBy) == 0:
		return nil, fault.Usagef("--signed-by is required; name the public key of the side that exports, and get it by another way than the disk")
	case a.flags.from != "" || len(a.flags.packages) > 0:
		return nil, fault.Usagef("--from and --package do not apply to import, which takes all that it is given; choose the packages on the other side")
	case f.dryRun && len(a.flags.results) > 0:
		return nil, fault.Usagef("--dry-run publishes nothing, and so has no --result; leave one of them out")
	}
	keys, err := signature.LoadPublicKeys(f.signedBy)
	if err != nil {
		return nil, fault.Usagef("--signed-by: %w; name the .pub file that cosign generate-key-pair wrote on the other side", err)
	}
	return keys, nil
}

// parseImportSource returns the zero value for a directory.
func parseImportSource(source string) (ref.Image, error) {
	info, statErr := os.Stat(source)
	if statErr == nil && info.IsDir() {
		return ref.Image{}, nil
	} else if statErr == nil {
		return ref.Image{}, fault.Usagef("%s is a file; name the directory that recatalog export wrote, and unpack it first if it is an archive", source)
	}
	_, bare := ref.CutScheme(source)
	host, _, hasPath := strings.Cut(bare, "/")
	_, hostErr := ref.ParsePrefix(host)
	catalog, err := ref.Parse(source)
	switch {
	case !hasPath || hostErr != nil || err != nil:
		return ref.Image{}, fault.Usagef("%s is neither a directory nor a catalog such as registry.example.com/olm/catalog:latest (%w); check the name, and that the disk is mounted", source, errors.Unwrap(statErr))
	case catalog.Digest != "":
		return ref.Image{}, fault.Usagef("%s has a digest, and a catalog's lock is found by its tag; leave the digest off", source)
	}
	return catalog.Exact(), nil
}

func importExport(ctx context.Context, w *wiring, dir string, keys *signature.Keys) (*pipeline.Published, error) {
	e, err := export.Open(dir, keys.VerifyBlob)
	if err != nil {
		return nil, err
	}
	return w.ImportExport(ctx, e)
}

func importCatalog(ctx context.Context, w *wiring, catalog ref.Image, signedFor string, keys *signature.Keys) (*pipeline.Published, error) {
	if catalog == w.Config.Catalog() {
		return nil, fault.Usagef("%s is the destination's own catalog; name the other mirror's, or another destination with --to", catalog)
	}
	// Its mirror's repository is not known before its lock is read, and the lock is beside the catalog in any case.
	c := config.Defaults()
	c.Destination.Repository, c.Destination.Catalog = path.Dir(catalog.Name()), path.Base(catalog.Path)+":"+catalog.Tag
	if signedFor != "" {
		name, err := ref.Parse(signedFor)
		if err != nil || path.Base(name.Path) != path.Base(catalog.Path) {
			return nil, fault.Usagef("--signed-for %q must be a catalog's full name that ends as %s does", signedFor, catalog)
		}
		c.Destination.PullAs = path.Dir(name.Name())
	}
	other := mirror.New(w.otherMirror, c.Layout(), c.Network.Concurrency)
	locked, err := publication.Store{Config: c, Mirror: other, Verifier: keys.Verifier(other)}.Current(ctx)
	switch {
	case errors.Is(err, signature.ErrUnsigned):
		return nil, fault.Advise(err, "check that --signed-by is that mirror's public key; if the catalog is signed for another name, give that as --signed-for")
	case errors.Is(err, publication.ErrNone):
		return nil, fault.Advise(err, "check the name and the credentials")
	case err != nil:
		return nil, fault.Advise(err, "check the name and the credentials, and run recatalog verify against that mirror")
	}
	return w.ImportCatalog(ctx, catalog, w.otherMirror, locked)
}

// checkExport is import --dry-run.
func (a *app) checkExport(ctx context.Context, dir string, keys *signature.Keys) error {
	e, err := export.Open(dir, keys.VerifyBlob)
	if err != nil {
		return err
	}
	if err := e.Check(ctx, a.progress.Meter("check", "files")); err != nil {
		return err
	}
	unlisted, err := e.Unlisted()
	if err != nil {
		return err
	}
	c := config.Defaults()
	c.ForExport()
	page, since := report.OfExport(e.Publication, c), model.Convert(e.Since, func(e model.Export) exportJSON { return exportJSON(e) })
	checked, size := e.Size()
	var bundles []string
	for _, b := range e.Publication.Bundles() {
		if !b.LeftOut {
			bundles = append(bundles, b.Name)
		}
	}
	s := page.Summary
	return emit(a, struct {
		exportJSON
		Since     []exportJSON   `json:"since"`
		SignedBy  string         `json:"signedBy"`
		Recatalog string         `json:"recatalog"`
		Source    report.Catalog `json:"source"`
		counts
		Carried  []string `json:"carried"`
		LeftOut  int      `json:"leftOut"`
		Checked  int      `json:"checked"`
		Bytes    int64    `json:"bytes"`
		Unlisted []string `json:"unlisted"`
	}{exportJSON(e.Export), orEmpty(since), e.Signer, e.Recatalog, page.Source, counts{s.Packages, s.Bundles, s.Images, s.Files, e.Publication.Count().Held},
		orEmpty(bundles), page.Export.LeftOut, checked, size, orEmpty(unlisted)}, func(out io.Writer) {
		fmt.Fprintf(out, "Verification passed for %s: its %s, %s in all, match the list that the key %s signed.\n", dir, count(checked, "file"), humanize.Bytes(uint64(size)), e.Signer)
		fmt.Fprintf(out, "It is export %s, of %s, made by recatalog %s.\n", e.Export, page.Source.Name, cmp.Or(e.Recatalog, "devel"))
		_ = page.WriteText(out) // into memory
		for _, before := range e.Since {
			fmt.Fprintf(out, "It follows export %s. Whether a mirror has that one was not checked.\n", before)
		}
		writeList(out, "Bundles", bundles)
		writeList(out, "Not part of the export, so neither checked nor imported", unlisted)
	})
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
