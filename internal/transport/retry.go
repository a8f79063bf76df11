package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/recatalog/recatalog/internal/logging"
)

// Policy is the one retry policy, for reads, resumed downloads and uploads alike.
type Policy struct {
	Retries   int           // of one request that makes no progress
	FirstWait time.Duration // doubles with each retry
	MaxWait   time.Duration
	Budget    time.Duration // the longest Retry-After that is waited for
	Stall     time.Duration // without a byte moving
}

// DefaultPolicy retries for about half a minute.
func DefaultPolicy() Policy {
	return Policy{Retries: 8, FirstWait: 250 * time.Millisecond, MaxWait: 15 * time.Second, Budget: 5 * time.Minute, Stall: 30 * time.Second}
}

// Wait is the time before a retry. Half of it is jitter, so that workers do not return together.
func (p Policy) Wait(retry int) time.Duration {
	full := min(p.FirstWait<<min(retry, 20), p.MaxWait)
	return full/2 + rand.N(full/2+1)
}

type attempt func(*http.Request) (*http.Response, error)

func (a attempt) RoundTrip(req *http.Request) (*http.Response, error) { return a(req) }

// locationHeader hides Location from http.Client, which would follow it, or quote it in an error.
const locationHeader = "X-Recatalog-Location"

func (c *Client) read(req *http.Request) (*http.Response, error) {
	var last error
	client := &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: attempt(c.sendRead)},
		RetryMax:   c.route.Policy.Retries,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			last = err
			return ctx.Err() == nil && c.shouldRetry(err), nil
		},
		Backoff: func(_, _ time.Duration, retry int, _ *http.Response) time.Duration {
			return c.planRetry(req.Context(), retry, c.classify(req, last))
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	resp, err := client.Do(&retryablehttp.Request{Request: req})
	if err != nil {
		return nil, c.giveUp(c.classify(req, err))
	}
	resp.Header.Set("Location", resp.Header.Get(locationHeader))
	return resp, nil
}

func (c *Client) sendRead(req *http.Request) (*http.Response, error) {
	resp, err := c.Send(req)
	if err == nil {
		resp.Header.Set(locationHeader, resp.Header.Get("Location"))
		resp.Header.Del("Location")
	}
	return resp, err
}

// planRetry returns the wait before a retry, and logs its reason.
func (c *Client) planRetry(ctx context.Context, retry int, cause error) time.Duration {
	wait := c.route.Policy.Wait(retry)
	logging.Retry(ctx, cause.Error(), slog.Int("retry", retry+1), slog.Duration("wait", wait.Round(time.Millisecond)))
	return wait
}

// Retry runs work again after each temporary error. It is for writes, which go
// around retryablehttp because that would hold their bodies in memory.
func (c *Client) Retry(ctx context.Context, work func() error) error {
	for retries := 0; ; {
		err := work()
		if err == nil {
			return nil
		}
		if err := c.Backoff(ctx, &retries, err); err != nil {
			return err
		}
	}
}

// Backoff waits and returns nil if the work that failed with err may be retried.
// It counts in retries, which the caller sets to 0 when the work makes progress.
func (c *Client) Backoff(ctx context.Context, retries *int, err error) error {
	if *retries >= c.route.Policy.Retries || !c.shouldRetry(err) {
		return c.giveUp(err)
	}
	*retries++
	return sleep(ctx, c.planRetry(ctx, *retries-1, err))
}

func isQueued(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Kind == Temporary && failed.queued
}

func (c *Client) shouldRetry(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Kind == Temporary && !c.limiterOf(failed.Host).isDown()
}

// giveUp makes a temporary error final, so that an outer loop does not multiply the retries.
func (c *Client) giveUp(err error) error {
	failed, ok := errors.AsType[*Error](err)
	if !ok || failed.Kind != Temporary {
		return err
	}
	c.limiterOf(failed.Host).gaveUp()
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
