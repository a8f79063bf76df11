// Package parallel runs work concurrently: a bounded number of jobs at once, or each key's job once.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each runs work on every item, at most limit at once. One item's failure stops no other; a cancellation does.
func Each[T any](ctx context.Context, limit int, items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = group.Wait()
}

// Run is Each for a list of jobs.
func Run(ctx context.Context, limit int, jobs []func()) {
	Each(ctx, limit, jobs, func(job func()) { job() })
}
