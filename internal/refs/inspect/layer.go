package inspect

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"path"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
)

// layer is what one layer holds. It is not changed once it is read, since images share it.
type layer struct {
	files    []*file
	written  []uint64 // the paths of all its files, hashed and sorted
	deleted  []uint64
	unpacked int64
	problem  string
}

// file is what one file holds, with all that is packed into it.
type file struct {
	path       string
	candidates []model.Candidate
	documents  []document // that cannot be read without other files
	linked     []string
	versions   []string
	patterns   []string

	isProgram, isJar bool
	starts           string // the command that a script or a link hands over to
}

func (f *file) isEmpty() bool {
	return len(f.candidates)+len(f.documents)+len(f.linked) == 0 && !f.isProgram && !f.isJar && f.starts == ""
}

func sizeOf(files []*file) (size int) {
	for _, f := range files {
		size += 200 + len(f.path) + len(f.starts) + 500*len(f.candidates)
		for _, d := range f.documents {
			size += 50 + len(d.path) + len(d.text)
		}
	}
	return size
}

func (l *layer) size() int { return sizeOf(l.files) + 8*(len(l.written)+len(l.deleted)) }

var pathSeed = maphash.MakeSeed()

func hashPath(name string) uint64 { return maphash.String(pathSeed, name) }

// hides says whether the layer replaces or deletes a file of a lower one.
func (l *layer) hides(f *file) bool {
	_, isHidden := slices.BinarySearch(l.written, hashPath(f.path))
	for name, isRoot := f.path, false; !isHidden && !isRoot; name = path.Dir(name) {
		_, isHidden = slices.BinarySearch(l.deleted, hashPath(name))
		isRoot = name == "."
	}
	return isHidden
}

// source tells a failure to get a layer from a flaw in it.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != io.EOF { // an error that wraps it is a dropped connection
		s.err = cmp.Or(s.err, err)
	}
	return n, err
}

func readLayer(ctx context.Context, compressed io.Reader, scratch string) (*layer, error) {
	limits := oci.Limits{Bytes: maxLayerBytes, Entries: maxLayerEntries}
	l, from, r := &layer{}, &source{Reader: compressed}, &reader{ctx: ctx, scratch: scratch, budget: limits}
	err := oci.Walk(ctx, from, &r.budget, func(header *tar.Header, content io.Reader) error {
		if deleted, ok := oci.Whiteout(header.Name); ok {
			l.deleted = append(l.deleted, hashPath(deleted))
			return nil
		}
		if header.Typeflag != tar.TypeDir {
			l.written = append(l.written, hashPath(header.Name))
		}
		return l.add(r, header, content)
	})
	if from.err == nil && ctx.Err() == nil && !fault.IsLocal(err) {
		_, _ = io.Copy(io.Discard, from) // only its end shows that these were the layer's bytes
	}
	switch {
	case from.err != nil || ctx.Err() != nil:
		return nil, cmp.Or(ctx.Err(), from.err)
	case fault.IsLocal(err):
		return nil, err
	case err != nil:
		l.problem = cmp.Or(l.problem, limits.Explain("a layer", err).Error())
	}
	slices.Sort(l.written)
	slices.Sort(l.deleted)
	l.unpacked = limits.Bytes - r.budget.Bytes
	return l, nil
}

// add returns the errors that end the layer. A flaw of the one file is the layer's problem.
func (l *layer) add(r *reader, header *tar.Header, content io.Reader) (err error) {
	r.file = &file{path: header.Name}
	switch {
	case isSkipped(header.Name):
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		if target := path.Base(header.Linkname); target != path.Base(header.Name) && !isLibrary(target) && len(target) < 256 {
			r.file.starts = target
		}
	case header.Typeflag == tar.TypeReg:
		err = r.read(header.Name, content, header.Size, 0)
	}
	if !r.file.isEmpty() {
		l.files = append(l.files, r.file)
		r.kept += sizeOf([]*file{r.file})
	}
	switch {
	case r.kept > maxKept:
		return fmt.Errorf("a layer holds more than the limit of %d MiB of templates and names", maxKept>>20)
	case fault.IsLocal(err) || errors.Is(err, oci.ErrTooLarge) || errors.Is(err, oci.ErrTooMany):
		return err
	case err != nil:
		l.problem = cmp.Or(l.problem, fmt.Sprintf("/%.200s: %.300v", header.Name, err))
	}
	return nil
}
