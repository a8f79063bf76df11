package parallel

import (
	"context"
	"sync"
)

// Once remembers each key's result. The zero Once is ready to use, and forgets failures.
type Once[K comparable, V any] struct {
	// KeepErrors remembers failures too.
	KeepErrors bool

	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// Do returns the key's result. It runs work unless another call has, or is doing so now.
func (m *Once[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (V, error) {
	m.mu.Lock()
	c, started := m.calls[key]
	if !started {
		if m.calls == nil {
			m.calls = map[K]*call[V]{}
		}
		c = &call[V]{done: make(chan struct{})}
		m.calls[key] = c
	}
	m.mu.Unlock()
	if started {
		select {
		case <-c.done:
			return c.value, c.err
		case <-ctx.Done():
			var none V
			return none, ctx.Err()
		}
	}
	c.value, c.err = work()
	if c.err != nil && !m.KeepErrors {
		m.mu.Lock()
		delete(m.calls, key)
		m.mu.Unlock()
	}
	close(c.done)
	return c.value, c.err
}

// Run is Do for work with no value.
func (m *Once[K, V]) Run(ctx context.Context, key K, work func() error) error {
	_, err := m.Do(ctx, key, func() (none V, err error) { return none, work() })
	return err
}
