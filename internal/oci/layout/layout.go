// Package layout stores images in a directory, as an OCI image layout.
//
// All repositories share its blobs. index.json names each manifest by its full
// reference, so skopeo reads an image as oci:DIR:host/path:tag.
package layout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

const (
	indexFile = "index.json"
	blobsDir  = "blobs/sha256"
	maxIndex  = 256 << 20 // bytes; an entry takes about 300

	nameAnnotation    = "org.opencontainers.image.ref.name"
	subjectAnnotation = "recatalog.io/subject" // spares Referrers a read of every manifest

	copyAgain = "copy the directory again from its origin"
)

// Layout is a store.Target. Its directory is untrusted: reads follow no link out of it.
type Layout struct {
	dir   string
	blobs *blobdir.Dir

	mu    sync.Mutex
	repos map[string]repository // by name
	other []oci.Descriptor      // entries of other tools, with no full reference
}

// repository maps tags, and the digests that have no tag, to their entries in index.json.
type repository map[string]oci.Descriptor

var _ store.Target = (*Layout)(nil)

// Open reads a layout's index. A directory that has none, or does not exist, is an empty layout. Open writes nothing.
func Open(dir string) (*Layout, error) {
	l := &Layout{dir: dir, blobs: blobdir.New(filepath.Join(dir, blobsDir)), repos: map[string]repository{}}
	data, err := l.readFile(indexFile, maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	var index oci.Content
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, oci.Invalid(copyAgain, "%s is malformed: %w", filepath.Join(dir, indexFile), err)
	}
	for _, entry := range index.Manifests {
		name := entry.Annotations[nameAnnotation]
		if image, err := ref.Parse(name); err == nil && image.String() == name {
			l.repo(image)[image.Identifier()] = entry
		} else {
			l.other = append(l.other, entry)
		}
	}
	return l, nil
}

func (l *Layout) repo(image ref.Image) repository {
	if l.repos[image.Name()] == nil {
		l.repos[image.Name()] = repository{}
	}
	return l.repos[image.Name()]
}

// Flush writes index.json. Blobs and manifests are on disk once they are put, and tags
// only from now on: rewriting the index for each tag would take quadratic time.
func (l *Layout) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := append([]oci.Descriptor{}, l.other...)
	for _, repo := range l.repos {
		entries = slices.AppendSeq(entries, maps.Values(repo))
	}
	slices.SortStableFunc(entries, func(a, b oci.Descriptor) int {
		return cmp.Compare(a.Annotations[nameAnnotation], b.Annotations[nameAnnotation])
	})
	err := atomicfile.Write(filepath.Join(l.dir, "oci-layout"), func(w io.Writer) error {
		_, err := io.WriteString(w, `{"imageLayoutVersion":"1.0.0"}`)
		return err
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(l.dir, indexFile), func(w io.Writer) error {
		_, err := w.Write(oci.Index(types.OCIImageIndex, entries).Raw)
		return err
	})
}

// open refuses what is not a regular file, since opening a FIFO would block.
func (l *Layout) open(name string) (*os.File, error) {
	root, err := os.OpenRoot(l.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.dir, err)
	}
	if !info.Mode().IsRegular() {
		return nil, oci.Invalid(copyAgain, "%s is not a regular file", filepath.Join(l.dir, name))
	}
	return root.Open(name)
}

func (l *Layout) readFile(name string, limit int64) ([]byte, error) {
	file, err := l.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, oci.Invalid(copyAgain, "%s is over the limit of %d MiB", filepath.Join(l.dir, name), limit>>20)
	}
	return data, err
}
