package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Promote points another tag of the catalog's path at a publication: by default, at the one that the config's tag names.
func Promote(ctx context.Context, o Options, tag string) (*Moved, error) {
	if !ref.IsCatalogTag(tag) {
		return nil, fault.Usagef("%q cannot be a catalog's tag; give a tag alone, such as prod", tag)
	}
	h, err := Read(ctx, o.Verify.Store)
	if err != nil {
		return nil, err
	}
	var target *publication.Locked
	if o.Publication == "" {
		target, err = o.Verify.Store.Current(ctx)
	} else {
		target, err = h.Find(ctx, o.Publication)
	}
	if err != nil {
		return nil, err
	}
	promoted := h.Origin.At(tag)
	before, err := readPromoted(ctx, promoted)
	if err != nil {
		return nil, err
	}
	moved := newMoved(o, promoted, before, target)
	return moved, whileVerified(ctx, o, h.Origin.At(target.Catalog.Destination.Tag), target, moved.Changed, func() error {
		if o.DryRun {
			return nil
		}
		t := tagger{mirror: promoted.Mirror}
		if err := t.add(ctx, promoted.Path(), promoted.PromotedTag(target.Catalog.Digest), target.LockDigest); err != nil {
			return err
		}
		if err := t.add(ctx, promoted.Path(), tag, target.Catalog.Digest); err != nil {
			return err
		}
		return t.apply(ctx, promoted, before)
	})
}

// readPromoted is nil for a new tag, and refuses one that is not promote's to move.
func readPromoted(ctx context.Context, s publication.Store) (*publication.Locked, error) {
	isOwn, err := s.HasOwnLocks(ctx)
	if err != nil {
		return nil, err
	}
	if isOwn {
		return nil, fault.Usagef("runs publish %s, so promote cannot move it; choose another tag, or use recatalog rollback", s.Config.Catalog())
	}
	before, err := s.Current(ctx)
	if errors.Is(err, publication.ErrNone) {
		return nil, nil
	} else if err != nil {
		return nil, fault.Advise(fmt.Errorf("what the tag names now cannot be compared, so it was not moved: %w", err), "choose another tag, or delete that one; after a change of keys, pass the old one as --public-key")
	}
	return before, nil
}
