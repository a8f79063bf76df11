package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// WithGrace returns a context that outlives a signal, so that no tag is left in doubt. A pod gets 30 s after SIGTERM.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(20*time.Second, cancel) })
	return grace, func() {
		stop()
		cancel()
	}
}

// Move is one tag that has to name another manifest.
type Move struct {
	Path, Tag string
	From      string // a digest; "" if the tag does not exist, or is withheld
	Withheld  bool   // the registry's policy forbids reading what the tag names
	To        *oci.Manifest
}

// ErrMovedMeanwhile means that someone else has given a tag another digest.
var ErrMovedMeanwhile = errors.New("it was moved by another command at the same time")

// PlanMove reads what a tag names now, and leaves To for the caller to set.
func (m *Mirror) PlanMove(ctx context.Context, path, tag string) (Move, error) {
	from, err := m.Resolve(ctx, path, tag)
	if errors.Is(err, store.ErrPolicy) {
		return Move{Path: path, Tag: tag, Withheld: true}, nil
	}
	return Move{Path: path, Tag: tag, From: from}, err
}

// Move judges by what the tag names afterwards: a PUT can succeed and lose its response, or the other way round.
func (m *Mirror) Move(ctx context.Context, next Move) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := WithGrace(ctx)
	defer cancel()
	putErr := m.Tag(ctx, next.Path, next.Tag, next.To, next.From != "" || next.Withheld)
	if m.WasReadBack(next.Path, next.Tag) {
		return nil
	}
	now, err := m.Resolve(ctx, next.Path, next.Tag)
	name := m.Repo(next.Path).Tagged(next.Tag)
	switch {
	case now == next.To.Digest, errors.Is(err, store.ErrPolicy) && !next.Withheld: // it could be read before, so it has moved
		return nil
	case putErr != nil:
		return putErr
	case err != nil: // failing would claim that the tag has not moved
		logging.From(ctx).Warn(fmt.Sprintf("the registry accepted %s, but it could not be read back: %v; check it with recatalog verify", name, err))
		return nil
	case now == next.From:
		return fault.Advise(fmt.Errorf("the registry accepted %s, but did not store it", name), "check the registry's log and its free space")
	}
	return fmt.Errorf("%s: %w", name, ErrMovedMeanwhile)
}

// TakeUpstreams is the way past an image that the registry's policy withholds.
const TakeUpstreams = "run with --refresh to take the one that upstream has now"

// MoveBack undoes moves, last first, except for those that are to stay. A tag that was created stays in any case.
func (m *Mirror) MoveBack(ctx context.Context, done []Move, stays func(context.Context, Move) bool) (failures fault.List) {
	ctx, cancel := WithGrace(ctx)
	defer cancel()
	for _, moved := range slices.Backward(done) {
		if moved.From == "" && !moved.Withheld || stays(ctx, moved) {
			continue
		}
		name := m.Repo(moved.Path).Tagged(moved.Tag).String()
		if moved.Withheld { // only the registry has the old manifest
			failures = append(failures, fault.Failure{Image: name, Next: TakeUpstreams,
				Cause: "it could not be moved back, since the registry's policy forbids reading the image that it named"})
			continue
		}
		old, err := m.Manifest(ctx, moved.Path, moved.From)
		if err == nil {
			err = m.Tag(ctx, moved.Path, moved.Tag, old, true)
		}
		if err != nil {
			failures = append(failures, fault.New(name, nil, fmt.Errorf("it could not be moved back to %s: %w", moved.From, err)))
		}
	}
	return failures
}
