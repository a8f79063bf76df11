package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Rollback moves the catalog's tag to another publication: by default, to the last one before it with another catalog.
func Rollback(ctx context.Context, o Options) (*Moved, error) {
	s := o.Verify.Store
	h, err := Read(ctx, s)
	switch {
	case err != nil:
		return nil, err
	case h.Origin.Name() != s.Name():
		return nil, fault.Usagef("%s is a promoted tag; move it back with recatalog promote %s --publication N", s.Config.Catalog(), s.Config.Catalog().Tag)
	}
	target, err := h.rollbackTarget(ctx, o.Publication)
	if err != nil {
		return nil, err
	}
	moved := newMoved(o, s, h.Current, target)
	o.Verify.SkipTags = true
	return moved, whileVerified(ctx, o, s, target, true, func() error {
		t := tagger{mirror: s.Mirror}
		ofConfig, ofLock := s.RollbackTags(target.LockDigest, h.Newest().LockDigest)
		for _, tag := range []string{ofConfig, ofLock} {
			if err := t.add(ctx, s.Path(), tag, h.Newest().LockDigest); err != nil {
				return err
			}
		}
		if err := t.addImageTags(ctx, s, target); err != nil {
			return err
		}
		if err := t.add(ctx, s.Path(), s.LockTag(target.Catalog.Digest), target.LockDigest); err != nil {
			return err
		}
		if err := t.add(ctx, s.Path(), s.Config.Catalog().Tag, target.Catalog.Digest); err != nil || o.DryRun {
			return err
		}
		return t.apply(ctx, s, h.Current)
	})
}

func (h *History) rollbackTarget(ctx context.Context, name string) (target *publication.Locked, err error) {
	catalog := h.Origin.Config.Catalog()
	switch {
	case name != "":
		target, err = h.Find(ctx, name)
	case h.Current == nil:
		return nil, fault.Usagef("the mirror has lost the tag %s; name a publication with --publication", catalog)
	default:
		target, err = h.Before(ctx, h.Current, func(e publication.Entry) bool { return e.CatalogDigest != h.Current.Catalog.Digest })
	}
	switch {
	case err != nil:
		return nil, err
	case target == nil:
		return nil, fault.Advise(fmt.Errorf("%s has no publication before number %d with another catalog", catalog, h.Current.Number), "see recatalog history; to keep a version out, list it under block.bundles")
	case target.Catalog.Destination.Tag != catalog.Tag:
		return nil, fault.Usagef("%q is a publication of the tag %s, not of %s; give a number from recatalog history", name, target.Catalog.Destination.Tag, catalog)
	}
	return target, nil
}

// addImageTags moves back the tags that a later publication took. One that another catalog relies on stays, if this publication can do without.
func (t *tagger) addImageTags(ctx context.Context, s publication.Store, target *publication.Locked) error {
	named := target.NamedTags()
	keys := slices.Sorted(maps.Keys(named))
	moves := make([]tagger, len(keys))
	var failures fault.Collector
	var jobs []func()
	for n, key := range keys {
		jobs = append(jobs, func() {
			path, tag, _ := strings.Cut(key, ":")
			moves[n].mirror = t.mirror
			failures.AddError(moves[n].add(ctx, path, tag, named[key].Digest))
		})
	}
	parallel.Run(ctx, s.Config.Network.Concurrency, jobs)
	var needed []mirror.Move
	for _, one := range moves {
		needed = append(needed, one.moves...)
	}
	if err := failures.Err(ctx); err != nil || len(needed) == 0 {
		return err
	}
	others, err := runs.ReadOthers(ctx, s, target.Time)
	if err != nil {
		return err
	}
	for _, next := range needed {
		key := next.Path + ":" + next.Tag
		switch {
		case !next.Withheld && (next.From == "" || !others.Names(key, next.From)):
			t.moves = append(t.moves, next)
		case named[key].Unpinned:
			failures.Add(fault.New(s.Mirror.Repo(next.Path).Tagged(next.Tag).String(), nil,
				fault.Advise(fmt.Errorf("publication %d needs this tag moved back, and another catalog or a promoted tag may rely on it as it is", target.Number),
					"move that one to another publication first, or list the bad version under block.bundles")))
		}
	}
	return failures.Err(ctx)
}
