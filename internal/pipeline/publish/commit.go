package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// withGrace returns a context that outlives a signal, so that no tag is left in doubt. A pod gets 30 s after SIGTERM.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(20*time.Second, cancel) })
	return grace, func() {
		stop()
		cancel()
	}
}

// move is one tag that has to name another manifest.
type move struct {
	path, tag string
	from      string // a digest; "" if the tag does not exist, or is withheld
	withheld  bool   // the registry's policy forbids reading what the tag names
	to        *oci.Manifest
}

const takeUpstreams = "run with --refresh to take the one that upstream has now"

var errSuperseded = errors.New("this run's work was not published")

func (s Stage) superseded() error {
	return fault.Advise(fmt.Errorf("another run has published %s since discover, so %w", s.Store.Config.Catalog(), errSuperseded), "run again from discover")
}

// current is the digest that the catalog's tag names, unless another run has moved it since discover.
func (s Stage) current(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (string, error) {
	digest, err := s.Store.CatalogDigest(ctx)
	if err == nil && digest != plan.Previous.CatalogDigest && digest != pub.Catalog.Digest {
		err = s.superseded()
	}
	return digest, err
}

// checkNotSuperseded also sees a run that has changed only the lock, or has published this same catalog.
func (s Stage) checkNotSuperseded(ctx context.Context, plan *workspace.Plan, pub *model.Publication, ownLock string) error {
	current, err := s.current(ctx, plan, pub)
	if err != nil || current == "" {
		return err
	}
	lock, err := s.Store.LockDigest(ctx, current)
	if err != nil || slices.Contains([]string{"", plan.Previous.LockDigest, ownLock}, lock) {
		return err
	}
	// discover passes over a lock whose content is lost, though its tag is still there.
	last, unlocked, err := s.Store.Last(ctx, current)
	if err != nil || !unlocked && last.LockDigest != plan.Previous.LockDigest {
		return s.superseded()
	}
	return nil
}

func (s Stage) commit(ctx context.Context, plan *workspace.Plan, pub *model.Publication) error {
	if err := s.confirm(ctx, plan, pub); err != nil {
		return err
	}
	lock, err := s.confirmLock(ctx, pub)
	if err != nil {
		return fmt.Errorf("the lock: %w", err)
	}
	moves, err := s.listMoves(ctx, plan, pub, lock)
	if err != nil {
		return err
	}
	for n, next := range moves {
		// Registries have no compare-and-swap, so the check and the move are kept as close as they can be.
		if n == 0 || n == len(moves)-1 {
			err = s.checkNotSuperseded(ctx, plan, pub, lock.Digest)
		}
		if err == nil {
			err = s.apply(ctx, next)
		}
		if err != nil {
			return s.undo(ctx, moves[:n], err)
		}
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err := s.Store.MarkPublished(ctx, lock); err != nil { // failing would claim that the tag has not moved
		logging.From(ctx).Warn(fmt.Sprintf("the catalog is published, but its lock could not be marked as published: %v; run again", err))
	}
	return nil
}

// listMoves reads all that the moves need. The catalog's is the last.
func (s Stage) listMoves(ctx context.Context, plan *workspace.Plan, pub *model.Publication, lock *oci.Manifest) (moves []move, err error) {
	tags := slices.DeleteFunc(slices.Clone(plan.Tags), func(tag workspace.Tag) bool { return !tag.Move })
	tags = append(tags,
		workspace.Tag{Path: pub.Catalog.Path, Tag: s.Store.LockTag(pub.Catalog.Digest), Digest: lock.Digest},
		workspace.Tag{Path: pub.Catalog.Path, Tag: pub.Catalog.Destination.Tag, Digest: pub.Catalog.Digest})
	for _, tag := range tags {
		from, err := s.Store.Mirror.Resolve(ctx, tag.Path, tag.Tag)
		withheld := errors.Is(err, store.ErrPolicy)
		if err != nil && !withheld {
			return nil, err
		}
		if from == tag.Digest || withheld && tag.Digest == plan.Previous.CatalogDigest {
			continue
		}
		to, err := s.manifest(ctx, tag, lock)
		if errors.Is(err, store.ErrPolicy) {
			err = fault.Advise(err, "have the registry's policy allow that image, or "+takeUpstreams)
		}
		if err != nil {
			return nil, fmt.Errorf("%s cannot be moved to %s: %w", s.Store.Mirror.Repo(tag.Path).Tagged(tag.Tag), tag.Digest, err)
		}
		moves = append(moves, move{tag.Path, tag.Tag, from, withheld, to})
	}
	return moves, nil
}

// manifest prefers the run's own bytes, since the registry's policy may forbid reading them back.
func (s Stage) manifest(ctx context.Context, tag workspace.Tag, lock *oci.Manifest) (*oci.Manifest, error) {
	if tag.Digest == lock.Digest {
		return lock, nil
	}
	if local, err := s.Workspace.Blobs().Manifest(tag.Digest); err == nil {
		return local, nil
	}
	return s.Store.Mirror.Manifest(ctx, tag.Path, tag.Digest)
}

// apply judges by what the tag names afterwards: a PUT can succeed and lose its response, or the other way round.
func (s Stage) apply(ctx context.Context, next move) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	m := s.Store.Mirror
	putErr := m.Tag(ctx, next.path, next.tag, next.to, next.from != "" || next.withheld)
	if m.WasReadBack(next.path, next.tag) {
		return nil
	}
	now, err := m.Resolve(ctx, next.path, next.tag)
	switch name := m.Repo(next.path).Tagged(next.tag); {
	case now == next.to.Digest, errors.Is(err, store.ErrPolicy) && !next.withheld: // it could be read before, so it has moved
		return nil
	case putErr != nil:
		return putErr
	case err != nil: // failing would claim that the tag has not moved
		logging.From(ctx).Warn(fmt.Sprintf("the registry accepted %s, but it could not be read back: %v; check it with recatalog verify", name, err))
		return nil
	case now == next.from:
		return fault.Advise(fmt.Errorf("the registry accepted %s, but did not store it", name), "check the registry's log and its free space")
	}
	return s.superseded()
}

// undo moves tags back, since the old catalog names images by them, and returns cause.
func (s Stage) undo(ctx context.Context, done []move, cause error) error {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	m, failures := s.Store.Mirror, fault.Of(cause)
	for _, moved := range slices.Backward(done) {
		if moved.from == "" && !moved.withheld || errors.Is(cause, errSuperseded) && s.isWantedNow(ctx, moved) {
			continue
		}
		name := m.Repo(moved.path).Tagged(moved.tag).String()
		if moved.withheld { // only the registry has the old manifest
			failures = append(failures, fault.Failure{Image: name, Next: takeUpstreams,
				Cause: "it could not be moved back, since the registry's policy forbids reading the image that it named"})
			continue
		}
		old, err := m.Manifest(ctx, moved.path, moved.from)
		if err == nil {
			err = m.Tag(ctx, moved.path, moved.tag, old, true)
		}
		if err != nil {
			err = fmt.Errorf("it could not be moved back to %s: %w", moved.from, err)
			failures = append(failures, fault.New(name, nil, err))
		}
	}
	return failures
}

// isWantedNow says whether the run that won has published the same move, or has moved the tag again.
func (s Stage) isWantedNow(ctx context.Context, moved move) bool {
	if now, err := s.Store.Mirror.Resolve(ctx, moved.path, moved.tag); err != nil || now != moved.to.Digest {
		return true
	}
	winner, err := s.Store.Current(ctx)
	return err != nil || winner.LockDigest == moved.to.Digest || winner.Tags[moved.path+":"+moved.tag] == moved.to.Digest
}
