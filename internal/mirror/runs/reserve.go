package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
)

// A registry has no locks. So a command that is about to move a catalog's tag writes a reservation and then looks for a prune,
// and a prune writes its record and then looks for reservations: one of the two sees the other. A prune keeps looking,
// and deletes nothing later than mirror.DeleteWithin after its last look.

// Reserve keeps prune from a publication whose lock is in the mirror, until the Entry is ended.
// What is found to be there after it returns stays there.
func Reserve(ctx context.Context, s publication.Store, started time.Time, lockDigest string, pub *model.Publication) (Entry, error) {
	m := s.Mirror
	reservation, err := put(ctx, m, KindReservation, Run{Catalog: s.Name(), Started: started, Lock: lockDigest})
	if err != nil && isFatal(ctx, err) {
		return Entry{}, err
	} else if err != nil { // prune cannot work in such a mirror either
		logging.From(ctx).Debug("no reservation could be stored", "error", err)
	}
	needed := map[string]bool{model.Image{Path: s.Path(), Digest: lockDigest}.Key(): true}
	for _, image := range pub.Contents() {
		for _, digest := range image.Digests() {
			needed[model.Image{Path: image.Path, Digest: digest}.Key()] = true
		}
	}
	return reservation, awaitPrunes(ctx, m, func(prune Entry) bool {
		listed, err := prune.Read(ctx, m)
		return err != nil || slices.ContainsFunc(listed.Images, func(key string) bool { return needed[key] })
	})
}

// awaitPrunes returns once each unfinished prune that matters has ended, or must have seen what this process has written.
func awaitPrunes(ctx context.Context, m *mirror.Mirror, matters func(Entry) bool) error {
	deadline := time.Now().Add(m.PruneLease)
	entries, err := List(ctx, m)
	waiting := slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != KindPrune || e.Done || !matters(e) })
	if len(waiting) > 0 {
		logging.From(ctx).Info(fmt.Sprintf("the prune of %s has not finished; waiting up to %s for it to give way", waiting[0].Started.Format(time.DateTime+" UTC"), m.PruneLease))
	}
	for err == nil && len(waiting) > 0 && time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(m.PruneLease / 30):
		}
		entries, err = List(ctx, m)
		waiting = slices.DeleteFunc(waiting, func(e Entry) bool { return !slices.Contains(entries, e) })
	}
	return err
}

// StartPrune stores the record of a prune, which must list all that it may delete.
func StartPrune(ctx context.Context, m *mirror.Mirror, prune Run) (Entry, error) {
	e, err := put(ctx, m, KindPrune, prune)
	if err != nil {
		return e, err
	}
	entries, err := List(ctx, m)
	if err == nil && !slices.ContainsFunc(entries, func(listed Entry) bool { return listed.Tag == e.Tag }) {
		err = errors.New("the registry accepted it, but does not list it")
	}
	return e, err
}

// AwaitEarlierPrunes returns once the catalog's other prunes have stopped, which they do when they see this one.
func AwaitEarlierPrunes(ctx context.Context, m *mirror.Mirror, this Entry) error {
	return awaitPrunes(ctx, m, func(e Entry) bool { return e.catalogID == this.catalogID && e.Tag != this.Tag })
}
