package fault

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Collector gathers the failures of concurrent work. The zero value is ready to use.
type Collector struct {
	mu   sync.Mutex
	list List
}

// Add records failures.
func (c *Collector) Add(failures ...Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, failures...)
}

// AddError records the failures of err, which may be nil.
func (c *Collector) AddError(err error) {
	if err != nil {
		c.Add(Of(err)...)
	}
}

// Err is nil, or a sorted List with one entry for each image and cause. After a
// cancellation it is that alone, since the failures only follow from it.
func (c *Collector) Err(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortStableFunc(c.list, func(a, b Failure) int { return cmp.Or(cmp.Compare(a.Image, b.Image), cmp.Compare(a.Cause, b.Cause)) })
	var merged List
	for _, failure := range c.list {
		if n := len(merged) - 1; n >= 0 && merged[n].Image == failure.Image && merged[n].Cause == failure.Cause {
			failure.Bundles = slices.Concat(merged[n].Bundles, failure.Bundles)
			merged = merged[:n]
		}
		failure.Bundles = slices.Compact(slices.Sorted(slices.Values(failure.Bundles)))
		merged = append(merged, failure)
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}
