package parallel_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/recatalog/recatalog/internal/parallel"
)

func TestEachRunsEveryItemWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started, sum atomic.Int64
		release := make(chan struct{})
		go func() {
			synctest.Wait()
			if n := started.Load(); n != 2 {
				t.Errorf("%d items ran at once, want 2", n)
			}
			close(release)
		}()
		parallel.Each(t.Context(), 2, []int64{1, 2, 4, 8, 16}, func(item int64) {
			started.Add(1)
			<-release
			sum.Add(item)
		})
		if sum.Load() != 31 {
			t.Errorf("the items that ended sum to %d, want 31", sum.Load())
		}
	})
}

func TestCancellationStartsNoMoreJobs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var ran atomic.Int64
	parallel.Run(ctx, 1, slices.Repeat([]func(){func() {
		ran.Add(1)
		cancel()
	}}, 10))
	if n := ran.Load(); n < 1 || n > 2 { // one may have been waiting for its turn
		t.Errorf("%d jobs ran", n)
	}
}

func TestOnceSharesOneResultForEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once parallel.Once[string, string]
		var runs atomic.Int64
		var callers sync.WaitGroup
		release := make(chan struct{})
		for _, key := range []string{"a", "b", "a", "b", "a"} {
			callers.Go(func() {
				got, err := once.Do(t.Context(), key, func() (string, error) {
					runs.Add(1)
					<-release
					return "value of " + key, nil
				})
				if err != nil || got != "value of "+key {
					t.Errorf("%s: got %q, %v", key, got, err)
				}
			})
		}
		synctest.Wait()
		close(release)
		callers.Wait()
		if runs.Load() != 2 {
			t.Errorf("%d runs", runs.Load())
		}
	})
}

func TestOnceRetriesAFailureUnlessItKeepsErrors(t *testing.T) {
	denied := errors.New("denied")
	for keep, want := range map[bool]error{false: nil, true: denied} {
		once := parallel.Once[string, struct{}]{KeepErrors: keep}
		first := once.Run(t.Context(), "a", func() error { return denied })
		second := once.Run(t.Context(), "a", func() error { return nil })
		if !errors.Is(first, denied) || !errors.Is(second, want) {
			t.Errorf("KeepErrors %v: got %v, then %v", keep, first, second)
		}
	}
}

func TestCancelledCallerStopsWaitingAndTheWorkGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once parallel.Once[string, struct{}]
		release, ended := make(chan error), make(chan error)
		go func() { ended <- once.Run(t.Context(), "a", func() error { return <-release }) }()
		synctest.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		waiter := once.Run(ctx, "a", func() error { return nil })
		close(release)
		worker := <-ended
		if !errors.Is(waiter, context.Canceled) || worker != nil {
			t.Errorf("the waiter got %v, the worker %v", waiter, worker)
		}
	})
}
