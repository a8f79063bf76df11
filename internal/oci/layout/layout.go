// Package layout stores images in a directory, as an OCI image layout.
//
// All repositories share its blobs. index.json names each manifest by its full
// reference, so skopeo reads an image as oci:DIR:host/path:tag.
//
// With a limit on the size of files, a larger blob is kept in parts below parts/, where other tools do not look.
package layout

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/splitdir"
)

// The names that a layout uses in its directory.
const (
	MarkerFile = "oci-layout"
	IndexFile  = "index.json"
	BlobsDir   = "blobs/sha256"
	PartsDir   = "parts"
)

const (
	maxIndex = 256 << 20 // bytes; an entry takes about 300

	nameAnnotation    = "org.opencontainers.image.ref.name"
	subjectAnnotation = "recatalog.io/subject" // spares Referrers a read of every manifest

	copyAgain = "copy the directory again from its origin"
)

// Layout is a store.Target. Its directory is untrusted: reads follow no link out of it.
type Layout struct {
	dir     splitdir.Dir
	intact  sync.Map     // the digests that this Layout has written, or read in full
	inBlobs atomic.Int64 // files in BlobsDir

	mu    sync.Mutex
	repos map[string]repository // by name
	other []oci.Descriptor      // entries of other tools, with no full reference
}

// repository maps tags, and the digests that have no tag, to their entries in index.json.
type repository map[string]oci.Descriptor

var _ store.Target = (*Layout)(nil)

// New starts a layout with an empty index, and with the blobs that the directory has. It writes nothing.
func New(dir splitdir.Dir) *Layout {
	l := &Layout{dir: dir, repos: map[string]repository{}}
	if dir.PartSize > 0 {
		entries, _ := os.ReadDir(dir.Join(BlobsDir)) // there may be none yet
		l.inBlobs.Store(int64(len(entries)))
	}
	return l
}

// Open reads a layout's index. A directory that has none, or does not exist, is an empty layout. Open writes nothing.
func Open(dir string) (*Layout, error) {
	l := New(splitdir.Dir{Path: dir})
	data, err := l.readFile(IndexFile, maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	var index oci.Content
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, oci.Invalid(copyAgain, "%s is malformed: %w", l.dir.Join(IndexFile), err)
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
	if err := l.dir.WriteFile(MarkerFile, []byte(`{"imageLayoutVersion":"1.0.0"}`)); err != nil {
		return err
	}
	return l.dir.WriteFile(IndexFile, oci.Index(types.OCIImageIndex, entries).Raw)
}

func (l *Layout) readFile(name string, limit int64) ([]byte, error) {
	data, err := l.dir.ReadFile(name, limit)
	if errors.Is(err, splitdir.ErrTooLarge) {
		return nil, oci.Invalid(copyAgain, "%w", err)
	}
	return data, err
}
