package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// maxPlans bounds how often in a row other commands may outdate a plan before anything of it is deleted.
const maxPlans = 10

var errOutdated = errors.New("another command has written to the mirror")

// apply records what it may delete, so that runs know when to wait and the next prune can finish the work.
func (r *pruner) apply(ctx context.Context, first *plan) (*Result, error) {
	if len(first.unneeded) == 0 && !slices.ContainsFunc(first.entries, first.isOwnPrune) {
		result := first.result(nil)
		result.Applied = true
		return result, nil
	}
	m := first.store.Mirror
	record, only := runs.Run{Catalog: first.store.Name(), Started: r.Started, Tags: map[string]string{}}, map[location]bool{}
	for _, unneeded := range first.unneeded {
		for _, digest := range append([]string{unneeded.digest}, unneeded.subjects...) {
			if at := (location{unneeded.path, digest}); !only[at] {
				only[at], record.Images = true, append(record.Images, at.key())
			}
		}
		for _, tag := range unneeded.Tags {
			record.Tags[unneeded.path+":"+tag] = unneeded.digest
		}
	}
	own, err := runs.StartPrune(ctx, m, record)
	if err != nil {
		return nil, fmt.Errorf("prune cannot record itself in %s, so nothing was deleted: %w", m.Repo(ref.RunsPath), err)
	}
	last, deleted, err := r.deleteAll(ctx, first, own, only)
	result := last.result(append(deleted, last.unneeded...))
	result.Pruned = last.pruned(first.history.Entries)
	if err != nil {
		if isRefusal(err) { // no request is still on its way, so runs need not wait
			own.End(ctx, m)
		}
		return result, err
	}
	result.Applied, result.BlobsRemain = true, last.servesFreedBlob(ctx, deleted)
	last.deleteRecords(ctx, own)
	return result, nil
}

func (p *plan) isOwnPrune(e runs.Entry) bool {
	return e.Kind == runs.KindPrune && e.IsOf(p.store.Name())
}

func isRefusal(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, store.ErrNoAccess) || errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrForbidden)
}

// deleteAll plans again whenever another command shows. It returns the last plan, with what is left of it.
func (r *pruner) deleteAll(ctx context.Context, first *plan, own runs.Entry, only map[location]bool) (p *plan, deleted []Manifest, err error) {
	r.Deleting.AddTotal(len(first.unneeded))
	p = first
	for tries := 1; ; tries++ {
		w := &watch{plan: p, own: own}
		err := w.deleteInOrder(ctx)
		for _, m := range p.unneeded {
			if m.Deleted {
				deleted, tries = append(deleted, m), 0
			}
		}
		p.unneeded = slices.DeleteFunc(p.unneeded, func(m Manifest) bool { return m.Deleted })
		if !errors.Is(err, errOutdated) {
			return p, deleted, err
		}
		if tries == maxPlans {
			return p, deleted, fault.Advise(fmt.Errorf("%w each time that prune had read it", errOutdated), "run again when fewer runs are in progress")
		}
		logging.From(ctx).Info("another command has written to the mirror; reading it again")
		next, err := r.plan(ctx, only)
		if err != nil {
			return p, deleted, err
		}
		if slices.ContainsFunc(next.entries, func(e runs.Entry) bool {
			return next.isOwnPrune(e) && e.Tag != own.Tag && !slices.ContainsFunc(first.entries, func(known runs.Entry) bool { return known.Tag == e.Tag })
		}) {
			own.End(ctx, p.store.Mirror)
			return p, deleted, fault.Advise(errors.New("another prune of this catalog has started"), "run again once it has ended")
		}
		p = next
	}
}

// watch deletes only for as long as the records are as the plan saw them.
type watch struct {
	*plan
	own runs.Entry

	mu     sync.Mutex
	looked time.Time
}

// lease returns the time by which a deletion must be done.
func (w *watch) lease(ctx context.Context) (time.Time, error) {
	m := w.store.Mirror
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); now.Sub(w.looked) > m.PruneLease/30 {
		entries, err := runs.List(ctx, m)
		if err != nil {
			return time.Time{}, err
		}
		if !slices.ContainsFunc(entries, func(e runs.Entry) bool { return e.Tag == w.own.Tag }) {
			return time.Time{}, fault.Advise(fmt.Errorf("the record of this prune is no longer listed in %s", m.Repo(ref.RunsPath)), "run again")
		}
		if !slices.Equal(w.others(entries), w.others(w.entries)) {
			return time.Time{}, errOutdated
		}
		w.looked = now
	}
	return w.looked.Add(mirror.DeleteWithin), nil
}

func (w *watch) others(entries []runs.Entry) (tags []string) {
	for _, e := range entries {
		if e.Tag != w.own.Tag {
			tags = append(tags, fmt.Sprint(e.Tag, e.Done))
		}
	}
	return tags
}

func (w *watch) deleteInOrder(ctx context.Context) error {
	if _, err := w.lease(ctx); err != nil { // even with nothing to delete, since the records go next
		return err
	}
	for start := 0; start < len(w.unneeded); {
		var batch []*Manifest
		for n := start; n < len(w.unneeded) && w.unneeded[n].order == w.unneeded[start].order && (start > 0 || n == 0); n++ { // the first shows whether the registry deletes at all
			batch = append(batch, &w.unneeded[n])
		}
		if err := w.deleteBatch(ctx, batch); err != nil {
			return err
		}
		start += len(batch)
	}
	return nil
}

func (w *watch) deleteBatch(ctx context.Context, batch []*Manifest) error {
	starting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var failures fault.Collector
	parallel.Each(starting, w.store.Config.Network.Concurrency, batch, func(unneeded *Manifest) {
		deadline, err := w.lease(ctx)
		if err != nil {
			stop(err)
			return
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if err := w.store.Mirror.Delete(ctx, unneeded.path, unneeded.digest); err != nil {
			failures.Add(fault.New(unneeded.Image, nil, explainDelete(err)))
			return
		}
		unneeded.Deleted = true
		w.Deleting.Done()
	})
	err := failures.Err(ctx)
	if err == nil {
		return context.Cause(starting)
	}
	w.looked = time.Time{}
	if _, lookErr := w.lease(ctx); errors.Is(lookErr, errOutdated) && !errors.Is(err, context.DeadlineExceeded) { // a run may have pushed it again
		return lookErr
	}
	return err
}

func explainDelete(err error) error {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return fault.Advise(fmt.Errorf("the registry cannot delete: %w", err),
			"enable deletion (for distribution, storage.delete.enabled), or delete the listed manifests in that order with the registry's own tools")
	case isRefusal(err):
		return fault.Advise(fmt.Errorf("it cannot be deleted: %w", err), "use an account that may delete, and lift any rule that makes its tags immutable")
	}
	return fault.Advise(fmt.Errorf("it cannot be deleted: %w", err), "run prune again, which finishes the work")
}

func (p *plan) servesFreedBlob(ctx context.Context, deleted []Manifest) bool {
	for _, m := range deleted {
		for _, blob := range m.content.blobs {
			if !p.usedBlobs[blob.Digest] {
				has, _ := p.store.Mirror.HasBlob(ctx, m.path, blob.Digest)
				return has
			}
		}
	}
	return false
}

// deleteRecords deletes this catalog's records that have served their purpose, and this prune's last.
// The newest run's stays, since other catalogs find this one by it; and all do while a live run has spared what they lead to.
func (p *plan) deleteRecords(ctx context.Context, own runs.Entry) {
	m := p.store.Mirror
	err := runs.AwaitEarlierPrunes(ctx, m, own)
	var newest time.Time
	for _, e := range p.entries {
		if e.Kind == runs.KindRun && e.IsOf(p.store.Name()) && p.hasEnded(e) {
			newest = e.Started
		}
	}
	var tags []string
	for _, e := range p.entries { // reservations come before runs, by whose records they may have ended
		isSpent := e.Kind == runs.KindPrune || len(p.live) == 0 && p.hasEnded(e) && (e.Kind != runs.KindRun || e.Started.Before(newest))
		if isSpent && e.IsOf(p.store.Name()) && e.Tag != own.Tag {
			tags = append(tags, e.Tag)
		}
	}
	for _, tag := range append(tags, own.Tag) {
		if err == nil {
			err = deleteTagged(ctx, m, tag)
		}
	}
	if err != nil {
		logging.From(ctx).Warn(fmt.Sprintf("the records of ended runs stay in %s: %v", m.Repo(ref.RunsPath), err))
		own.End(ctx, m)
	}
}

func deleteTagged(ctx context.Context, m *mirror.Mirror, tag string) error {
	digest, err := m.Resolve(ctx, ref.RunsPath, tag)
	if digest == "" {
		return err
	}
	return m.Delete(ctx, ref.RunsPath, digest)
}
