package pipeline

import (
	"context"
	"fmt"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// Exported is how an export ended.
type Exported struct {
	*export.Result
	Publication *model.Publication
}

// Export runs the stages up to rewrite with an export as their target, and with a placeholder as the mirror's name.
// The bundles are rewritten only for their verdicts. The config must have been through ForExport, and there must be no Signer.
func (p *Pipeline) Export(ctx context.Context, to *export.Writer, catalog export.Planned) (exported *Exported, err error) {
	w, err := to.Start(catalog)
	if err != nil {
		return nil, err
	}
	p.Store = publication.Store{Config: p.Config, Mirror: mirror.New(w.Target(), p.Config.Layout(), p.Config.Network.Concurrency)}
	p.receipt, p.gate = catalog.Since.Publication(), &gate{}
	var said export.Room
	checkRoom := func(pub *model.Publication, base catalogimage.Base, format string) error {
		room, err := w.CheckRoom(export.Selection{Publication: pub, Base: base, Blobs: p.Workspace.Blobs()})
		if err == nil && room.Size > said.Size {
			logging.From(ctx).Info(fmt.Sprintf(format, room), "bytes", room.Size, "missing", room.Missing, "free", room.Free)
			said = room
		}
		return err
	}
	p.onSelected = func(pub *model.Publication, base catalogimage.Base) error {
		format := "the export needs %s"
		if p.Config.Images.Inspect {
			format += "; images that are named only inside an operator's image may add to that"
		}
		err := checkRoom(pub, base, format)
		if err == nil {
			p.gate.open()
		}
		return err
	}
	p.afterDiscover = func() error {
		return checkRoom(p.plan.Publication, p.plan.Base, "with the images that operators name, the export needs %s")
	}
	err = p.overlapped(ctx, func() error {
		p.rewritten.Time = p.Started
		result, err := w.Add(ctx, export.Selection{Publication: p.rewritten, Base: p.plan.Base, Blobs: p.Workspace.Blobs()},
			export.Entries{Package: p.Workspace.PackagePath, Others: p.Workspace.OthersPath()}, p.Config)
		exported = &Exported{result, p.rewritten}
		return err
	})
	if err != nil {
		return nil, w.Explain(err)
	}
	return exported, nil
}
