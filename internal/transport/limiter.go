package transport

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
)

// limiter bounds the requests in flight to one host, holds all of
// them back after a 429, and notices when the host is down.
type limiter struct {
	host    string
	options *Options
	slots   chan struct{}
	turn    chan struct{} // held by the refused request that goes first after a pause

	mu      sync.Mutex
	until   time.Time
	limited int // pauses since the last good answer
	failed  int // requests given up since the last good answer
}

// downAfter requests have spent all their retries with no good answer between,
// others get one try each. Else a dead host would cost half a minute an image.
const downAfter = 3

// idlePauses may pass with no good answer before a limit counts as letting nothing through.
// A burst's refusals can come before its good answers, so one pause without any proves nothing.
const idlePauses = 2

func (c *Client) limiterOf(host string) *limiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limiters[host] == nil {
		c.limiters[host] = &limiter{host: host, options: &c.route.Options, slots: make(chan struct{}, c.route.PerHost), turn: make(chan struct{}, 1)}
	}
	return c.limiters[host]
}

func (c *Client) limiter(req *http.Request) *limiter {
	l := c.limiterOf(req.URL.Host)
	if req.Context().Value(mirrorKey{}) == nil {
		c.mu.Lock()
		c.upstreams[url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host}] = true
		c.mu.Unlock()
	}
	return l
}

// Busy lists the hosts with a request in flight.
func (c *Client) Busy() (hosts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for host, l := range c.limiters {
		if len(l.slots) > 0 {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// take waits for a place in a semaphore, in the order of arrival.
func take(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// acquire waits until a new request may be sent.
func (l *limiter) acquire(ctx context.Context) (release func(), err error) {
	release, err = take(ctx, l.slots)
	if err != nil {
		return nil, err
	}
	if err := l.giveWay(ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// giveWay waits for the pause to end, and for the requests that were refused before it.
func (l *limiter) giveWay(ctx context.Context) error {
	for {
		if err := l.awaitPause(ctx); err != nil {
			return err
		}
		pass, err := take(ctx, l.turn)
		if err != nil {
			return err
		}
		pass()
		if time.Until(l.pausedUntil()) <= 0 {
			return nil
		}
	}
}

// inTurn sends a refused request again, ahead of the others and at no cost in retries. So a steady
// limit starves no request, and one that is refused even so is refused for its own sake.
func (l *limiter) inTurn(ctx context.Context, refusal error, send func() error) error {
	const (
		freeTries = 3
		headStart = time.Second // a long upload must not hold up the others
	)
	pass, err := take(ctx, l.turn)
	if err != nil {
		return err
	}
	defer pass()
	for try := 0; try < freeTries && isQueued(refusal); try++ {
		logging.Retry(ctx, refusal.Error())
		if l.refusesAll() {
			pass() // taking turns would only add up the waits
		}
		if err := l.awaitPause(ctx); err != nil {
			return err
		}
		slow := time.AfterFunc(headStart, pass)
		refusal = send()
		slow.Stop()
	}
	return refusal
}

func (l *limiter) awaitPause(ctx context.Context) error {
	for {
		wait := time.Until(l.pausedUntil())
		if wait <= 0 {
			return nil
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (l *limiter) pausedUntil() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until
}

func (l *limiter) refusesAll() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limited > idlePauses
}

func (l *limiter) overBudget(until time.Time) error {
	err := newError(RetriesExhausted, l.host, "run again after that, or log in to the host for a higher rate limit",
		"%s is rate limiting, and asks for a wait of %s, until %s, which is over the retry budget of %s",
		l.host, time.Until(until).Round(time.Second), until.UTC().Format(time.RFC3339), l.options.Policy.Budget)
	err.Status = http.StatusTooManyRequests
	return err
}

// pause holds back all requests for as long as Retry-After asks, and returns the error to report.
// A wait over the budget fails this request alone: such a limit is often on one kind of request, as Docker Hub's is.
func (l *limiter) pause(ctx context.Context, refusal *Error) error {
	wait, now := refusal.retryAfter, time.Now()
	if wait > l.options.Policy.Budget {
		return l.overBudget(now.Add(wait))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	sameBurst := now.Before(l.until)
	if !sameBurst {
		l.limited++
	}
	refusal.queued = l.limited <= idlePauses
	if wait <= 0 && !sameBurst {
		wait = l.options.Policy.Wait(l.limited + 1)
	}
	if wait >= 5*time.Second && now.After(l.until) {
		logging.From(ctx).Warn(fmt.Sprintf("%s answered %d; waiting %s", l.host, refusal.Status, wait.Round(time.Second)), "host", l.host)
	}
	if until := now.Add(wait); until.After(l.until) {
		l.until = until
	}
	return refusal
}

func (l *limiter) answered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limited, l.failed = 0, 0
}

func (l *limiter) gaveUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failed++
}

func (l *limiter) isDown() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed >= downAfter
}

func retryAfter(resp *http.Response) time.Duration {
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The host's own clock, where it shows it, spares us any skew.
	if now, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		return at.Sub(now)
	}
	return time.Until(at)
}
