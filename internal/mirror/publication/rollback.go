package publication

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Rollback says that the catalog's tag was moved back from Newest.
type Rollback struct {
	Newest *Locked
	// InForce means that the config is as it was then, so runs must leave the tag alone.
	InForce bool
}

// RollbackTags are the tags that a rollback to a lock puts on the newest lock. The first ties it to this config:
// the machine that rolls back need not have the config of the one that published.
func (s Store) RollbackTags(lockDigest, newestLock string) (ofConfig, ofLock string) {
	return s.tag("rollback-", ref.Digest([]byte(lockDigest+newestLock+s.Config.Hash()))), s.tag("rollback-", lockDigest)
}

// Rollback is nil unless a rollback has made a publication the current one.
func (s Store) Rollback(ctx context.Context, current *Locked) (*Rollback, error) {
	_, tag := s.RollbackTags(current.LockDigest, "")
	has, err := s.Mirror.HasTag(ctx, s.Path(), tag)
	if !has || err != nil {
		return nil, err
	}
	newest, err := s.read(ctx, tag, "")
	if isUnusable(err) {
		return nil, fault.Advise(fmt.Errorf("%s is rolled back, and the lock at the tag %s cannot be used: %w", s.Config.Catalog(), tag, err), "delete that tag to end the rollback, or "+resetLock)
	} else if err != nil {
		return nil, err
	}
	tag, _ = s.RollbackTags(current.LockDigest, newest.LockDigest)
	has, err = s.Mirror.HasTag(ctx, s.Path(), tag)
	return &Rollback{Newest: newest, InForce: has || newest.ConfigHash == s.Config.Hash()}, err
}

// Cumulative is the current publication, with what later ones left behind before a rollback: clusters may run their versions, and request their files.
func (r *Rollback) Cumulative(current *model.Publication) *model.Publication {
	if r == nil {
		return current
	}
	pub, newest := current.Clone(), r.Newest
	pub.Imports = newest.Imports
	pub.Tags, pub.MountHints = overlay(newest.Tags, pub.Tags), overlay(pub.MountHints, newest.MountHints)
	pub.Files = slices.Clone(pub.Files)
	for _, file := range newest.Files {
		if !slices.ContainsFunc(pub.Files, func(known model.File) bool { return known.ServedAt("") == file.ServedAt("") && known.URL == file.URL }) {
			pub.Files = append(pub.Files, file)
		}
	}
	for _, later := range newest.Packages {
		n := slices.IndexFunc(pub.Packages, func(pkg model.Package) bool { return pkg.Name == later.Name })
		if n < 0 {
			n, pub.Packages = len(pub.Packages), append(pub.Packages, model.Package{Name: later.Name})
		}
		earlier := slices.DeleteFunc(slices.Clone(pub.Packages[n].History), func(release model.Release) bool {
			return slices.ContainsFunc(later.History, func(known model.Release) bool { return known.Name == release.Name })
		})
		pub.Packages[n].History = slices.Concat(earlier, later.History)
	}
	return pub
}

func overlay[V any](below, above map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}
