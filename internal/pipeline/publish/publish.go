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
)

// Stage is the publish stage.
type Stage struct {
	Workspace workspace.Workspace
	Store     publication.Store
	Meter     *progress.Meter
}

// Run publishes the lock's catalog. Until its last write, the old catalog stands whole.
func (s Stage) Run(ctx context.Context, plan *workspace.Plan, l *model.Publication) error {
	outputs, err := s.outputs(l)
	if err != nil {
		return err
	}
	if plan.Changed {
		err = s.commit(ctx, plan, l)
	} else {
		_, err = s.current(ctx, plan, l)
	}
	if err != nil {
		return err
	}
	return s.write(outputs)
}

// current is the digest that the catalog's tag names, unless another run has moved it since discover.
func (s Stage) current(ctx context.Context, plan *workspace.Plan, l *model.Publication) (string, error) {
	digest, err := s.Store.Published(ctx)
	if err == nil && digest != plan.Published && digest != l.Catalog.Digest {
		err = fault.Advise(fmt.Errorf("another run has moved %s since discover, so nothing was published", s.Store.Config.Catalog()),
			"run again from discover")
	}
	return digest, err
}

// isSuperseded says whether this very catalog has been published since discover. Its
// lock is then this run's own or a later run's, and must not be rolled back.
func (s Stage) isSuperseded(ctx context.Context, plan *workspace.Plan, l *model.Publication) (bool, error) {
	current, err := s.current(ctx, plan, l)
	if err != nil || current != l.Catalog.Digest {
		return false, err
	}
	standing, err := s.Store.LockOf(ctx, current)
	return standing != "" && standing != plan.PublishedLock, err
}

func (s Stage) commit(ctx context.Context, plan *workspace.Plan, l *model.Publication) error {
	m := s.Store.Mirror
	if err := s.confirm(ctx, plan, l); err != nil {
		return err
	}
	artifact, err := s.Store.Push(ctx, l)
	if err != nil {
		return err
	}
	if err := s.confirmSignature(ctx, s.Store.Subject(artifact.Digest, l.Catalog.Digest)); err != nil {
		return fmt.Errorf("the lock: %w", err)
	}
	if later, err := s.isSuperseded(ctx, plan, l); later || err != nil {
		return err
	}
	for _, tag := range plan.Tags {
		if tag.Move {
			if err := s.point(ctx, tag.Path, tag.Tag, tag.Digest); err != nil {
				return err
			}
		}
	}
	if err := s.point(ctx, l.Catalog.Path, s.Store.Tag(l.Catalog.Digest), artifact.Digest); err != nil {
		return err
	}
	root, err := m.Manifest(ctx, l.Catalog.Path, l.Catalog.Digest)
	if err != nil {
		return err
	}
	// Registries have no compare-and-swap, so the look and the move are kept as close as they can be.
	current, err := s.current(ctx, plan, l)
	if err != nil || current == l.Catalog.Digest {
		return err
	}
	return m.Tag(ctx, l.Catalog.Path, l.Catalog.Destination.Tag, root, current != "")
}

// point makes a tag name a manifest that the mirror holds.
func (s Stage) point(ctx context.Context, path, tag, digest string) error {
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
