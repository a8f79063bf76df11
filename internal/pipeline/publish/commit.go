package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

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
	lock, err := s.Store.PushLock(ctx, pub) // unless sign has
	if err != nil {
		return fmt.Errorf("the lock: %w", err)
	}
	if err := s.checkNotSuperseded(ctx, plan, pub, lock.Digest); err != nil { // or its reservation would outlast it
		return err
	}
	var reservation runs.Entry
	if lock.Digest != plan.Previous.LockDigest { // prune keeps that one anyway
		reservation, err = runs.Reserve(ctx, s.Store, plan.Started, lock.Digest, pub)
		if err != nil {
			return err
		}
	}
	if err := s.confirm(ctx, plan, pub); err != nil {
		return err
	}
	if err := s.confirmLock(ctx, pub, lock); err != nil {
		return fmt.Errorf("the lock: %w", err)
	}
	moves, err := s.listMoves(ctx, plan, pub, lock)
	if err != nil {
		return err
	}
	if err := s.checkNotPromoted(ctx, moves); err != nil {
		return err
	}
	for n, next := range moves {
		// Registries have no compare-and-swap, so the check and the move are kept as close as they can be.
		if n == 0 || n == len(moves)-1 {
			err = s.checkNotSuperseded(ctx, plan, pub, lock.Digest)
		}
		if err == nil {
			err = s.Store.Mirror.Move(ctx, next)
		}
		if errors.Is(err, mirror.ErrMovedMeanwhile) {
			err = s.superseded()
		}
		if err != nil {
			return s.undo(ctx, moves[:n], err)
		}
	}
	ctx, cancel := mirror.WithGrace(ctx)
	defer cancel()
	if err := s.Store.MarkPublished(ctx, lock); err != nil { // failing would claim that the tag has not moved
		logging.From(ctx).Warn(fmt.Sprintf("the catalog is published, but its lock could not be marked as published: %v; run again", err))
	}
	reservation.End(ctx, s.Store.Mirror)
	return nil
}

// listMoves reads all that the moves need. The catalog's is the last.
func (s Stage) listMoves(ctx context.Context, plan *workspace.Plan, pub *model.Publication, lock *oci.Manifest) (moves []mirror.Move, err error) {
	tags := slices.DeleteFunc(slices.Clone(plan.Tags), func(tag workspace.Tag) bool { return !tag.Move })
	tags = append(tags,
		workspace.Tag{Path: pub.Catalog.Path, Tag: s.Store.LockTag(pub.Catalog.Digest), Digest: lock.Digest},
		workspace.Tag{Path: pub.Catalog.Path, Tag: pub.Catalog.Destination.Tag, Digest: pub.Catalog.Digest})
	for _, tag := range tags {
		next, err := s.Store.Mirror.PlanMove(ctx, tag.Path, tag.Tag)
		if err != nil {
			return nil, err
		}
		if next.From == tag.Digest || next.Withheld && tag.Digest == plan.Previous.CatalogDigest {
			continue
		}
		next.To, err = s.manifest(ctx, tag, lock)
		if errors.Is(err, store.ErrPolicy) {
			err = fault.Advise(err, "have the registry's policy allow that image, or "+mirror.TakeUpstreams)
		}
		if err != nil {
			return nil, fmt.Errorf("%s cannot be moved to %s: %w", s.Store.Mirror.Repo(tag.Path).Tagged(tag.Tag), tag.Digest, err)
		}
		moves = append(moves, next)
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

// undo moves tags back, since the old catalog names images by them, and returns cause.
func (s Stage) undo(ctx context.Context, done []mirror.Move, cause error) error {
	return append(fault.Of(cause), s.Store.Mirror.MoveBack(ctx, done, func(ctx context.Context, moved mirror.Move) bool {
		return errors.Is(cause, errSuperseded) && s.isWantedNow(ctx, moved)
	})...)
}

// checkNotPromoted sees a promotion since discover, of a publication that names an image by a tag that is about to move.
func (s Stage) checkNotPromoted(ctx context.Context, moves []mirror.Move) error {
	if !slices.ContainsFunc(moves, func(next mirror.Move) bool { return next.Path != s.Store.Path() }) {
		return nil
	}
	promoted, err := s.Store.Fresh().Promotions(ctx)
	for _, locked := range promoted {
		for _, next := range moves {
			if locked.NamedTags()[next.Path+":"+next.Tag].Digest == next.From && next.From != "" {
				return fault.Advise(fmt.Errorf("%s has been promoted since discover, and needs %s to stay as it is", locked.Tag, s.Store.Mirror.Repo(next.Path).Tagged(next.Tag)),
					"run again from discover")
			}
		}
	}
	return err
}

// isWantedNow says whether the run that won has published the same move, or has moved the tag again.
func (s Stage) isWantedNow(ctx context.Context, moved mirror.Move) bool {
	if now, err := s.Store.Mirror.Resolve(ctx, moved.Path, moved.Tag); err != nil || now != moved.To.Digest {
		return true
	}
	winner, err := s.Store.Current(ctx)
	return err != nil || winner.LockDigest == moved.To.Digest || winner.Tags[moved.Path+":"+moved.Tag] == moved.To.Digest
}
