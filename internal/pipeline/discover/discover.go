// Package discover makes the plan, in two steps. Package resolve decides what to take,
// and this package places it: paths, tags and what to copy. It writes nothing to the mirror,
// except to offer a manifest again that was refused.
package discover

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
)

// Stage is the discover stage.
type Stage struct {
	Config    *config.Config
	Workspace workspace.Workspace
	Upstream  store.Source
	Store     publication.Store
	Meter     *progress.Meter

	Started    time.Time
	SigningKey string // the private key's fingerprint, if this process has that key
	Refresh    bool   // resolve and rebuild everything again
	ResetLock  bool   // start as if nothing were published
	Resume     bool   // end a rollback
	Preview    bool   // spare pull limits, for a plan that will not be run

	Receipt *model.Publication // set for an export; see resolve.Options
	Import  *resolve.Import

	// OnSelected, if set, gets the packages and the extra images before any layer is read. Embedded images are still to come.
	OnSelected func(*model.Publication, catalogimage.Base) error
	// OnResolved, if set, gets each image to copy as soon as its bundle is complete. It may get one several times.
	OnResolved func(workspace.ImageCopy)
	// Copy, if set, returns the mirror once an image is in it, from where it is then inspected. Without it, the workspace keeps the layers for copy.
	Copy func(context.Context, workspace.ImageCopy) (store.Source, error)
}

// Run writes the plan.
func (s *Stage) Run(ctx context.Context) (*workspace.Plan, error) {
	if err := s.Workspace.Reset(); err != nil {
		return nil, err
	}
	status, err := s.compare(ctx, !s.Preview)
	if err != nil {
		return nil, err
	}
	blobs := s.Workspace.Blobs()
	p, plan, err := s.start(ctx, status)
	if err != nil {
		return nil, err
	}
	if status.last != nil && !s.Refresh && p.hasSameName() { // signatures claim the cluster's name for an image, so a new name needs new ones
		p.markReused(plan, status.last.Signers)
	}
	if status.Changed && s.Import != nil && s.Import.Check != nil {
		if err := s.Import.Check(ctx); err != nil {
			return nil, err
		}
	}
	if status.Changed {
		if err := p.resolveAndPlace(ctx, plan, blobs, status); err != nil {
			return nil, err
		}
	} else if s.Config.IsOneOfSeveral { // for those that follow
		p.mirror.AddMountHints(p.previous)
	}
	if err := blobs.Prune(); err != nil {
		return nil, err
	}
	if err := s.Workspace.WriteConfig(s.Config); err != nil {
		return nil, err
	}
	return plan, s.Workspace.WritePlan(plan)
}

func (p *placer) resolveAndPlace(ctx context.Context, plan *workspace.Plan, blobs *blobdir.Dir, status *Status) error {
	scratch, remove, err := p.Workspace.Scratch(workspace.Discover)
	if err != nil {
		return err
	}
	defer remove()
	if status.unlocked {
		if err := p.recoverHistory(ctx, status.Published, filepath.Join(scratch, "unlocked")); err != nil {
			return err
		}
	}
	p.mirror.AddMountHints(p.previous)
	resolved, err := resolve.Run(ctx, resolve.Options{
		Config: p.Config, Trust: p.trust, Upstream: p.Upstream, Blobs: blobs, Scratch: scratch, Meter: p.Meter, Refresh: p.Refresh, Preview: p.Preview,
		Previous: p.previous, Stored: p, Failed: p.failed, Inspected: p.inspected, RoomForLayers: p.roomForLayers(),
		CheckConfig: p.checkConfig, OnResolved: p.announce, OnSelected: p.announceSelection, Receipt: p.Receipt, Import: p.Import,
	}, status.Source)
	if err != nil {
		return err
	}
	if err := p.place(ctx, plan, resolved); err != nil {
		return err
	}
	if p.failed != nil { // the last plan stays for as long as it can, so that a retry of the stage finds it
		if err := p.Workspace.Reset(); err != nil {
			return err
		}
	}
	return p.writeCatalog(resolved.Catalog, plan.Publication)
}

func (p *placer) roomForLayers() int64 {
	if p.Copy != nil {
		return 0
	}
	return p.Workspace.RoomForLayers()
}

func (p *placer) announceSelection(selected *resolve.Result) error {
	if p.OnSelected == nil {
		return nil
	}
	return p.OnSelected(&model.Publication{Packages: selected.Packages, Extra: selected.Extra}, selected.Source.Base)
}

func (p *placer) announce(images []*resolve.Image) {
	for _, image := range images {
		if image.NeedsCopy() && p.OnResolved != nil {
			p.OnResolved(p.placeImage(image))
		}
	}
}

// writeCatalog stores the selected part of the catalog for rewrite.
func (s *Stage) writeCatalog(source *catalog.Catalog, pub *model.Publication) error {
	var group errgroup.Group
	group.SetLimit(2 * bundle.MaxParallel()) // half of them are waiting for the disk
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) == 0 {
			continue
		}
		group.Go(func() error {
			if err := atomicfile.Write(s.Workspace.PackagePath(pkg.Name), func(w io.Writer) error { return source.Write(w, &pkg) }); err != nil {
				return fmt.Errorf("package %s: %w", pkg.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return atomicfile.Write(s.Workspace.OthersPath(), source.WriteOthers)
}
