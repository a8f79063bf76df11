package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/oci"
)

const (
	maxNames  = 32 << 20 // bytes of an image's paths and link targets, together
	maxTarget = 4096     // as on Linux; a longer link leads nowhere
)

var imageLimits = oci.Limits{Bytes: maxImageBytes, Entries: maxImageEntries}

// image reads layers. Which files matter is known only after the last, so it lists them
// all, keeps the content of as many as fit, and reads a layer again if that was not enough.
type image struct {
	tree
	layers []oci.Descriptor
	open   Opener

	kept, names int64 // bytes
}

// entry is a path that a layer adds.
type entry struct {
	name     string
	node     *node
	hardLink string
}

func listLayers(ctx context.Context, layers []oci.Descriptor, open Opener) (*image, error) {
	im := &image{tree: tree{root: newDirectory(), room: maxImageEntries}, layers: layers, open: open}
	budget := imageLimits
	for layer := range layers {
		if err := im.list(ctx, layer, &budget); err != nil {
			return nil, imageLimits.Explain("the bundle image", err)
		}
	}
	return im, nil
}

// list adds a layer's entries after its whiteouts, which apply only to the layers below.
func (im *image) list(ctx context.Context, layer int, budget *oci.Limits) error {
	var added []entry
	err := im.walkLayer(ctx, layer, budget, func(index int, header *tar.Header, content io.Reader) error {
		if deleted, ok := oci.Whiteout(header.Name); ok {
			im.remove(deleted)
			return nil
		}
		im.names += int64(len(header.Name) + len(header.Linkname))
		if im.names > maxNames {
			return oci.Invalid(oci.ReportUpstream, "the bundle image's paths are over the limit of %d MiB", maxNames>>20)
		}
		// The header's strings may be parts of a far larger PAX record.
		e := entry{name: strings.Clone(header.Name), node: &node{isLink: header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink}}
		switch header.Typeflag {
		case tar.TypeDir:
			e.node = newDirectory()
		case tar.TypeSymlink:
			if len(header.Linkname) <= maxTarget {
				e.node.target = strings.Clone(header.Linkname)
			}
		case tar.TypeLink:
			e.hardLink = path.Clean(strings.Clone(header.Linkname))
		case tar.TypeReg:
			e.node.file = &file{layer: layer, entry: index, size: header.Size}
		}
		added = append(added, e)
		if e.node.file == nil || im.kept+header.Size > MaxBytes {
			return nil
		}
		im.kept += header.Size
		return e.node.file.read(content)
	})
	if err != nil {
		return err
	}
	for _, e := range added {
		if e.hardLink != "" {
			if linked := im.at(strings.TrimPrefix(e.hardLink, "/")); linked != nil {
				e.node.file, e.node.target = linked.file, linked.target
			}
		}
		if err := im.put(e.name, e.node); err != nil {
			return err
		}
	}
	return nil
}

func (im *image) walkLayer(ctx context.Context, layer int, budget *oci.Limits, visit func(index int, header *tar.Header, content io.Reader) error) error {
	blob, err := im.open(im.layers[layer])
	if err != nil {
		return err
	}
	index := 0
	err = oci.Walk(ctx, blob, budget, func(header *tar.Header, content io.Reader) error {
		index++
		return visit(index, header, content)
	})
	return errors.Join(err, blob.Close())
}

func (f *file) read(content io.Reader) error {
	f.data = make([]byte, f.size)
	if _, err := io.ReadFull(content, f.data); err != nil {
		return oci.ArchiveError(err)
	}
	return nil
}

// load reads the files whose content was not kept.
func (im *image) load(ctx context.Context, files iter.Seq[*file]) error {
	wanted := make([]map[int]*file, len(im.layers))
	for f := range files {
		if f.data != nil {
			continue
		}
		if wanted[f.layer] == nil {
			wanted[f.layer] = map[int]*file{}
		}
		wanted[f.layer][f.entry] = f
	}
	for layer, entries := range wanted {
		if entries == nil {
			continue
		}
		budget := imageLimits
		err := im.walkLayer(ctx, layer, &budget, func(index int, _ *tar.Header, content io.Reader) error {
			if f := entries[index]; f != nil {
				return f.read(content)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
