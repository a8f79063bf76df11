package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Policy is the one retry policy, for reads, resumed downloads and uploads alike.
type Policy struct {
	Retries   int           // repeats of one request that makes no progress
	FirstWait time.Duration // doubles with each repeat
	MaxWait   time.Duration
	Budget    time.Duration // the longest Retry-After that we sit out
	Stall     time.Duration // without a byte moving
}

// DefaultPolicy rides out about half a minute of faults in a row.
func DefaultPolicy() Policy {
	return Policy{Retries: 8, FirstWait: 250 * time.Millisecond, MaxWait: 15 * time.Second, Budget: 5 * time.Minute, Stall: 30 * time.Second}
}

// wait is the time before a repeat. Half of it is jitter, so that workers do not return together.
func (p Policy) wait(repeat int) time.Duration {
	full := min(p.FirstWait<<min(repeat, 20), p.MaxWait)
	return full/2 + rand.N(full/2+1)
}

type attempt func(*http.Request) (*http.Response, error)

func (a attempt) RoundTrip(req *http.Request) (*http.Response, error) { return a(req) }

// locationHeader hides Location from http.Client, which would follow it, or quote it in an error.
const locationHeader = "X-Recatalog-Location"

func (c *Client) newReads() *retryablehttp.Client {
	policy := c.route.Policy
	return &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: attempt(func(req *http.Request) (*http.Response, error) {
			resp, err := c.Send(req)
			for isQueued(err) {
				resp, err = c.Send(req)
			}
			if err == nil {
				resp.Header.Set(locationHeader, resp.Header.Get("Location"))
				resp.Header.Del("Location")
			}
			return resp, err
		})},
		RetryMax: policy.Retries,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return ctx.Err() == nil && c.worthRepeating(err), nil
		},
		Backoff:      func(_, _ time.Duration, repeat int, _ *http.Response) time.Duration { return policy.wait(repeat) },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

func (c *Client) read(req *http.Request) (*http.Response, error) {
	resp, err := c.reads.Do(&retryablehttp.Request{Request: req})
	if err != nil {
		return nil, c.giveUp(c.classify(req, err))
	}
	resp.Header.Set("Location", resp.Header.Get(locationHeader))
	return resp, nil
}

// Retry runs work again after each passing fault. It is for writes, which go
// around retryablehttp because that would hold their bodies in memory.
func (c *Client) Retry(ctx context.Context, work func() error) error {
	for repeats := 0; ; {
		err := work()
		if err == nil {
			return nil
		}
		if err := c.Backoff(ctx, &repeats, err); err != nil {
			return err
		}
	}
}

// Backoff waits and returns nil if the work that failed with err may be repeated.
// It counts in repeats, which the caller sets to 0 when the work makes progress.
func (c *Client) Backoff(ctx context.Context, repeats *int, err error) error {
	if isQueued(err) {
		return context.Cause(ctx) // the gate does the waiting
	}
	if *repeats >= c.route.Policy.Retries || !c.worthRepeating(err) {
		return c.giveUp(err)
	}
	*repeats++
	return sleep(ctx, c.route.Policy.wait(*repeats-1))
}

func isQueued(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Kind == Temporary && failed.queued
}

func (c *Client) worthRepeating(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Kind == Temporary && !c.gateOf(failed.Host).isDown()
}

// giveUp makes a passing fault final, so that an outer loop does not multiply the retries.
func (c *Client) giveUp(err error) error {
	failed, ok := errors.AsType[*Error](err)
	if !ok || failed.Kind != Temporary {
		return err
	}
	c.gateOf(failed.Host).gaveUp()
	final := *failed
	final.Kind, final.Cause = RetriesExhausted, fmt.Sprintf("%s, and retries did not help", failed.Cause)
	return &final
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
