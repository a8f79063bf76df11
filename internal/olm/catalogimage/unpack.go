package catalogimage

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/oci"
)

// unpacker applies one layer to the configs' directory. It makes only directories
// and regular files, and os.Root keeps them inside.
type unpacker struct {
	root *os.Root
	dir  string // the configs' directory in the image

	own   map[string]bool // what this layer has added, which its whiteouts spare
	links [][2]string     // name and target
}

func (u *unpacker) inside(name string) (string, bool) {
	if u.dir == "." {
		return name, true
	}
	rest, ok := strings.CutPrefix(name, u.dir+"/")
	return rest, ok
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if deleted, ok := oci.Whiteout(header.Name); ok {
		if oci.Within(u.dir, deleted) {
			return u.remove(".")
		}
		if name, ok := u.inside(deleted); ok {
			return u.remove(name)
		}
		return nil
	}
	isLink := header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink
	name, ok := u.inside(header.Name)
	if isLink && (ok || header.Name == u.dir) {
		target, err := oci.LinkTarget(header)
		target, isInside := u.inside(target)
		if err != nil || !isInside || header.Name == u.dir {
			return oci.Invalid(oci.ReportUpstream, "the link %.200q escapes the configs, to %.200q", header.Name, header.Linkname)
		}
		u.links = append(u.links, [2]string{name, target})
	}
	if !ok || header.Typeflag != tar.TypeReg {
		return nil
	}
	if header.Size > MaxFileBytes {
		return oci.Invalid(oci.ReportUpstream, "%.200q is over the limit of %d MiB for one file", header.Name, MaxFileBytes>>20)
	}
	if err := u.clear(name); err != nil {
		return err
	}
	file, err := u.root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = oci.ArchiveError(err)
	}
	return errors.Join(err, file.Close())
}

// clear makes room for a file of this layer.
func (u *unpacker) clear(name string) error {
	if u.own == nil {
		u.own = map[string]bool{}
	}
	u.own[name] = true
	return errors.Join(u.root.MkdirAll(path.Dir(name), 0o755), u.root.RemoveAll(name))
}

func (u *unpacker) remove(name string) error {
	return fs.WalkDir(u.root.FS(), name, func(file string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() || u.own[file] {
			return err
		}
		return u.root.Remove(file)
	})
}

// finish makes the links, whose files may have come after them.
func (u *unpacker) finish() error {
	for _, link := range u.links {
		if info, err := u.root.Stat(link[1]); err != nil || info.IsDir() || link[0] == link[1] {
			return oci.Invalid(oci.ReportUpstream, "the link %.200q points to no file in the configs", link[0])
		}
		if err := errors.Join(u.clear(link[0]), u.root.Link(link[1], link[0])); err != nil {
			return err
		}
	}
	return nil
}
