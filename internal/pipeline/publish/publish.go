// Package publish confirms that all is present and signed, moves the catalog's
// tag, and writes what the cluster and its owner need.
package publish

import (
	"context"
	"fmt"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

// Stage is the publish stage.
type Stage struct {
	Workspace workspace.Workspace
	Store     publication.Store
	Signer    signature.Signer // nil unless this process has signed
	Meter     *progress.Meter
}

// Run publishes the catalog, and returns the run's summary. Until its last write, the old catalog is intact.
func (s Stage) Run(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (summary string, err error) {
	outputs, err := s.outputs(pub)
	if err != nil {
		return "", err
	}
	summary, err = s.summary(plan, pub)
	if err != nil {
		return "", err
	}
	if plan.Changed {
		err = s.commit(ctx, plan, pub)
	} else {
		_, err = s.current(ctx, plan, pub)
	}
	if err != nil {
		return "", err
	}
	return summary, s.write(outputs)
}

// current is the digest that the catalog's tag names, unless another run has moved it since discover.
func (s Stage) current(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (string, error) {
	digest, err := s.Store.CatalogDigest(ctx)
	if err == nil && digest != plan.Previous.CatalogDigest && digest != pub.Catalog.Digest {
		err = fault.Advise(fmt.Errorf("another run has moved %s since discover, so nothing was published", s.Store.Config.Catalog()),
			"run again from discover")
	}
	return digest, err
}

// isSuperseded says whether this very catalog has been published since discover. Its
// lock is then this run's own or a later run's, and must not be rolled back.
func (s Stage) isSuperseded(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (bool, error) {
	current, err := s.current(ctx, plan, pub)
	if err != nil || current != pub.Catalog.Digest {
		return false, err
	}
	lockDigest, err := s.Store.LockDigest(ctx, current)
	return lockDigest != "" && lockDigest != plan.Previous.LockDigest, err
}

func (s Stage) commit(ctx context.Context, plan *workspace.Plan, pub *model.Publication) error {
	m := s.Store.Mirror
	if err := s.confirm(ctx, plan, pub); err != nil {
		return err
	}
	artifact, err := s.Store.PushLock(ctx, pub)
	if err != nil {
		return err
	}
	if err := s.confirmSignature(ctx, s.Store.LockSubject(artifact.Digest, pub.Catalog.Digest)); err != nil {
		return fmt.Errorf("the lock: %w", err)
	}
	if later, err := s.isSuperseded(ctx, plan, pub); later || err != nil {
		return err
	}
	for _, tag := range plan.Tags {
		if tag.Move {
			if err := s.setTag(ctx, tag.Path, tag.Tag, tag.Digest); err != nil {
				return err
			}
		}
	}
	if err := s.setTag(ctx, pub.Catalog.Path, s.Store.LockTag(pub.Catalog.Digest), artifact.Digest); err != nil {
		return err
	}
	root, err := m.Manifest(ctx, pub.Catalog.Path, pub.Catalog.Digest)
	if err != nil {
		return err
	}
	// Registries have no compare-and-swap, so the check and the move are kept as close as they can be.
	current, err := s.current(ctx, plan, pub)
	if err != nil || current == pub.Catalog.Digest {
		return err
	}
	return m.Tag(ctx, pub.Catalog.Path, pub.Catalog.Destination.Tag, root, current != "")
}

// setTag makes a tag name a manifest that the mirror holds.
func (s Stage) setTag(ctx context.Context, path, tag, digest string) error {
	m := s.Store.Mirror
	current, err := m.Resolve(ctx, path, tag)
	if err != nil || current == digest {
		return err
	}
	manifest, err := m.Manifest(ctx, path, digest)
	if err != nil {
		return err
	}
	return m.Tag(ctx, path, tag, manifest, current != "")
}
