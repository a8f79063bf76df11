package export

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/splitdir"
)

// Export is one whose list a trusted key has signed. Check reads the rest. Nothing here writes to its directory.
type Export struct {
	Dir       string
	Signer    string     // the key's fingerprint
	Recatalog string     // the version that made it
	Catalogs  []*Catalog // at least one

	dir     splitdir.Dir
	files   []file
	carried map[string]bool

	checked  sync.Once
	checkErr error
}

// Catalog is one of an export's.
type Catalog struct {
	model.Export
	Name  string         // empty if the config had no other
	Since []model.Export // the mirror must have imported one of these

	Publication *model.Publication
	Entries     map[string]string // by package, the digest of its entries
}

// Verify returns the fingerprint of the trusted key that signed data, or an error.
type Verify func(data, signature []byte) (signer string, err error)

// Open parses nothing that it has not verified.
func Open(dir string, verify Verify) (*Export, error) {
	e := &Export{Dir: dir, dir: splitdir.Dir{Path: dir}, carried: map[string]bool{}}
	l, err := e.readList(verify)
	if err != nil {
		return nil, err
	}
	e.Recatalog, e.files, e.dir.PartSize = l.Recatalog, l.Files, l.PartSize
	for _, one := range l.Files {
		if !fs.ValidPath(one.Name) || one.Size < 0 || l.PartSize != 0 && (l.PartSize < MinSplit-1 || one.Size/l.PartSize > maxParts) {
			return nil, fault.Advise(fmt.Errorf("%s lists %.200q, which is outside the directory or has an impossible size", e.dir.Join(listFile), one.Name), "export again")
		}
		e.carried[one.Digest] = true
	}
	for _, listed := range l.Catalogs {
		catalog := &Catalog{Export: listed.decode(), Name: listed.Name, Since: model.Convert(listed.Since, identity.decode)}
		if err := e.readContents(catalog); err != nil {
			return nil, err
		}
		e.Catalogs = append(e.Catalogs, catalog)
	}
	return e, nil
}

// maxParts bounds the files that one blob may be split into.
const maxParts = 1 << 24

func (e *Export) readList(verify Verify) (*list, error) {
	if _, err := e.dir.Parts(unfinishedFile); err == nil {
		return nil, fault.Advise(fmt.Errorf("the export in %s is not finished", e.Dir), "run the same recatalog export command again, which resumes it")
	}
	data, err := e.dir.ReadFile(listFile, maxList)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Advise(fmt.Errorf("%s is missing", e.dir.Join(listFile)), "name the directory that recatalog export wrote, or "+copyAgain)
	} else if err != nil {
		return nil, fault.Advise(err, copyAgain)
	}
	signature, err := e.dir.ReadFile(signatureFile, maxSignature)
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("the export's signature cannot be read: %w", err), copyAgain)
	}
	e.Signer, err = verify(data, signature)
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("%s is not signed by the key of --signed-by: another key made it, or it or %s is damaged", e.dir.Join(listFile), signatureFile),
			"check that you have the public key of the machine that exports, or "+copyAgain)
	}
	return parseList(data, e.dir.Join(listFile))
}

func (e *Export) readContents(catalog *Catalog) error {
	name := config.FileOf(catalog.Name, contentsFile)
	n := slices.IndexFunc(e.files, func(one file) bool { return one.Name == name && one.Digest == catalog.ID && one.Size <= lock.MaxSize })
	if n < 0 {
		return fault.Advise(fmt.Errorf("%s does not list %s, or that is over the limit of %d MiB", e.dir.Join(listFile), name, lock.MaxSize>>20), "export again")
	}
	var packed bytes.Buffer
	if err := e.checkFile(context.Background(), e.files[n], &packed); err != nil {
		return err
	}
	var c contents
	zip, err := gzip.NewReader(&packed)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zip, maxContents)).Decode(&c)
	}
	if c.Publication != nil && (err == nil || c.Publication.Version > lock.Version) {
		catalog.Publication, err = c.Publication.Decode()
	} else if err == nil {
		err = errors.New("it describes no catalog")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.dir.Join(name), err)
	}
	catalog.Entries = c.Entries
	return nil
}

// Carries says whether the list has a blob.
func (e *Export) Carries(digest string) bool { return e.carried[digest] }

// Source reads the listed blobs by their digests, under any name.
func (e *Export) Source() store.Source { return source{layout.New(e.dir), e} }

type source struct {
	store.Source
	export *Export
}

func (s source) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	if !s.export.carried[image.Digest] {
		return nil, store.Classify(fmt.Errorf("the export does not have %s", image), store.ErrNotFound)
	}
	manifest, err := s.Source.Manifest(ctx, image)
	return manifest, s.export.blameDisk(err)
}

func (s source) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	return blobReader{s.Source.Blob(ctx, repo, blob), s.export}
}

type blobReader struct {
	io.ReadSeekCloser
	export *Export
}

func (b blobReader) Read(p []byte) (int, error) {
	n, err := b.ReadSeekCloser.Read(p)
	return n, b.export.blameDisk(err)
}

// blameDisk makes a disk that fails after Check end the run, where a registry that lost a blob would only hold a package back.
func (e *Export) blameDisk(err error) error {
	if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	return fault.Advise(&fs.PathError{Op: "read", Path: e.Dir, Err: errors.New(err.Error())}, copyAgain)
}
