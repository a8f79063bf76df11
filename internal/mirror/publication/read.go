package publication

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/signature"
)

// Locked is a publication as its verified lock describes it.
type Locked struct {
	*model.Publication
	LockDigest string
	Tag        string   // the catalog's tag that it was read by
	Signers    []string // the trusted keys that signed the lock, and so all that it lists
	Recovered  bool     // a tag that should lead to it is missing
}

// IsPromoted says whether it was read by another tag than the one that runs publish.
func (l *Locked) IsPromoted() bool { return l.Tag != l.Catalog.Destination.Tag }

// Last finds the lock that a run starts from, given the digest that the catalog's tag names, or "".
// It is nil if there is none. unlocked says that the catalog is ours, but its own lock is lost, so last is an earlier one.
func (s Store) Last(ctx context.Context, catalogDigest string) (last *Locked, unlocked bool, err error) {
	if catalogDigest == "" {
		last, err = s.lastPublished(ctx, s.Mirror.CachedTags)
		return last, false, err
	}
	last, unlocked, err = s.ofCatalog(ctx, catalogDigest)
	if err != nil || last == nil || last.IsPromoted() || last.Time.IsZero() { // a lock of format 1 was never marked
		return last, unlocked, err
	}
	tags, err := s.Mirror.CachedTags(ctx, s.Path())
	last.Recovered = last.Recovered || tags.Lacks(s.publishedTag(last.LockDigest))
	return last, unlocked, err
}

func (s Store) ofCatalog(ctx context.Context, catalogDigest string) (last *Locked, unlocked bool, err error) {
	last, err = s.read(ctx, s.LockTag(catalogDigest), catalogDigest)
	if !mirror.IsAbsent(err) {
		return last, false, s.explain(err, catalogDigest)
	}
	last, err = s.promoted(ctx, catalogDigest)
	if last != nil || err != nil {
		return last, false, err
	}
	last, err = s.search(ctx, catalogDigest)
	if last != nil || err != nil {
		return last, false, err
	}
	isOurs := false
	if s.Verifier != nil {
		_, err := s.Verifier.Verify(ctx, signature.Subject{Path: s.Path(), Digest: catalogDigest})
		if err != nil && !errors.Is(err, signature.ErrUnsigned) {
			return nil, false, err
		}
		isOurs = err == nil
	}
	if !isOurs {
		return nil, false, fault.Advise(fmt.Errorf("%s has no lock file: it was not published by recatalog, or its lock was deleted", s.Config.Catalog()),
			"choose another destination.catalog, or delete that tag, or "+resetLock)
	}
	last, err = s.lastPublished(ctx, s.Mirror.CachedTags)
	return last, true, err
}

const resetLock = "pass --reset-lock to forget what was published before"

func (s Store) explain(err error, catalogDigest string) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("reading the lock of %s: %w", s.Config.Catalog(), err)
	if errors.Is(err, oci.ErrInvalid) || errors.Is(err, store.ErrCorrupt) {
		return fault.Advise(err, "delete the tag "+s.LockTag(catalogDigest)+" to go on from the locks that remain, or "+resetLock)
	}
	return err
}

// read reads and verifies the lock at a tag or a digest. With no catalogDigest, it may be any of this catalog's.
func (s Store) read(ctx context.Context, identifier, catalogDigest string) (*Locked, error) {
	found, err := s.Unverified(ctx, identifier)
	if err != nil {
		return nil, err
	}
	if catalogDigest != "" && found.Catalog.Digest != catalogDigest || found.IsPromoted() {
		return nil, errOtherCatalog()
	}
	return found, s.Verify(ctx, found)
}

func errOtherCatalog() error { return oci.Invalid("", "it belongs to another catalog") }

// Unverified reads the lock at a tag or a digest of this catalog's path, whichever catalog it belongs to.
func (s Store) Unverified(ctx context.Context, identifier string) (*Locked, error) {
	artifact, err := s.Mirror.Manifest(ctx, s.Path(), identifier)
	if err != nil {
		return nil, err
	}
	if number, _ := lock.Peek(artifact); number == 0 || len(artifact.Layers) != 1 {
		return nil, oci.Invalid("", "it is not a lock file")
	}
	packed, err := s.Mirror.BlobBytes(ctx, s.Path(), artifact.Layers[0], lock.MaxSize)
	if err != nil {
		return nil, err
	}
	pub, err := lock.Unpack(packed)
	if err != nil {
		return nil, err
	}
	return &Locked{Publication: pub, LockDigest: artifact.Digest, Tag: s.Config.Catalog().Tag}, nil
}

// Verify checks a lock's signature for the tag that published it, and sets its Signers.
func (s Store) Verify(ctx context.Context, found *Locked) error {
	if s.Verifier == nil {
		return nil
	}
	s = s.At(found.Catalog.Destination.Tag)
	for _, subject := range s.LockSubjects(found.LockDigest, found.Catalog.Digest) {
		signers, err := s.Verifier.Verify(ctx, subject)
		if err != nil && !errors.Is(err, signature.ErrUnsigned) {
			return err
		}
		found.Signers = append(found.Signers, signers...)
	}
	slices.Sort(found.Signers)
	found.Signers = slices.Compact(found.Signers)
	if len(found.Signers) > 0 || slices.Contains(s.TrustedLocks, found.LockDigest) {
		return nil
	}
	trust := "pass --trust-lock " + found.LockDigest + " to recatalog run"
	pulledAs, _ := ref.ParsePrefix(found.PullAs)
	for _, name := range []ref.Image{pulledAs.Join(found.Catalog.Path).Tagged(found.Catalog.Destination.Tag), found.Catalog.Destination} {
		if _, err := s.Verifier.Verify(ctx, s.lockSubject(found.LockDigest, found.Catalog.Digest, name)); err == nil {
			return fault.Advise(store.Classify(fmt.Errorf("it is signed for %s, and was read from %s", name, s.Config.Catalog()), signature.ErrUnsigned),
				"for a replica, set destination.pullAs to "+found.PullAs+"; for a mirror that has moved, "+trust)
		}
	}
	return fault.Advise(fmt.Errorf("it does not verify: %w", signature.ErrUnsigned),
		"if you changed the key, list the old public key under sign.publicKeys; if you know who pushed it, as when signing was disabled, "+trust+"; or "+resetLock)
}
