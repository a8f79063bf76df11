// Package publication stores a lock beside its catalog, and finds it again from the catalog's tag.
package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/signature"
)

// Store reads and writes the locks of one destination.
type Store struct {
	Config       *config.Config
	Mirror       *mirror.Mirror
	Verifier     signature.Verifier // nil when signing is disabled
	TrustedLocks []string           // the digests of locks that need no signature
}

// Name is the catalog's path and tag below the repository.
func (s Store) Name() string {
	path, tag := s.Config.CatalogName()
	return path + ":" + tag
}

// Path is the catalog's path below the repository.
func (s Store) Path() string {
	path, _ := s.Config.CatalogName()
	return path
}

// Neighbour reads another catalog of the same repository, by its Name. It verifies nothing, since that one may have other keys.
func (s Store) Neighbour(name string) Store {
	return Store{Config: s.Named(name).Config, Mirror: s.Mirror}
}

// Named is Neighbour with this catalog's keys.
func (s Store) Named(name string) Store {
	c := *s.Config
	c.Destination.Catalog = name
	s.Config = &c
	return s
}

// At is Named for another tag of this catalog's path.
func (s Store) At(tag string) Store { return s.Named(s.Path() + ":" + tag) }

// Fresh is the same catalog, with no list of tags remembered.
func (s Store) Fresh() Store {
	s.Mirror = s.Mirror.Fresh()
	return s
}

// LockTag is the tag of a catalog digest's newest lock.
func (s Store) LockTag(catalogDigest string) string { return s.tag("lock-", catalogDigest) }

// publishedTag is written once the catalog's tag has led to a lock. Nothing
// else tells a deleted catalog tag from a run that was killed just before it.
func (s Store) publishedTag(lockDigest string) string { return s.tag("published-", lockDigest) }

// tag holds the catalog's own tag too, since two tags of one repository may name one digest.
func (s Store) tag(prefix, digest string) string {
	_, tag := s.Config.CatalogName()
	suffix := "-" + ref.Hex(digest)
	if len(prefix+tag+suffix) > ref.MaxTag {
		tag = ref.Hex(ref.Digest([]byte(tag)))[:16]
	}
	return prefix + tag + suffix
}

// MarkPublished records that the catalog's tag leads to a lock.
func (s Store) MarkPublished(ctx context.Context, artifact *oci.Manifest) error {
	tag := s.publishedTag(artifact.Digest)
	has, err := s.Mirror.HasTag(ctx, s.Path(), tag)
	if has || err != nil {
		return err
	}
	return s.Mirror.Tag(ctx, s.Path(), tag, artifact, false)
}

// LockSubjects is a lock's artifact as its signatures describe it. Without the claims, any image that we signed could be passed off as a lock.
// The first names the catalog as it is pushed, which outlasts a change of pullAs. Any second names it as clusters pull it, which holds in a replica.
func (s Store) LockSubjects(lockDigest, catalogDigest string) []signature.Subject {
	return slices.Compact([]signature.Subject{
		s.lockSubject(lockDigest, catalogDigest, s.Config.Catalog()), s.lockSubject(lockDigest, catalogDigest, s.Config.PulledCatalog())})
}

func (s Store) lockSubject(lockDigest, catalogDigest string, name ref.Image) signature.Subject {
	return signature.Subject{Path: s.Path(), Digest: lockDigest, Claims: signature.Claims{Type: "lock", Destination: name.String(), Catalog: catalogDigest}}
}

// CatalogDigest is the digest that the catalog's tag names now, or "".
func (s Store) CatalogDigest(ctx context.Context) (string, error) {
	path, tag := s.Config.CatalogName()
	digest, err := s.Mirror.Resolve(ctx, path, tag)
	if errors.Is(err, store.ErrPolicy) {
		digest, err = s.withheldDigest(ctx, err)
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", s.Config.Catalog(), err)
	}
	return digest, nil
}

// withheldDigest takes a tag that the registry's policy forbids reading to name the last published
// catalog, if it forbids reading that too. Else a catalog that is found vulnerable could never be replaced.
func (s Store) withheldDigest(ctx context.Context, refusal error) (string, error) {
	last, err := s.lastPublished(ctx, s.Mirror.Tags) // not cached, since publish looks for other runs
	if last == nil {
		return "", cmp.Or(err, refusal)
	}
	_, err = s.Mirror.Resolve(ctx, s.Path(), last.Catalog.Digest)
	if !errors.Is(err, store.ErrPolicy) {
		return "", cmp.Or(err, refusal)
	}
	logging.From(ctx).Warn(fault.New(s.Config.Catalog().String(), nil, refusal).String())
	return last.Catalog.Digest, nil
}

// LockDigest is the digest of a catalog digest's lock, unverified, or "".
func (s Store) LockDigest(ctx context.Context, catalogDigest string) (string, error) {
	return s.Mirror.Resolve(ctx, s.Path(), s.LockTag(catalogDigest))
}

// Peek is LockDigest with the highest number that a published lock claims. Recovery takes the highest, so a reset must count on from it.
func (s Store) Peek(ctx context.Context, catalogDigest string) (lockDigest string, number int, err error) {
	tags, err := s.tags(ctx, s.isPublishedTag)
	if err == nil && catalogDigest != "" {
		tags = append(tags, s.LockTag(catalogDigest))
		lockDigest, err = s.LockDigest(ctx, catalogDigest)
	}
	if err != nil {
		return "", 0, err
	}
	for _, tag := range tags {
		if artifact, err := s.Mirror.Manifest(ctx, s.Path(), tag); err == nil { // one may be unreadable, and still have to be replaced
			claimed, _ := lock.Peek(artifact)
			number = max(number, claimed)
		}
	}
	return lockDigest, number, nil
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
	last, unlocked, err := s.ofCatalog(ctx, digest)
	if err == nil && unlocked {
		return nil, fault.Advise(fmt.Errorf("the mirror has lost the lock of %s", s.Config.Catalog()), "run recatalog run, which writes a new one")
	}
	return last, err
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
