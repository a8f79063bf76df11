package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// AnyDigest stands for the digest of a tag that the registry's policy forbids reading.
const AnyDigest = "*"

// Others is what other catalogs, promoted tags and this catalog's unfinished runs have to do with the mirror's image tags.
type Others struct {
	named, leftBehind map[[2]string]bool // by "path:tag" and digest
	unknown           bool               // some catalog could not be read
	firstUnread       time.Time          // the start of the first unfinished run whose record the registry's policy forbids reading
}

// Names says whether another catalog or a promoted tag may rely on a tag, "path:tag", naming this digest.
func (o *Others) Names(tag, digest string) bool { return o.unknown || o.named[[2]string{tag, digest}] }

// LeftBehind says whether an unfinished run of this catalog meant to give the tag this digest.
func (o *Others) LeftBehind(tag, digest string) bool { return o.leftBehind[[2]string{tag, digest}] }

// HasUnreadRun says whether this catalog has an unfinished run, started before a time, that may have written any tag.
func (o *Others) HasUnreadRun(before time.Time) bool {
	return !o.firstUnread.IsZero() && o.firstUnread.UnixMilli() < before.UnixMilli()
}

// ReadOthers reads the other catalogs' locks and last runs, and this catalog's runs since its last publication.
func ReadOthers(ctx context.Context, s publication.Store, published time.Time) (*Others, error) {
	o := &Others{named: map[[2]string]bool{}, leftBehind: map[[2]string]bool{}}
	err := o.read(ctx, s, published)
	if ctx.Err() != nil || errors.Is(err, store.ErrUnavailable) {
		return nil, errors.Join(err, ctx.Err())
	}
	if err != nil {
		logging.From(ctx).Warn(fmt.Sprintf("no image tag is moved, since the other catalogs in the mirror could not be read: %v", err))
		o.unknown = true
	}
	return o, nil
}

func (o *Others) read(ctx context.Context, s publication.Store, published time.Time) error {
	entries, err := List(ctx, s.Mirror)
	if err != nil {
		return err
	}
	catalogs, err := s.Siblings(ctx) // those of earlier releases have no records
	if err != nil {
		return err
	}
	newest := map[string]time.Time{} // by catalog, the time of its last run
	unread := map[string]int64{}     // by name, the same, if the registry's policy forbids reading its record
	for _, e := range slices.Backward(entries) {
		isOwn := e.IsOf(s.Name())
		if e.Kind != KindRun || isOwn && !e.Started.After(published) || !isOwn && e.Started.Before(newest[e.catalogID]) {
			continue
		}
		run, err := e.Read(ctx, s.Mirror)
		if errors.Is(err, ErrUnwritten) && (isOwn || e.Catalog != "") { // that run has written none of its tags
			if !isOwn {
				catalogs = append(catalogs, e.Catalog)
			}
			continue
		}
		newest[e.catalogID] = e.Started
		if isOwn && errors.Is(err, store.ErrPolicy) { // records are not signed
			o.firstUnread = e.Started
			continue
		}
		if errors.Is(err, store.ErrPolicy) && e.Catalog != "" {
			unread[e.Catalog], catalogs = e.Started.UnixMilli(), append(catalogs, e.Catalog)
			continue
		}
		if err != nil {
			return err
		}
		set := o.leftBehind
		if !isOwn {
			set, catalogs = o.named, append(catalogs, run.Catalog)
		}
		for tag, digest := range run.Tags {
			add(set, tag, digest)
		}
	}
	slices.Sort(catalogs)
	byPath := map[string]publication.Store{s.Path(): s}
	for _, name := range slices.Compact(catalogs) {
		neighbour := s.Neighbour(name)
		byPath[neighbour.Path()] = neighbour
		if err := o.readCatalog(ctx, neighbour, unread[name]); err != nil {
			return err
		}
	}
	for _, catalog := range byPath {
		promoted, err := catalog.Promotions(ctx)
		if err != nil {
			return err
		}
		for _, locked := range promoted {
			o.addNamed(locked)
		}
	}
	return nil
}

// readCatalog also takes the time of a run whose record is unread, or 0. Once that run has published, its lock says all.
func (o *Others) readCatalog(ctx context.Context, s publication.Store, unreadRun int64) error {
	digest, err := s.CatalogDigest(ctx)
	if err != nil {
		return err
	}
	current, _, err := s.Last(ctx, digest)
	switch {
	case err != nil:
		return err
	case unreadRun > 0 && (current == nil || current.Time.UnixMilli() < unreadRun):
		return fmt.Errorf("%s has not published since its last run, and the registry's policy forbids reading that run's record", s.Config.Catalog())
	case current == nil:
		return nil
	}
	o.addNamed(current)
	return nil
}

func (o *Others) addNamed(locked *publication.Locked) {
	for r := range locked.References() {
		add(o.named, r.Path+":"+r.Tag, r.Digest)
	}
}

func add(set map[[2]string]bool, tag, digest string) {
	set[[2]string{tag, digest}] = true
	set[[2]string{tag, AnyDigest}] = true
}
