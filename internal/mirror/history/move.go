package history

import (
	"context"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/mirror/verify"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// Options is what Promote and Rollback share.
type Options struct {
	Verify      verify.Options // its Store is the catalog as the config names it
	Publication string         // as History.Find takes it; "" for the default
	DryRun      bool
	Started     time.Time
}

// Moved says where a tag was moved, or would be.
type Moved struct {
	Catalog     string `json:"catalog"` // with that tag
	Digest      string `json:"digest"`
	Publication int    `json:"publication"`
	Previous    int    `json:"previous,omitempty"` // the publication that the tag named
	Changed     bool   `json:"changed"`
	DryRun      bool   `json:"dryRun"`
	Signed      bool   `json:"signed"` // signatures were checked

	Stranded []selection.Stranded `json:"stranded"`
}

func newMoved(o Options, s publication.Store, before, target *publication.Locked) *Moved {
	moved := &Moved{Catalog: s.Config.Catalog().String(), Digest: target.Catalog.Digest, Publication: target.Number, DryRun: o.DryRun, Signed: s.Verifier != nil,
		Changed: before == nil || before.LockDigest != target.LockDigest, Stranded: []selection.Stranded{}}
	if before != nil {
		moved.Previous = before.Number
		moved.Stranded = append(moved.Stranded, selection.StrandedBy(before.Publication, target.Publication)...)
	}
	return moved
}

// whileVerified runs work once a publication has passed verification, and keeps prune from it meanwhile.
func whileVerified(ctx context.Context, o Options, origin publication.Store, target *publication.Locked, writes bool, work func() error) error {
	if err := checkAllowed(origin.Config, target.Publication); err != nil {
		return err
	}
	if writes && !o.DryRun {
		reservation, err := runs.Reserve(ctx, origin, o.Started, target.LockDigest, target.Publication)
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := mirror.WithGrace(ctx)
			defer cancel()
			reservation.End(ctx, origin.Mirror)
		}()
		// A prune may have taken the lock until now.
		if _, err := origin.Read(ctx, publication.Entry{Number: target.Number, LockDigest: target.LockDigest}); err != nil {
			return err
		}
	}
	o.Verify.Store, o.Verify.Quick, o.Verify.Earlier = origin, true, true
	if _, err := verify.Publication(ctx, o.Verify, &publication.Locked{Publication: target.Publication}); err != nil {
		return append(fault.Of(err), fault.Failure{Cause: fmt.Sprintf("publication %d does not pass verification, so no tag was moved", target.Number),
			Next: "a refresh repairs only what the newest publication needs; else choose another with --publication"})
	}
	return work()
}

// checkAllowed refuses a publication that holds what the config has blocked since, or that was made without an image that the mirror had lost.
func checkAllowed(c *config.Config, pub *model.Publication) error {
	images := map[string]model.Image{}
	for _, image := range pub.Images {
		images[image.Key()] = image
	}
	var refused fault.List
	refuse := func(image string, bundles []string, why string) {
		refused = append(refused, fault.Failure{Image: image, Bundles: bundles, Cause: fmt.Sprintf(why, pub.Number), Next: "choose another publication with --publication"})
	}
	check := func(references []model.Reference, bundles ...string) {
		for _, r := range references {
			image, isThere := images[r.Image().Key()]
			if !isThere {
				refuse(r.Source.String(), bundles, "publication %d is incomplete: the mirror had lost this image, and so had upstream")
			} else if c.Block.HasImage(r.Upstream, image.Digests()...) {
				refuse(r.Source.String(), bundles, "publication %d has this image, which the config blocks")
			}
		}
	}
	check(pub.Extra)
	for _, b := range pub.Bundles() {
		if c.Block.HasBundle(b.Name, b.Source, b.SourceDigest) {
			refuse(b.Name, nil, "publication %d has this bundle, which the config blocks")
		}
		check(b.References, b.Name)
	}
	if len(refused) > 0 {
		return refused
	}
	return nil
}

// tagger collects the moves of one command. The catalog's is the last.
type tagger struct {
	mirror *mirror.Mirror
	moves  []mirror.Move
}

func (t *tagger) add(ctx context.Context, path, tag, digest string) error {
	next, err := t.mirror.PlanMove(ctx, path, tag)
	if err != nil || next.From == digest {
		return err
	}
	next.To, err = t.mirror.Manifest(ctx, path, digest)
	if err != nil {
		return fmt.Errorf("%s cannot be moved to %s: %w", t.mirror.Repo(path).Tagged(tag), digest, err)
	}
	t.moves = append(t.moves, next)
	return nil
}

// apply makes the moves, unless another command has moved the catalog's tag since it was read as before, which may be nil.
func (t *tagger) apply(ctx context.Context, s publication.Store, before *publication.Locked) (err error) {
	for n, next := range t.moves {
		if n == 0 || n == len(t.moves)-1 {
			err = checkUnmoved(ctx, s, before, n == 0)
		}
		if err == nil {
			err = t.mirror.Move(ctx, next)
		}
		if err != nil {
			return append(fault.Of(err), t.mirror.MoveBack(ctx, t.moves[:n], func(ctx context.Context, moved mirror.Move) bool {
				now, err := t.mirror.Resolve(ctx, moved.Path, moved.Tag)
				return err == nil && now != moved.To.Digest
			})...)
		}
	}
	return nil
}

// checkUnmoved can compare the lock too, until the command's own moves change that.
func checkUnmoved(ctx context.Context, s publication.Store, before *publication.Locked, withLock bool) error {
	now, err := s.CatalogDigest(ctx)
	isSame := before == nil && now == "" || before != nil && now == before.Catalog.Digest
	if err == nil && isSame && before != nil && withLock {
		now, err = s.LockDigest(ctx, now)
		isSame = now == "" || now == before.LockDigest
	}
	if err == nil && !isSame {
		return fmt.Errorf("%s: %w", s.Config.Catalog(), mirror.ErrMovedMeanwhile)
	}
	return err
}
