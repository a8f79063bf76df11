package resolve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/inspect"
)

// inspector gets an operator's image to package inspect: once for each digest, and with no download that copy would repeat.
type inspector struct {
	*resolver
	search  *inspect.Inspector
	reading parallel.Once[string, *model.Inspection]
	done    sync.Map // from a digest to its *model.Inspection
	kept    atomic.Int64
}

func newInspector(r *resolver) *inspector {
	i := &inspector{resolver: r, search: inspect.New(r.Scratch)}
	i.reading.KeepErrors = true
	inspections := slices.Concat(r.previous.Inspections, r.Inspected)
	if r.Import != nil {
		inspections = append(inspections, r.Import.Inspections...)
	}
	for _, known := range inspections {
		if known.Rules >= inspect.Rules || r.Import != nil { // an import inspects nothing itself
			i.done.Store(known.Digest, &known)
		}
	}
	return i
}

func (r *resolver) inspects() bool { return r.Config.Images.Inspect && !r.Preview }

func (i *inspector) known(digest string) *model.Inspection {
	value, _ := i.done.Load(digest)
	inspection, _ := value.(*model.Inspection)
	return inspection
}

// of lists the inspections that there are of some images.
func (i *inspector) of(images []*Image) []model.Inspection {
	found := map[string]model.Inspection{}
	for _, image := range images {
		if inspection := i.known(image.Digest); inspection != nil {
			found[image.Digest] = *inspection
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b model.Inspection) int { return cmp.Compare(a.Digest, b.Digest) })
}

// inspect fails only for a reason that may pass. A flaw of the image is the Inspection's Problem.
func (i *inspector) inspect(ctx context.Context, image *Image) (*model.Inspection, error) {
	if known := i.known(image.Digest); known != nil {
		return known, nil
	}
	return i.reading.Do(ctx, image.Digest, func() (*model.Inspection, error) {
		inspection, err := i.read(ctx, image)
		if errors.Is(err, oci.ErrInvalid) {
			inspection, err = model.Inspection{Rules: inspect.Rules, Problem: err.Error()}, nil
		}
		if err != nil {
			return nil, i.abortIfLocal(err)
		}
		inspection.Digest = image.Digest
		logging.From(ctx).Debug("image inspected", "image", image.Upstream.String(), "programs", inspection.Programs,
			"candidates", len(inspection.Candidates), "problem", inspection.Problem)
		i.done.Store(image.Digest, &inspection)
		return &inspection, nil
	})
}

func (i *inspector) read(ctx context.Context, image *Image) (model.Inspection, error) {
	manifest, err := i.platformOf(ctx, image)
	if err != nil {
		return model.Inspection{}, err
	}
	if manifest.Config.Size > oci.MaxConfig {
		return model.Inspection{}, oci.Invalid(oci.ReportUpstream, "its config is over the limit of %d MiB", oci.MaxConfig>>20)
	}
	var data []byte
	err = i.readBlob(ctx, image, *manifest.Config, !image.IsCached(), func(r io.Reader) (err error) {
		data, err = io.ReadAll(r)
		return err
	})
	if err != nil {
		return model.Inspection{}, err
	}
	config, err := oci.ParseConfig(data)
	if err != nil {
		return model.Inspection{}, err
	}
	read := func(layer oci.Descriptor, use func(io.Reader) error) error {
		return i.readBlob(ctx, image, layer, !image.IsCached(), use)
	}
	return i.search.Inspect(ctx, inspect.Image{Config: config.Config, Layers: manifest.Layers, Read: read})
}

// platformOf takes one platform for all, since they are built from the same source.
func (i *inspector) platformOf(ctx context.Context, image *Image) (*oci.Manifest, error) {
	rank := func(d oci.Descriptor) int {
		if d.Platform == nil || d.Platform.OS != "linux" {
			return -2
		}
		return slices.Index([]string{"arm64", "amd64"}, d.Platform.Architecture)
	}
	name := image.Upstream.At(image.Digest)
	for range oci.MaxNesting + 1 {
		manifest := i.findManifest(ctx, name)
		if manifest == nil {
			var err error
			if manifest, err = i.hub.pull(ctx, name); err != nil {
				return nil, err
			}
		}
		if !manifest.IsIndex() {
			return manifest, nil
		}
		if len(manifest.Runnable()) == 0 {
			break
		}
		name.Digest = slices.MaxFunc(manifest.Runnable(), func(a, b oci.Descriptor) int { return rank(a) - rank(b) }).Digest
	}
	return nil, oci.Invalid(oci.ReportUpstream, "it is an index with no image in it")
}

// readBlob tries the workspace, then what is stored, and upstream last. With keep, a download stays for copy if there is room.
func (i *inspector) readBlob(ctx context.Context, image *Image, blob oci.Descriptor, keep bool, use func(io.Reader) error) error {
	if i.Blobs.Has(blob) {
		return i.readKept(blob, use)
	}
	if i.Stored != nil {
		source, repo, err := i.Stored.FindBlob(ctx, image, blob.Digest)
		if err != nil {
			return err
		}
		if source != nil {
			err := store.ReadBlob(ctx, source, repo, blob, use)
			if err == nil || fault.IsLocal(err) || ctx.Err() != nil {
				return err
			}
			logging.From(ctx).Debug("the mirror cannot give a blob back, so upstream is asked", "blob", repo.At(blob.Digest).String(), "reason", err)
		}
	}
	if !keep || blob.Size > i.RoomForLayers || i.kept.Add(blob.Size) > i.RoomForLayers {
		return store.ReadBlob(ctx, i.Upstream, image.Upstream, blob, use)
	}
	if err := i.Blobs.Fetch(ctx, i.Upstream, image.Upstream, blob); err != nil {
		return err
	}
	return i.readKept(blob, use)
}

func (i *inspector) readKept(blob oci.Descriptor, use func(io.Reader) error) error {
	content, err := i.Blobs.Open(blob.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}
