package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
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
		n := needs{mirror: true, push: true, keys: true, privateKey: true, imports: true, starts: true, importHost: catalog.Host}
		if catalog == (ref.Image{}) {
			return a.importExport(ctx, n, args[0], keys)
		}
		w, err := a.wireOne(ctx, n, "import CATALOG")
		if err != nil {
			return err
		}
		return a.importing(func(ctx context.Context, w *wiring) (*pipeline.Published, error) {
			return importCatalog(ctx, w, catalog, f.signedFor, keys)
		})(ctx, w)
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
	a.flags.addMetricsFile(command)
	return command
}

func (a *app) checkImportFlags(f importFlags) (*signature.Keys, error) {
	switch {
	case len(f.signedBy) == 0:
		return nil, fault.Usagef("--signed-by is required; name the public key of the side that exports, and get it by another way than the disk")
	case a.flags.from != "" || len(a.flags.packages) > 0:
		return nil, fault.Usagef("--from and --package do not apply to import, which takes all that it is given; choose the packages on the other side")
	case f.dryRun && (len(a.flags.results) > 0 || a.flags.metricsFile != ""):
		a.isMeasured = true
		return nil, fault.Usagef("--dry-run publishes nothing, and so has no --result and no --metrics-file; leave one of them out")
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

func (a *app) importing(run func(context.Context, *wiring) (*pipeline.Published, error)) action {
	return a.measured(workspace.Discover, workspace.Unsharded(), func(ctx context.Context, w *wiring) error {
		published, err := run(ctx, w)
		if err != nil {
			return err
		}
		return a.emitPublished(ctx, w, published)
	})
}

func (a *app) importExport(ctx context.Context, n needs, dir string, keys *signature.Keys) error {
	e, err := export.Open(dir, keys.VerifyBlob)
	if err != nil {
		return err
	}
	var from map[string]*export.Catalog
	n.choose = func(c *config.Config) (chosen []int, err error) {
		if from, err = a.matchCatalogs(c, e); err != nil {
			return nil, err
		}
		for i, name := range c.Targets() {
			if from[name] != nil {
				chosen = append(chosen, i)
			}
		}
		return chosen, nil
	}
	return a.forEach(ctx, n, a.importing(func(ctx context.Context, w *wiring) (*pipeline.Published, error) {
		return w.ImportExport(ctx, e, from[w.name])
	}))
}

// matchCatalogs says which of an export's catalogs each of the config's takes. There is at least one.
func (a *app) matchCatalogs(c *config.Config, e *export.Export) (map[string]*export.Catalog, error) {
	offered, names := e.Catalogs, model.Convert(e.Catalogs, func(one *export.Catalog) string { return one.Name })
	entries := "catalogs: [{catalog: " + strings.Join(names, "}, {catalog: ") + "}]"
	switch isPicked := a.flags.catalog != ""; {
	case names[0] == "": // its side had one catalog, and this side names it
		chosen, err := a.chooseCatalogs(c)
		if err == nil && len(chosen) > 1 {
			err = needsOne("the export in "+e.Dir, c.Targets())
		}
		return map[string]*export.Catalog{c.Targets()[chosen[0]]: offered[0]}, err
	case isPicked:
		n, err := config.FindTarget(names, a.flags.catalog)
		if err != nil {
			return nil, err
		}
		offered = offered[n : n+1]
	}
	isNamed := c.Destination.Catalog != config.Defaults().Destination.Catalog
	switch {
	case len(c.Catalogs) > 0:
	case isNamed && a.flags.catalog != "":
		return map[string]*export.Catalog{c.Targets()[0]: offered[0]}, nil
	case isNamed || len(c.Packages) > 0 || c.Cluster.Name != "":
		return nil, fault.Usagef("the export is from a config with several catalogs, and this one has settings for one; move destination.catalog, packages and cluster.name into the entries of %s, "+
			"or set destination.catalog and pick one with --catalog", entries)
	default:
		a.progress.Log.Warn("each catalog keeps the name that it has on the other side; for the other commands to find them, add to the config: " + entries)
		c.Catalogs = model.Convert(names, func(name string) config.Catalog { return config.Catalog{Catalog: name} })
	}
	from := map[string]*export.Catalog{}
	for _, one := range offered {
		if slices.Contains(c.Targets(), one.Name) {
			from[one.Name] = one
		} else {
			a.progress.Log.Warn(fmt.Sprintf("the export's %s is not imported, since the config has no such entry under catalogs", one.Name))
		}
	}
	if len(from) == 0 {
		return nil, fault.Usagef("the config has none of the export's catalogs; name them as the other side does: %s", entries)
	}
	return from, nil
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
