package publication

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// PromotedTag leads from a catalog digest to its lock, where the catalog's tag was set by promote. It is written first.
func (s Store) PromotedTag(catalogDigest string) string { return s.tag("promoted-", catalogDigest) }

// HasOwnLocks says whether a run has ever published under the catalog's tag.
func (s Store) HasOwnLocks(ctx context.Context) (bool, error) {
	own, err := s.tags(ctx, s.isOwnTag)
	return len(own) > 0, err
}

// promoted finds the lock that another tag of this path published a digest with, or nil. A tag that was set with another tool counts too.
func (s Store) promoted(ctx context.Context, catalogDigest string) (*Locked, error) {
	found, err := s.Unverified(ctx, s.PromotedTag(catalogDigest))
	if mirror.IsAbsent(err) {
		found, err = s.ofSibling(ctx, catalogDigest)
	}
	if found == nil && err == nil {
		return nil, nil
	}
	if err == nil && found.Catalog.Digest != catalogDigest {
		err = errOtherCatalog()
	}
	if err == nil {
		err = s.Verify(ctx, found)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the lock of %s: %w", s.Config.Catalog(), err)
	}
	return found, nil
}

func (s Store) ofSibling(ctx context.Context, catalogDigest string) (*Locked, error) {
	isOwn, err := s.HasOwnLocks(ctx)
	if isOwn || err != nil {
		return nil, err
	}
	tags, err := s.tags(ctx, func(tag string) bool {
		return lockTagPattern.MatchString(tag) && strings.HasSuffix(tag, ref.Hex(catalogDigest))
	})
	if len(tags) == 0 || err != nil {
		return nil, err
	}
	return s.Unverified(ctx, tags[0])
}

// Tags maps each tag of the catalog's path that clusters may follow to its digest. That is "" where the registry's policy forbids reading it.
func (s Store) Tags(ctx context.Context) (map[string]string, error) {
	tags, err := s.tags(ctx, func(tag string) bool { return !ref.IsReservedTag(tag) })
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var failures fault.Collector
	digests := map[string]string{}
	parallel.Each(ctx, s.Config.Network.Concurrency, tags, func(tag string) {
		digest, err := s.At(tag).CatalogDigest(ctx)
		if !errors.Is(err, store.ErrPolicy) {
			failures.AddError(err)
		}
		mu.Lock()
		defer mu.Unlock()
		if digest != "" || err != nil {
			digests[tag] = digest
		}
	})
	return digests, failures.Err(ctx)
}

// Promotions reads the lock of each promoted tag of the catalog's path, and does not verify them.
func (s Store) Promotions(ctx context.Context) (all []*Locked, err error) {
	digests, err := s.Tags(ctx)
	if err != nil {
		return nil, err
	}
	s.Verifier = nil
	for _, tag := range slices.Sorted(maps.Keys(digests)) {
		isOwn, err := s.At(tag).HasOwnLocks(ctx)
		if err != nil {
			return nil, err
		}
		if isOwn {
			continue
		}
		if digests[tag] == "" {
			return nil, fault.Advise(fmt.Errorf("the registry's policy forbids reading %s", s.At(tag).Config.Catalog()), "have it allow that catalog, or promote another")
		}
		found, err := s.At(tag).promoted(ctx, digests[tag])
		if err != nil {
			return nil, err
		}
		if found != nil {
			all = append(all, found)
		}
	}
	return all, nil
}

// Origin is the catalog that runs publish: this one, or the one that its tag was promoted from.
func (s Store) Origin(ctx context.Context) (Store, error) {
	isOwn, err := s.HasOwnLocks(ctx)
	if isOwn || err != nil {
		return s, err
	}
	current, err := s.Current(ctx)
	if err != nil {
		return s, err
	}
	return s.At(current.Catalog.Destination.Tag), nil
}
