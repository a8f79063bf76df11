package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

func (a *app) imagesCommand() *cobra.Command {
	var pending bool
	var name, path string
	command := a.stageCommand("images", "List a publication's images, or those that publish would add", []string{"count"}, func(ctx context.Context) error {
		switch {
		case pending && name+a.flags.tag != "":
			return fault.Usagef("--pending lists what is not published yet, and so takes neither --publication nor --tag")
		case !pending && a.flags.plannedConfig:
			return fault.Usagef("--planned-config is for --pending")
		}
		images, err := a.listImages(ctx, pending, name)
		if err != nil {
			return err
		}
		write := func(out io.Writer) error {
			for _, image := range images {
				if _, err := fmt.Fprintln(out, image); err != nil {
					return err
				}
			}
			return nil
		}
		if path != "" {
			if err := atomicfile.Write(filepath.Clean(path), write); err != nil {
				return err
			}
		}
		return emit(a, struct {
			Count  int         `json:"count"`
			Images []ref.Image `json:"images"`
		}{len(images), orEmpty(images)}, func(out io.Writer) { _ = write(out) }) // into memory
	})
	command.Long = command.Short + ".\n\nEach is named below destination.repository, with its digest. The bundles and the catalog are among them."
	command.Example = "  recatalog images --tag prod\n  recatalog images --pending | xargs -rn1 trivy image --exit-code 1"
	command.Flags().BoolVar(&pending, "pending", false, "after sign: list the images that the published catalog does not have yet")
	command.Flags().StringVar(&name, "publication", "", "the publication's `number`, instead of the current one")
	command.Flags().StringVar(&path, "out", "", "write the list to this `file` too")
	a.flags.addPlannedConfig(command)
	a.flags.addKeepGoing(command)
	return command
}

// listImages makes one list for all catalogs. Under --keep-going it leaves out those that publish will refuse too.
func (a *app) listImages(ctx context.Context, pending bool, name string) (images []ref.Image, err error) {
	all, err := a.wireAll(ctx, needs{mirror: true, keys: !pending})
	if err == nil {
		err = checkNamed(all, name)
	}
	if err != nil {
		return nil, err
	}
	seen, failed := map[ref.Image]bool{}, 0
	for _, w := range all {
		more, err := imagesOf(ctx, w, pending, name)
		if err != nil {
			if failed++; !a.flags.keepGoing || !pending || !workspace.IsUnfinished(err) || failed == len(all) {
				return nil, inCatalog(w, err)
			}
			logging.From(ctx).Warn(w.name + " is left out: " + err.Error())
		}
		for _, image := range more {
			if !seen[image] {
				images, seen[image] = append(images, image), true
			}
		}
	}
	return images, nil
}

func imagesOf(ctx context.Context, w *wiring, pending bool, name string) ([]ref.Image, error) {
	mirror := w.Config.Layout().Repository
	if pending {
		next, current, err := w.Pending(ctx)
		if err != nil {
			return nil, err
		}
		return newImages(current, next, mirror), nil
	}
	find := w.Store.Current
	if name != "" {
		h, err := history.Read(ctx, w.Store)
		if err != nil {
			return nil, err
		}
		find = func(ctx context.Context) (*publication.Locked, error) { return h.Find(ctx, name) }
	}
	locked, err := find(ctx)
	if err != nil {
		return nil, err
	}
	return locked.Pulled(mirror), nil
}

// newImages goes by digest: a second tag gives a scanner nothing new.
func newImages(current, next *model.Publication, mirror ref.Prefix) []ref.Image {
	known := map[ref.Image]bool{}
	for _, image := range current.Pulled(mirror) {
		known[image.At(image.Digest)] = true
	}
	return slices.DeleteFunc(next.Pulled(mirror), func(image ref.Image) bool { return known[image.At(image.Digest)] })
}
