// Package publication stores a lock beside its catalog, and finds it again from the catalog's tag.
package publication

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/signature"
)

// Locked is a publication as its verified lock describes it.
type Locked struct {
	*model.Publication
	LockDigest string
	Signers    []string // the trusted keys that signed the lock, and so all that it lists
}

// Store reads and writes the locks of one destination.
type Store struct {
	Config   *config.Config
	Mirror   *mirror.Mirror
	Verifier signature.Verifier // nil when signing is disabled
}

// LockTag is the tag of a catalog digest's lock. It holds the catalog's own
// tag too, since two tags of one repository may name one digest.
func (s Store) LockTag(catalogDigest string) string {
	_, tag := s.Config.CatalogName()
	if len(tag) > 58 { // a tag has at most 128 characters
		tag = ref.Hex(ref.Digest([]byte(tag)))[:16]
	}
	return "lock-" + tag + "-" + ref.Hex(catalogDigest)
}

// LockSubject is a lock's artifact as its signature describes it. Without the
// claims, any image that we signed could be passed off as a lock.
func (s Store) LockSubject(artifactDigest, catalogDigest string) signature.Subject {
	path, _ := s.Config.CatalogName()
	return signature.Subject{Path: path, Digest: artifactDigest,
		Claims: signature.Claims{Type: "lock", Destination: s.Config.Catalog().String(), Catalog: catalogDigest}}
}

// CatalogDigest is the digest that the catalog's tag names now, or "".
func (s Store) CatalogDigest(ctx context.Context) (string, error) {
	path, tag := s.Config.CatalogName()
	digest, err := s.Mirror.Resolve(ctx, path, tag)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", s.Config.Catalog(), err)
	}
	return digest, nil
}

// LockDigest is the digest of a catalog digest's lock, unverified, or "".
func (s Store) LockDigest(ctx context.Context, catalogDigest string) (string, error) {
	path, _ := s.Config.CatalogName()
	return s.Mirror.Resolve(ctx, path, s.LockTag(catalogDigest))
}

// ErrNone means that nothing has been published.
var ErrNone = errors.New("nothing is published")

// Current reads and verifies the published catalog's lock.
func (s Store) Current(ctx context.Context) (*Locked, error) {
	digest, err := s.CatalogDigest(ctx)
	if err != nil {
		return nil, err
	}
	if digest == "" {
		return nil, fault.Advise(fmt.Errorf("%w at %s", ErrNone, s.Config.Catalog()), "run recatalog run first, or check the destination and the credentials")
	}
	return s.Read(ctx, digest)
}

const resetLock = "pass --reset-lock to start from nothing, which forgets the versions, files and tags published before"

// Read reads and verifies the lock of a catalog digest.
func (s Store) Read(ctx context.Context, catalogDigest string) (*Locked, error) {
	path, _ := s.Config.CatalogName()
	artifact, err := s.Mirror.Manifest(ctx, path, s.LockTag(catalogDigest))
	if mirror.IsAbsent(err) {
		return nil, fault.Advise(fmt.Errorf("%s has no lock file: it was not published by recatalog, or its lock was deleted", s.Config.Catalog()),
			"choose another destination.catalog, or "+resetLock)
	} else if err != nil {
		return nil, s.unreadable(err)
	}
	found := &Locked{LockDigest: artifact.Digest}
	if s.Verifier != nil {
		found.Signers, err = s.Verifier.Verify(ctx, s.LockSubject(artifact.Digest, catalogDigest))
		if errors.Is(err, signature.ErrUnsigned) {
			return nil, fault.Advise(fmt.Errorf("the lock of %s does not verify: %w", s.Config.Catalog(), err),
				"if you changed the key, list the old public key under sign.publicKeys; if signing was disabled until now, or once you know who pushed it, "+resetLock)
		} else if err != nil {
			return nil, s.unreadable(err)
		}
	}
	if len(artifact.Layers) != 1 {
		return nil, s.unreadable(oci.Invalid("", "it is not a lock file"))
	}
	packed, err := s.Mirror.BlobBytes(ctx, path, artifact.Layers[0], lock.MaxSize)
	if err != nil {
		return nil, s.unreadable(err)
	}
	found.Publication, err = lock.Unpack(packed)
	if err != nil {
		return nil, s.unreadable(err)
	}
	if found.Catalog.Digest != catalogDigest {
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

// PushLock stores a publication's lock under no tag that a reader follows.
func (s Store) PushLock(ctx context.Context, pub *model.Publication) (*oci.Manifest, error) {
	artifact, blobs, err := lock.Pack(pub)
	if err != nil {
		return nil, err
	}
	if err := s.Mirror.PutImage(ctx, pub.Catalog.Path, artifact, blobs...); err != nil {
		return nil, fmt.Errorf("storing the lock: %w", err)
	}
	return artifact, nil
}

// ReadConfigs unpacks a published catalog's configs into dir.
func (s Store) ReadConfigs(ctx context.Context, pub *model.Publication, blobs *blobdir.Dir, dir string) error {
	reader := catalogimage.Reader{Source: s.Mirror.Source(), Image: s.Mirror.Repo(pub.Catalog.Path).At(pub.Catalog.Digest), Blobs: blobs, ConfigsOnly: true,
		IsBaseLayer: func(layer oci.Descriptor) bool { return slices.Contains(pub.Catalog.BaseLayers, layer.Digest) }}
	_, err := reader.Read(ctx, dir)
	return err
}
