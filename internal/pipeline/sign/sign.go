// Package sign signs all that a publication lists, and then its lock.
package sign

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

// Stage is the sign stage.
type Stage struct {
	Store  publication.Store
	Signer signature.Signer
	Meter  *progress.Meter

	written atomic.Int64
}

// Run signs what this key has not signed yet, and counts the signatures that this Stage has written.
// The lock comes last, so that a key's signature on a lock vouches for that key's signatures on all in it.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (written int, err error) {
	contents := pub.Contents()
	if slices.Contains(plan.Signers, s.Signer.Fingerprint()) {
		if !plan.Changed {
			return 0, nil
		}
		contents = slices.DeleteFunc(contents, func(image model.Image) bool { return plan.Reused[image.Key()] })
	}
	bundles := pub.BundlesByImage()
	var failures fault.Collector
	s.Meter.AddTotal(len(contents))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		if err := s.Image(ctx, image); err != nil {
			failures.Add(fault.New(s.Store.Mirror.Repo(image.Path).At(image.Digest).String(), bundles[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	if err := failures.Err(ctx); err != nil {
		return 0, err
	}
	artifact, err := s.Store.PushLock(ctx, pub)
	if err != nil {
		return 0, err
	}
	err = s.sign(ctx, s.Store.LockSubject(artifact.Digest, pub.Catalog.Digest))
	return int(s.written.Load()), err
}

// Image signs an image and each manifest below it, since some runtimes check only the platform's.
func (s *Stage) Image(ctx context.Context, image model.Image) error {
	for _, digest := range image.Digests() {
		if err := s.sign(ctx, signature.Subject{Path: image.Path, Digest: digest}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) sign(ctx context.Context, subject signature.Subject) error {
	wrote, err := s.Signer.Sign(ctx, subject)
	if wrote {
		s.written.Add(1)
	}
	return err
}
