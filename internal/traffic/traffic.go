// Package traffic counts what a piece of work sends and receives. The counter travels in its context.
package traffic

import (
	"context"
	"sync/atomic"
)

// Counter is safe for concurrent use.
type Counter struct {
	Downloaded atomic.Int64 // bytes of answers, other than the mirror's
	Uploaded   atomic.Int64 // bytes of the requests that were answered
	Retries    atomic.Int64
}

type key struct{}

// NewContext returns a context whose requests count in c.
func NewContext(ctx context.Context, c *Counter) context.Context {
	return context.WithValue(ctx, key{}, c)
}

// From is the context's Counter, or one that nobody reads.
func From(ctx context.Context) *Counter {
	if c, ok := ctx.Value(key{}).(*Counter); ok {
		return c
	}
	return &Counter{}
}
