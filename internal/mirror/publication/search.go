package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/signature"
)

var lockTagPattern = regexp.MustCompile(`^lock-(.+)-([0-9a-f]{64})$`)

// isUnusable says whether an error is about one lock, so that a search can go on to the others.
func isUnusable(err error) bool {
	return mirror.IsAbsent(err) || errors.Is(err, oci.ErrInvalid) || errors.Is(err, signature.ErrUnsigned) ||
		errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrPolicy)
}

func (s Store) tags(ctx context.Context, matches func(tag string) bool) ([]string, error) {
	tags, err := s.Mirror.CachedTags(ctx, s.Path())
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tags)), func(tag string) bool { return !matches(tag) }), err
}

// isLockTag holds for the tags that publish writes just before the catalog's. A run that ends earlier leaves none.
func (s Store) isLockTag(tag string) bool {
	match := lockTagPattern.FindStringSubmatch(tag)
	return match != nil && tag == s.LockTag(match[2])
}

func (s Store) isPublishedTag(tag string) bool {
	return tag == s.publishedTag(tag[strings.LastIndex(tag, "-")+1:])
}

func (s Store) isOwnTag(tag string) bool { return s.isLockTag(tag) || s.isPublishedTag(tag) }

// Siblings names the catalogs that have locks under other tags of this one's path.
func (s Store) Siblings(ctx context.Context) (names []string, err error) {
	tags, err := s.tags(ctx, func(tag string) bool { return lockTagPattern.MatchString(tag) && !s.isLockTag(tag) })
	for _, tag := range tags {
		names = append(names, s.Path()+":"+lockTagPattern.FindStringSubmatch(tag)[1])
	}
	return slices.Compact(names), err
}

// lastPublished finds a lock without the catalog's tag.
func (s Store) lastPublished(ctx context.Context, list func(context.Context, string) (mirror.TagList, error)) (*Locked, error) {
	tags, err := list(ctx, s.Path())
	if err != nil {
		return nil, err
	}
	isOther := func(tag string) bool { return !s.isOwnTag(tag) }
	return s.newest(ctx, slices.DeleteFunc(slices.Sorted(maps.Keys(tags)), isOther), "")
}

// search finds a catalog digest's lock by its keep tag.
func (s Store) search(ctx context.Context, catalogDigest string) (*Locked, error) {
	tags, err := s.tags(ctx, func(tag string) bool { return strings.HasPrefix(tag, "d-") && ref.IsReservedTag(tag) })
	if err != nil {
		return nil, err
	}
	return s.newest(ctx, tags, catalogDigest)
}

// newest is the verified lock with the highest number, or nil. Locks of format 1 all have one number; history only grows, so it orders them.
func (s Store) newest(ctx context.Context, tags []string, catalogDigest string) (best *Locked, err error) {
	numbers := map[string]int{}
	for _, tag := range tags {
		artifact, err := s.Mirror.Manifest(ctx, s.Path(), tag)
		if errors.Is(err, store.ErrPolicy) && s.isPublishedTag(tag) { // to pass it over would forget what it published
			return nil, fmt.Errorf("reading the lock of %s at the tag %s: %w", s.Config.Catalog(), tag, err)
		}
		if isUnusable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// Format 1 claims no catalog, and is not marked as published.
		if number, claimed := lock.Peek(artifact); number > 0 && (claimed == "" || claimed == catalogDigest || s.isPublishedTag(tag)) {
			numbers[artifact.Digest] = number
		}
	}
	for _, digest := range slices.SortedFunc(maps.Keys(numbers), func(a, b string) int { return cmp.Or(numbers[b]-numbers[a], cmp.Compare(a, b)) }) {
		if best != nil && numbers[digest] < best.Number {
			break
		}
		found, err := s.read(ctx, digest, catalogDigest)
		if errors.Is(err, signature.ErrUnsigned) {
			logging.From(ctx).Warn(fmt.Sprintf("the lock %s of %s is passed over: %v", digest, s.Config.Catalog(), err))
		}
		if isUnusable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if best == nil || cmp.Or(found.Time.Compare(best.Time), releases(found)-releases(best)) > 0 {
			found.Recovered = true
			best = found
		}
	}
	return best, nil
}

func releases(l *Locked) (n int) {
	for _, pkg := range l.Packages {
		n += len(pkg.History)
	}
	return n
}

// EachLock visits the lock at a digest, and then every other verified lock that was published, until visit returns false.
func (s Store) EachLock(ctx context.Context, first string, visit func(*Locked) bool) error {
	tags, err := s.tags(ctx, s.isOwnTag) // format 1 names no predecessor, and prune breaks the chain
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for queue := append([]string{first}, tags...); len(queue) > 0; queue = queue[1:] {
		if queue[0] == "" || seen[queue[0]] {
			continue
		}
		found, err := s.read(ctx, queue[0], "")
		if isUnusable(err) || err == nil && seen[found.LockDigest] {
			continue
		} else if err != nil {
			return err
		}
		seen[found.LockDigest] = true
		if !visit(found) {
			return nil
		}
		queue = append(queue, found.Predecessor)
	}
	return nil
}
