package catalog

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync/atomic"
	"syscall"

	"github.com/operator-framework/operator-registry/alpha/property"
)

// errBadRef marks an object reference that the catalog is to blame for.
var errBadRef = errors.New("it is not a regular file of the catalog")

// objectFiles reads the files that early catalogs name in an olm.bundle.object, as {ref: FILE}.
// Today's opm reads only {data: ...}, and the rebuilt catalog has no such files.
type objectFiles struct {
	fsys  fs.FS
	dir   string        // of the catalog file, which a ref is relative to
	total *atomic.Int64 // bytes read for the whole catalog
}

// inline returns a bundle's blob and record with each ref replaced by its file.
// An object whose file is gone is left out, since OLM installs from the bundle's image.
func (o *objectFiles) inline(full []byte) ([]byte, record, error) {
	entry, err := decode(full)
	if err != nil {
		return nil, record{}, err
	}
	var properties []object
	var repairs []string
	var lost error
	room := maxBlobSize - len(full)
	for _, p := range entry.children("properties") {
		ref := p.child("value").text("ref")
		if p.text("type") == property.TypeBundleObject && ref != "" {
			data, err := o.read(ref, base64.StdEncoding.DecodedLen(room))
			if errors.Is(err, errBadRef) {
				lost = fmt.Errorf("its object %q: %w", ref, err)
				repairs = append(repairs, fmt.Sprintf("its object %q is left out, because %v", ref, err))
				continue
			}
			if err != nil {
				return nil, record{}, err
			}
			room -= base64.StdEncoding.EncodedLen(len(data))
			p.set("value", object{"data": base64.StdEncoding.EncodeToString(data)})
		}
		properties = append(properties, p)
	}
	entry.setChildren("properties", properties)
	var inlined bytes.Buffer
	if err := encode(&inlined, entry); err != nil {
		return nil, record{}, err
	}
	r, err := newRecord(inlined.Bytes())
	if err != nil {
		return nil, record{}, err
	}
	r.bundle.repairs = repairs
	if r.bundle.Image == "" && lost != nil {
		r.bundle.flaw = lost
	}
	return inlined.Bytes(), r, nil
}

func (o *objectFiles) read(ref string, room int) ([]byte, error) {
	name := path.Join(o.dir, ref)
	if path.IsAbs(ref) || !fs.ValidPath(name) {
		return nil, errBadRef
	}
	// A link in a folder source could publish any file of this machine.
	var size int64
	for at := name; at != "."; at = path.Dir(at) {
		info, err := fs.Lstat(o.fsys, at)
		switch {
		case isBadName(err):
			return nil, errBadRef
		case err != nil:
			return nil, err
		case at == name && info.Mode().IsRegular():
			size = info.Size()
		case at == name || !info.IsDir():
			return nil, errBadRef
		}
	}
	if name == "." {
		return nil, errBadRef
	}
	if size > int64(room) {
		return nil, errTooBig
	}
	total := o.total.Add(size)
	if total > maxObjectBytes {
		return nil, fmt.Errorf("the objects that bundles name by ref are %w of %d GiB", ErrLimit, maxObjectBytes>>30)
	}
	return fs.ReadFile(o.fsys, name)
}

func isBadName(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}
