package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
)

// ImportExport is Run with a catalog of an export as its source. The config must have been through ForImport.
func (p *Pipeline) ImportExport(ctx context.Context, e *export.Export, c *export.Catalog) (*Published, error) {
	meter := p.Progress.Meter("check", "files")
	return p.runImport(ctx, e.Source(), &resolve.Import{Publication: c.Publication, Export: c.Export, Name: "the export in " + e.Dir,
		Since: c.Since, Entries: c.Entries, Carries: e.Carries, Check: func(ctx context.Context) error { return e.Check(ctx, meter) }})
}

// ImportCatalog is ImportExport for another mirror's publication, whose lock has been verified.
func (p *Pipeline) ImportCatalog(ctx context.Context, name ref.Image, from store.Source, locked *publication.Locked) (*Published, error) {
	if err := checkImportable(locked.Publication); err != nil {
		return nil, fault.List{fault.New(name.String(), nil, err)}
	}
	repository, isBelow := strings.CutSuffix("/"+name.Path, "/"+locked.Catalog.Path)
	if !isBelow {
		return nil, fault.Advise(fmt.Errorf("%s was published as %s, so its images cannot be found", name, locked.Catalog.Path), "name the catalog by the path that it has in its mirror")
	}
	return p.runImport(ctx, from, &resolve.Import{Publication: locked.Publication, Name: name.String(),
		Export: model.Export{ID: locked.LockDigest, Number: locked.Number, Time: locked.Time}, Repository: ref.Prefix{Host: name.Host, Path: strings.TrimPrefix(repository, "/")}})
}

func checkImportable(pub *model.Publication) error {
	if caches := pub.Caches().Hosts(); len(caches) > 0 {
		return fault.Advise(fmt.Errorf("its mirror has no copy of what its bundles name at %s", strings.Join(caches, ", ")),
			"set images.copy and files.copy to true there, or use recatalog run through that cache")
	}
	if !slices.ContainsFunc(pub.Packages, func(pkg model.Package) bool { return pkg.Originals != "" }) {
		return fault.Advise(errors.New("an earlier recatalog published it, which kept no original bundles"), "run recatalog run --refresh there with this release")
	}
	return nil
}

// runImport writes nothing until discover has found all that it needs.
func (p *Pipeline) runImport(ctx context.Context, source store.Source, from *resolve.Import) (*Published, error) {
	p.Upstream, p.imported, p.gate = source, from, &gate{}
	p.afterDiscover = func() error {
		p.gate.open()
		return nil
	}
	return p.Run(ctx)
}
