package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Entry is a publication as its lock's manifest and tags describe it. Nothing in it is verified.
type Entry struct {
	Number        int
	LockDigest    string
	CatalogDigest string
}

// IsLock says whether a manifest claims to be a lock's.
func IsLock(manifest *oci.Manifest) bool {
	number, _ := lock.Peek(manifest)
	return number > 0
}

// ErrNoTagList means that the registry does not list a repository's tags.
var ErrNoTagList = errors.New("the registry does not list its tags")

// Index lists the catalog's publications, oldest first, and reads no lock. current, the lock that the catalog's tag leads to, may be nil.
func (s Store) Index(ctx context.Context, current *Locked) ([]Entry, error) {
	list, err := s.Mirror.CachedTags(ctx, s.Path())
	if err != nil {
		return nil, err
	}
	if list == nil {
		return nil, fault.Advise(fmt.Errorf("the publications of %s cannot be found: %w", s.Config.Catalog(), ErrNoTagList), "allow this account to list tags")
	}
	tags, _ := s.tags(ctx, s.isOwnTag) // they are cached
	var mu sync.Mutex
	var failures fault.Collector
	published, unmarked := map[string]Entry{}, map[string]Entry{}
	parallel.Each(ctx, s.Config.Network.Concurrency, tags, func(tag string) {
		artifact, err := s.Mirror.Manifest(ctx, s.Path(), tag)
		if err != nil {
			if !mirror.IsAbsent(err) { // it has just been pruned
				failures.Add(fault.New(s.Mirror.Repo(s.Path()).Tagged(tag).String(), nil, err))
			}
			return
		}
		number, catalogDigest := lock.Peek(artifact)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case number == 0:
		case catalogDigest == "" && s.isLockTag(tag): // format 1 was never marked
			published[artifact.Digest] = Entry{number, artifact.Digest, "sha256:" + lockTagPattern.FindStringSubmatch(tag)[2]}
		case catalogDigest == "":
		case s.isPublishedTag(tag):
			published[artifact.Digest] = Entry{number, artifact.Digest, catalogDigest}
		default:
			unmarked[artifact.Digest] = Entry{number, artifact.Digest, catalogDigest}
		}
	})
	if current != nil {
		published[current.LockDigest] = Entry{current.Number, current.LockDigest, current.Catalog.Digest}
	}
	return withUnmarked(published, unmarked, current), failures.Err(ctx)
}

// withUnmarked adds the locks whose run could not mark them. That of a run that was killed before the catalog's tag is the newest, or shares its number with the next run's.
func withUnmarked(published, unmarked map[string]Entry, current *Locked) []Entry {
	numbers, newest := map[int]bool{}, 0
	for _, entry := range published {
		numbers[entry.Number], newest = true, max(newest, entry.Number)
	}
	for digest, entry := range unmarked {
		if entry.Number < newest && !numbers[entry.Number] {
			published[digest] = entry
		}
	}
	isLast := func(e Entry) int { // of those of format 1, which all have one number
		if current != nil && (e.LockDigest == current.LockDigest || e.LockDigest == current.Predecessor) {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(published), func(a, b Entry) int {
		return cmp.Or(a.Number-b.Number, isLast(a)-isLast(b), cmp.Compare(a.LockDigest, b.LockDigest))
	})
}

// Read reads and verifies an entry's lock.
func (s Store) Read(ctx context.Context, entry Entry) (*Locked, error) {
	found, err := s.read(ctx, entry.LockDigest, entry.CatalogDigest)
	if err == nil && found.Number != entry.Number {
		err = oci.Invalid("", "it has the number %d", found.Number)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the lock of publication %d of %s: %w", entry.Number, s.Config.Catalog(), err)
	}
	return found, nil
}
