// Package publication stores a lock beside its catalog, and finds it again from the catalog's tag.
package publication

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/signature"
)

const (
	artifactType = "application/vnd.recatalog.lock.v1"
	layerType    = "application/vnd.recatalog.lock.v1+json+gzip"
	maxPacked    = 128 << 20
	maxUnpacked  = 1 << 30
)

// Publication is a lock that the catalog's tag leads to.
type Publication struct {
	Lock    *model.Publication
	Digest  string   // of the lock's artifact
	Signers []string // the trusted keys that signed it, and so all that it lists
}

// Store is the place of one destination's locks.
type Store struct {
	Config *config.Config
	Mirror *mirror.Mirror
	Notary *signature.Notary // nil when signing is disabled
}

// Tag is where the lock of a catalog digest lies. It holds the catalog's own
// tag too, since two tags of one repository may name one digest.
func (s Store) Tag(catalogDigest string) string {
	_, tag := s.Config.CatalogName()
	if len(tag) > 58 { // a tag has at most 128 characters
		tag = ref.Hex(ref.Digest([]byte(tag)))[:16]
	}
	return "lock-" + tag + "-" + ref.Hex(catalogDigest)
}

// Subject is a lock's artifact as its signature describes it. Without the
// claims, any image that we signed could be passed off as a lock.
func (s Store) Subject(artifactDigest, catalogDigest string) signature.Subject {
	path, _ := s.Config.CatalogName()
	return signature.Subject{Path: path, Digest: artifactDigest,
		Claims: signature.Claims{Type: "lock", Destination: s.Config.Catalog().String(), Catalog: catalogDigest}}
}

// Published is the digest that the catalog's tag names now, or "".
func (s Store) Published(ctx context.Context) (string, error) {
	path, tag := s.Config.CatalogName()
	digest, err := s.Mirror.Resolve(ctx, path, tag)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", s.Config.Catalog(), err)
	}
	return digest, nil
}

// LockOf is the digest of a catalog digest's lock, unverified, or "".
func (s Store) LockOf(ctx context.Context, catalogDigest string) (string, error) {
	path, _ := s.Config.CatalogName()
	return s.Mirror.Resolve(ctx, path, s.Tag(catalogDigest))
}

// ErrNone means that nothing has been published.
var ErrNone = errors.New("nothing is published")

// Current reads and verifies the published catalog's lock.
func (s Store) Current(ctx context.Context) (*Publication, error) {
	digest, err := s.Published(ctx)
	if err != nil {
		return nil, err
	}
	if digest == "" {
		return nil, fault.Advise(fmt.Errorf("%w at %s", ErrNone, s.Config.Catalog()), "run recatalog run first, or check the destination and the login")
	}
	return s.Read(ctx, digest)
}

const resetLock = "pass --reset-lock to start from nothing, which forgets the versions, files and tags published before"

// Read reads and verifies the lock of a catalog digest.
func (s Store) Read(ctx context.Context, catalogDigest string) (*Publication, error) {
	path, _ := s.Config.CatalogName()
	artifact, err := s.Mirror.Manifest(ctx, path, s.Tag(catalogDigest))
	if mirror.IsAbsent(err) {
		return nil, fault.Advise(fmt.Errorf("%s exists but has no lock, so it is not ours or its lock was deleted", s.Config.Catalog()),
			"choose another destination.catalog, or "+resetLock)
	} else if err != nil {
		return nil, s.unreadable(err)
	}
	found := &Publication{Digest: artifact.Digest}
	if s.Notary != nil {
		found.Signers, err = s.Notary.Verify(ctx, s.Subject(artifact.Digest, catalogDigest))
		if errors.Is(err, signature.ErrUnsigned) {
			return nil, fault.Advise(fmt.Errorf("the lock of %s does not verify: %w", s.Config.Catalog(), err),
				"if you changed the key, list the old public key under sign.publicKeys; if signing was disabled until now, or once you know who pushed it, "+resetLock)
		} else if err != nil {
			return nil, s.unreadable(err)
		}
	}
	if len(artifact.Layers) != 1 {
		return nil, s.unreadable(oci.Invalid("", "it is not a lock"))
	}
	packed, err := s.Mirror.Client.BlobBytes(ctx, s.Mirror.Repo(path), artifact.Layers[0], maxPacked)
	if err != nil {
		return nil, s.unreadable(err)
	}
	if found.Lock, err = decode(packed); err != nil {
		return nil, s.unreadable(err)
	}
	if found.Lock.Catalog.Digest != catalogDigest {
		return nil, s.unreadable(oci.Invalid("", "it belongs to another catalog"))
	}
	return found, nil
}

func (s Store) unreadable(err error) error {
	err = fmt.Errorf("reading the lock of %s: %w", s.Config.Catalog(), err)
	if errors.Is(err, oci.ErrInvalid) || mirror.IsAbsent(err) {
		return fault.Advise(err, resetLock)
	}
	return err
}

func decode(packed []byte) (*model.Publication, error) {
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, oci.Invalid("", "it is not a lock: %w", err)
	}
	var l model.Publication
	err = json.NewDecoder(io.LimitReader(zip, maxUnpacked)).Decode(&l)
	if l.Version > model.Version {
		return nil, fault.Advise(fmt.Errorf("it has format %d, and this recatalog reads up to %d", l.Version, model.Version), "upgrade recatalog")
	}
	if err != nil || l.Version < 1 {
		return nil, oci.Invalid("", "it is not a lock")
	}
	return &l, nil
}

// Push stores a lock where no reader looks yet. The same lock gets the same digest.
func (s Store) Push(ctx context.Context, l *model.Publication) (*oci.Manifest, error) {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err := errors.Join(json.NewEncoder(zip).Encode(l), zip.Close()); err != nil {
		return nil, err
	}
	artifact := oci.Artifact(artifactType, oci.Describe(layerType, packed.Bytes()))
	if err := s.Mirror.PutImage(ctx, l.Catalog.Path, artifact, packed.Bytes(), []byte(oci.ArtifactConfig)); err != nil {
		return nil, fmt.Errorf("storing the lock: %w", err)
	}
	return artifact, nil
}

// ReadConfigs unpacks a published catalog's configs into dir.
func (s Store) ReadConfigs(ctx context.Context, l *model.Publication, blobs registry.Store, dir string) error {
	reader := catalogimage.Reader{Client: s.Mirror.Client, Image: s.Mirror.Repo(l.Catalog.Path).At(l.Catalog.Digest), Store: blobs, ConfigsOnly: true,
		IsBaseLayer: func(layer oci.Descriptor) bool { return slices.Contains(l.Catalog.BaseLayers, layer.Digest) }}
	_, err := reader.Read(ctx, dir)
	return err
}
