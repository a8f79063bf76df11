// Package sign signs all that a lock lists, and then the lock.
package sign

import (
	"context"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
)

// Stage is the sign stage.
type Stage struct {
	Store publication.Store
	Meter *progress.Meter
}

// Run signs what this key has not signed yet. The lock comes last, so that a
// key's signature on a lock vouches for that key's signatures on all in it.
func (s Stage) Run(ctx context.Context, plan *workspace.Plan, l *model.Publication) error {
	notary := s.Store.Notary
	if notary == nil {
		return nil
	}
	if err := notary.Keys.CanSign(); err != nil {
		return err
	}
	contents := l.Contents()
	if slices.Contains(plan.Signers, notary.Keys.Own()) {
		if !plan.Changed {
			return nil
		}
		carried := plan.CarriedKeys()
		contents = slices.DeleteFunc(contents, func(image model.Image) bool { return carried[image.Key()] })
	}
	users := l.BundlesByImage()
	var failures fault.Collector
	s.Meter.Expect(len(contents))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		if err := notary.SignImage(ctx, image); err != nil {
			failures.Add(fault.New(s.Store.Mirror.Repo(image.Path).At(image.Digest).String(), users[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	if err := failures.Err(ctx); err != nil {
		return err
	}
	artifact, err := s.Store.Push(ctx, l)
	if err != nil {
		return err
	}
	return notary.Sign(ctx, s.Store.Subject(artifact.Digest, l.Catalog.Digest))
}
