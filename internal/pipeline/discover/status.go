package discover

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/trust"
)

// Status says whether a run would change anything.
type Status struct {
	Changed   bool
	Reasons   []string
	Source    string // upstream's digest
	Published string // the catalog's digest
	Held      int    // packages that the last run held back
	Outdated  int    // bundles built by older rules, which --refresh would rebuild

	// RolledBack means that a rollback is in force, so a run publishes nothing whatever has changed.
	RolledBack bool

	lockDigest string // of the published lock, verified or not
	number     int    // and the number that it claims
	unlocked   bool   // the published catalog is ours, but its own lock is lost
	lost       lost
	last       *publication.Locked // nil if there is none, or under ResetLock
	rollback   *publication.Rollback
	trust      *trust.Policy
}

// publication is the last one, or an empty one.
func (s *Status) publication() *model.Publication {
	if s.last == nil {
		return &model.Publication{}
	}
	return s.last.Publication
}

// Check compares upstream and the config with the lock. It costs upstream one look-up, and one for each pending read. It writes nothing.
func (s *Stage) Check(ctx context.Context) (*Status, error) { return s.compare(ctx, false) }

func (s *Stage) compare(ctx context.Context, mayWrite bool) (*Status, error) {
	policy, err := trust.Load(s.Config)
	if err != nil {
		return nil, err
	}
	status := &Status{Reasons: []string{}, trust: policy}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if s.Import != nil {
			status.Source = s.Import.Source.Digest
			return nil
		}
		status.Source, err = resolve.SourceDigest(groupCtx, s.Config, s.Upstream)
		return err
	})
	group.Go(func() error { return s.readLock(groupCtx, status) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if status.rollback != nil && status.rollback.InForce && !s.Resume {
		status.RolledBack, status.Held = true, status.last.Count().Held
		return status, nil
	}
	if s.Import != nil {
		if err := admit(s.Import, status.rollback.Cumulative(status.publication())); err != nil {
			return nil, err
		}
	}
	because := func(applies bool, reason string) {
		if applies {
			status.Reasons = append(status.Reasons, reason)
		}
	}
	because(status.Published == "" && status.last == nil, "nothing is published yet")
	because(status.unlocked, "the mirror has lost the catalog's lock")
	because(s.Refresh, "--refresh was given")
	because(s.ResetLock, "--reset-lock was given")
	because(status.rollback != nil, "the rollback has ended")
	if last := status.last; last != nil {
		because(last.Source.Digest != status.Source, "the upstream catalog has changed")
		because(s.Import != nil && !isLastImport(s.Import, last.Publication), "there is something new to import")
		because(last.ConfigHash != s.Config.Hash(), "the config has changed")
		because(s.Import == nil && last.ConfigHash == s.Config.Hash() && last.TrustHash != policy.Hash(), "a file of a trust rule has changed")
		because(s.hasNewKey(last), "there is a new signing key")
		because(s.Store.Verifier != nil && len(last.Signers) == 0, "no trusted key has signed the lock")
		because(status.Published == "", "the mirror has lost the catalog's tag")
		because(last.Recovered && status.Published == last.Catalog.Digest, "the mirror has lost the lock's tag")
		because(status.lost.count() > 0, "the mirror has lost "+english.Plural(status.lost.count(), "image, signature or tag", "images, signatures or tags"))
		because(last.Rules < repoint.RulesVersion && leftBundleOut(last.Publication), "this recatalog has newer rules than the one that left a bundle out")
		if len(status.Reasons) == 0 { // else the run asks anyway
			status.Reasons = append(status.Reasons, s.retry(ctx, last.Pending, mayWrite)...)
		}
		status.Held = last.Count().Held
		for _, bundle := range last.Bundles() {
			if bundle.Rules < repoint.RulesVersion {
				status.Outdated++
			}
		}
	}
	status.Changed = len(status.Reasons) > 0
	logging.From(ctx).Debug("compared with the lock", "changed", status.Changed, "reasons", status.Reasons, "source", status.Source, "published", status.Published)
	return status, context.Cause(ctx)
}

func (s *Stage) readLock(ctx context.Context, status *Status) (err error) {
	status.Published, err = s.Store.CatalogDigest(ctx)
	if err != nil {
		return err
	}
	if s.ResetLock {
		status.lockDigest, status.number, err = s.Store.Peek(ctx, status.Published)
		return err
	}
	status.last, status.unlocked, err = s.Store.Last(ctx, status.Published)
	if err != nil || status.last == nil {
		return err
	}
	if status.last.IsPromoted() {
		return fault.Usagef("%s is promoted from the tag %s, and no run publishes it; name that tag in destination.catalog, and move this one with recatalog promote",
			s.Config.Catalog(), status.last.Catalog.Destination.Tag)
	}
	status.lockDigest = status.last.LockDigest
	status.rollback, err = s.Store.Rollback(ctx, status.last)
	if err != nil {
		return err
	}
	status.lost, err = s.findLost(ctx, status.last.Publication)
	return err
}

// hasNewKey detects a key rotation. Without the private key, its only sign is a public key that the last run did not know.
func (s *Stage) hasNewKey(last *publication.Locked) bool {
	if s.Store.Verifier == nil {
		return false
	}
	if s.SigningKey != "" {
		return !slices.Contains(last.Signers, s.SigningKey)
	}
	return slices.ContainsFunc(s.Store.Verifier.Fingerprints(), func(key string) bool {
		return !slices.Contains(last.TrustedKeys, key) && !slices.Contains(last.Signers, key)
	})
}
