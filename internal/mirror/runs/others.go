package runs

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// AnyDigest stands for the digest of a tag that the registry's policy forbids reading.
const AnyDigest = "*"

// Others is what other catalogs, and this catalog's unfinished runs, have to do with the mirror's image tags.
type Others struct {
	named, leftBehind map[[2]string]bool // by "path:tag" and digest
	unknown           bool               // some catalog could not be read
	firstUnread       time.Time          // the start of the first unfinished run whose record the registry's policy forbids reading
}

// Names says whether another catalog may rely on a tag, "path:tag", naming this digest.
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
	tags, err := s.Mirror.Tags(ctx, ref.RunsPath)
	if err != nil {
		return err
	}
	catalogs, err := s.Siblings(ctx) // those of earlier releases have no records
	if err != nil {
		return err
	}
	newest := map[string]string{} // by catalog, the time of its last run
	unread := map[string]int64{}  // by name, the same, if the registry's policy forbids reading its record
	for _, tag := range slices.Backward(slices.Sorted(maps.Keys(tags))) {
		match := tagPattern.FindStringSubmatch(tag)
		if match == nil {
			continue
		}
		id, started := match[1], match[2]
		millis, _ := strconv.ParseInt(started, 10, 64) // it is 13 digits
		isOwn := id == catalogID(s.Name())
		if isOwn && !time.UnixMilli(millis).After(published) || !isOwn && started < newest[id] {
			continue
		}
		name, _ := base64.RawURLEncoding.DecodeString(match[3])
		isNamed := catalogID(string(name)) == id
		run, err := read(ctx, s.Mirror, tag)
		if errors.Is(err, errUnwritten) && (isOwn || isNamed) {
			if !isOwn {
				catalogs = append(catalogs, string(name))
			}
			continue
		}
		newest[id] = started
		if isOwn && errors.Is(err, store.ErrPolicy) { // records are not signed
			o.firstUnread = time.UnixMilli(millis)
			continue
		}
		if errors.Is(err, store.ErrPolicy) && isNamed {
			unread[string(name)], catalogs = millis, append(catalogs, string(name))
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Mirror.Repo(ref.RunsPath).Tagged(tag), err)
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
	for _, name := range slices.Compact(catalogs) {
		if err := o.readCatalog(ctx, s.Neighbour(name), unread[name]); err != nil {
			return err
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
	for r := range current.References() {
		add(o.named, r.Path+":"+r.Tag, r.Digest)
	}
	return nil
}

func add(set map[[2]string]bool, tag, digest string) {
	set[[2]string{tag, digest}] = true
	set[[2]string{tag, AnyDigest}] = true
}
