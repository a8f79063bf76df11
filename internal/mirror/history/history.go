// Package history lists a catalog's publications, and moves its tags among them. It copies nothing, and needs no private key.
package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// History is a catalog's publications at one moment.
type History struct {
	// Origin is the catalog that runs publish, even if the config names a promoted tag.
	Origin  publication.Store
	Entries []publication.Entry // oldest first; there is at least one
	Current *publication.Locked // what Origin's tag names; nil if that tag is lost
}

// Read finds the publications.
func Read(ctx context.Context, s publication.Store) (*History, error) {
	origin, err := s.Origin(ctx)
	if err != nil {
		return nil, err
	}
	h := &History{Origin: origin}
	var currentErr error
	h.Current, currentErr = origin.Current(ctx)
	if errors.Is(currentErr, publication.ErrNone) {
		h.Current = nil
	} else if currentErr != nil {
		return nil, currentErr
	}
	h.Entries, err = origin.Index(ctx, h.Current)
	if err == nil && len(h.Entries) == 0 {
		err = currentErr
	}
	return h, err
}

// Newest is the last publication, which a rollback does not change.
func (h *History) Newest() publication.Entry { return h.Entries[len(h.Entries)-1] }

// Find reads the publication with a number or a catalog digest, or the one that a tag of the catalog's path names.
func (h *History) Find(ctx context.Context, name string) (*publication.Locked, error) {
	number, notNumber := strconv.Atoi(name)
	for _, entry := range slices.Backward(h.Entries) {
		if notNumber == nil && entry.Number == number || entry.CatalogDigest == name {
			return h.Origin.Read(ctx, entry)
		}
	}
	tags, err := h.Origin.Tags(ctx)
	if _, isTag := tags[name]; isTag {
		return h.Origin.At(name).Current(ctx)
	} else if err != nil {
		return nil, err
	}
	why := ""
	if notNumber == nil && number > 0 && number < h.Newest().Number {
		why = ", which may have been pruned"
	}
	return nil, fault.Usagef("%s has no publication %q%s; give a number from recatalog history, or one of the tags: %s",
		h.Origin.Config.Catalog(), name, why, strings.Join(slices.Sorted(maps.Keys(tags)), ", "))
}

// Before reads the last publication before another for which matches holds. It is nil if there is none.
func (h *History) Before(ctx context.Context, later *publication.Locked, matches func(publication.Entry) bool) (*publication.Locked, error) {
	n := slices.IndexFunc(h.Entries, func(e publication.Entry) bool { return e.LockDigest == later.LockDigest })
	for _, entry := range slices.Backward(h.Entries[:max(n, 0)]) {
		if matches(entry) {
			return h.Origin.Read(ctx, entry)
		}
	}
	return nil, nil
}

// Listing is history's JSON output.
type Listing struct {
	Catalog      string        `json:"catalog"`
	RolledBack   bool          `json:"rolledBack"` // and runs with this config publish nothing
	Publications []Publication `json:"publications"`
}

// Publication is one line of a Listing.
type Publication struct {
	Number int        `json:"number"`
	Time   *time.Time `json:"time"` // null for a lock of format 1
	Digest string     `json:"digest"`
	Tags   []string   `json:"tags"`
	Lock   string     `json:"lock"`

	Packages int `json:"packages"`
	Bundles  int `json:"bundles"`
	Images   int `json:"images"`

	Problem string `json:"problem,omitempty"` // why its lock does not verify; all else is then only claimed
}

// locksInMemory bounds the locks that are read at a time. A large catalog's takes 100 MB.
const locksInMemory = 2

// List reads and verifies every lock.
func (h *History) List(ctx context.Context) (*Listing, error) {
	tags, err := h.tagsByLock(ctx)
	if err != nil {
		return nil, err
	}
	listing := &Listing{Catalog: h.Origin.Config.Catalog().String(), Publications: make([]Publication, len(h.Entries))}
	if h.Current != nil {
		rollback, err := h.Origin.Rollback(ctx, h.Current)
		if err != nil {
			return nil, err
		}
		listing.RolledBack = rollback != nil && rollback.InForce
	}
	var failures fault.Collector
	var jobs []func()
	for n, entry := range h.Entries {
		jobs = append(jobs, func() {
			p := &listing.Publications[n]
			*p = Publication{Number: entry.Number, Digest: entry.CatalogDigest, Lock: entry.LockDigest, Tags: append([]string{}, tags[entry.LockDigest]...)}
			locked, err := h.Origin.Read(ctx, entry)
			switch {
			case errors.Is(err, store.ErrUnavailable):
				failures.AddError(err)
			case err != nil:
				p.Problem = fault.Of(err).Error()
			default:
				counts := locked.Count()
				p.Packages, p.Bundles, p.Images = counts.Packages, counts.Bundles, counts.Images
				if !locked.Time.IsZero() {
					p.Time = new(locked.Time)
				}
			}
		})
	}
	parallel.Run(ctx, locksInMemory, jobs)
	return listing, failures.Err(ctx)
}

func (h *History) tagsByLock(ctx context.Context) (map[string][]string, error) {
	promoted, err := h.Origin.Promotions(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the tags of %s: %w", h.Origin.Config.Catalog().Name(), err)
	}
	tags := map[string][]string{}
	if h.Current != nil {
		promoted = slices.Insert(promoted, 0, h.Current)
	}
	for _, locked := range promoted {
		tags[locked.LockDigest] = append(tags[locked.LockDigest], locked.Tag)
	}
	return tags, nil
}
