package export

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// Selection is what to export.
type Selection struct {
	*model.Publication
	Base  catalogimage.Base
	Blobs *blobdir.Dir // has the manifests, the bundles, the files and the base's layers
}

// inventory is the blobs that a selection needs.
type inventory struct {
	Selection
	leftOut map[string]bool

	carried map[string]oci.Descriptor
	layers  map[string]bool // all that a later export may leave out
}

func (w *CatalogWriter) inventory(s Selection) (*inventory, error) {
	inv := &inventory{s, w.leftOut, map[string]oci.Descriptor{}, map[string]bool{}}
	for _, p := range s.Base.Platforms {
		for _, layer := range p.Layers {
			inv.addLayer(layer.Descriptor)
		}
	}
	for r := range s.References() {
		if err := inv.addImage(r.Digest, inv.addLayer); err != nil {
			return nil, err
		}
	}
	for _, a := range s.Attachments {
		if err := inv.addImage(a.Digest, inv.addLayer); err != nil {
			return nil, err
		}
	}
	for _, b := range s.Bundles() {
		for _, d := range b.Downloads {
			inv.addLayer(artifact.Blob(d.File))
		}
		if b.SourceDigest == "" {
			continue
		}
		if err := inv.addImage(b.SourceDigest, inv.add); err != nil {
			return nil, err
		}
	}
	return inv, nil
}

func (inv *inventory) add(blob oci.Descriptor) { inv.carried[blob.Digest] = blob }

func (inv *inventory) addLayer(blob oci.Descriptor) {
	inv.layers[blob.Digest] = true
	if !inv.leftOut[blob.Digest] {
		inv.add(blob)
	}
}

func (inv *inventory) addImage(digest string, addLayer func(oci.Descriptor)) error {
	return eachManifest(inv.Blobs, digest, func(manifest *oci.Manifest) {
		inv.add(manifest.Descriptor())
		for _, blob := range manifest.Blobs() {
			if blob.Digest == manifest.Config.Digest && !inv.leftOut[blob.Digest] {
				inv.add(blob)
			} else {
				addLayer(blob)
			}
		}
	})
}

// eachManifest visits an image's manifest, and all below it. discover has bounded their depth and number.
func eachManifest(blobs *blobdir.Dir, digest string, visit func(*oci.Manifest)) error {
	seen := map[string]bool{}
	for queue := []string{digest}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		manifest, err := blobs.Manifest(queue[0])
		if err != nil {
			return err
		}
		seen[queue[0]] = true
		visit(manifest)
		for _, child := range manifest.Manifests {
			queue = append(queue, child.Digest)
		}
	}
	return nil
}

// Room is what an export needs of its disk, in bytes.
type Room struct{ Size, Missing, Free int64 }

func (r Room) String() string {
	text := humanize.Bytes(uint64(r.Size))
	if r.Missing < r.Size {
		text += ", of which " + humanize.Bytes(uint64(r.Missing)) + " is still to be written"
	}
	return fmt.Sprintf("%s, and the disk has %s free", text, humanize.Bytes(uint64(r.Free)))
}

// perBundle is about what a community bundle adds to the entries, the lists and the report.
const perBundle = 28_000

// CheckRoom fails if a selection cannot fit. It counts whole blocks.
func (w *CatalogWriter) CheckRoom(s Selection) (Room, error) {
	inv, err := w.inventory(s)
	if err != nil {
		return Room{}, err
	}
	room, block := Room{Free: w.space.Free}, max(1, w.space.Block)
	for _, blob := range inv.carried {
		size := (blob.Size + block - 1) / block * block
		room.Size += size
		if w.present[blob.Digest] != blob.Size {
			room.Missing += size
		}
	}
	for _, b := range s.Bundles() {
		if b.SourceDigest != "" {
			room.Size, room.Missing = room.Size+perBundle, room.Missing+perBundle
		}
	}
	if room.Missing > room.Free {
		return room, fault.Advise(fmt.Errorf("there is not enough space in %s: the export needs %s", w.Dir, room),
			"make room or use a larger disk, or take less with images.platforms, packages or --since")
	}
	return room, nil
}
