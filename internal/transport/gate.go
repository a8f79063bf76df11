package transport

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// gate stands before one host. It bounds the requests under way, holds all of
// them back after a 429, and notices when the host is down.
type gate struct {
	host     string
	options  *Options
	slots    chan struct{}
	upstream bool // guarded by Client.mu

	mu      sync.Mutex
	until   time.Time
	limited int // pauses since the last good answer
	lost    int // requests given up since the last good answer
}

// downAfter requests have spent all their retries with no good answer between,
// others get one try each. Else a dead host would cost half a minute an image.
const downAfter = 3

func (c *Client) gateOf(host string) *gate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gates[host] == nil {
		c.gates[host] = &gate{host: host, options: &c.route.Options, slots: make(chan struct{}, c.route.PerHost)}
	}
	return c.gates[host]
}

func (c *Client) gate(req *http.Request) *gate {
	g := c.gateOf(req.URL.Host)
	if req.Context().Value(mirrorKey{}) == nil {
		c.mu.Lock()
		g.upstream = true
		c.mu.Unlock()
	}
	return g
}

func (g *gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	leave = sync.OnceFunc(func() { <-g.slots })
	for {
		g.mu.Lock()
		until := g.until
		g.mu.Unlock()
		wait := time.Until(until)
		if wait <= 0 {
			return leave, nil
		}
		if wait > g.options.Policy.Budget {
			err = g.overBudget(until)
		} else {
			err = sleep(ctx, wait)
		}
		if err != nil {
			leave()
			return nil, err
		}
	}
}

func (g *gate) overBudget(until time.Time) error {
	err := failure(RetriesExhausted, g.host, "run again after that, or log in to the host for a higher limit",
		"%s limits our rate and asks us to wait %s, until %s, which is beyond the retry budget of %s",
		g.host, time.Until(until).Round(time.Second), until.UTC().Format(time.RFC3339), g.options.Policy.Budget)
	err.Status = http.StatusTooManyRequests
	return err
}

// pause holds back all requests for as long as the refusal asks, and returns the error to report.
func (g *gate) pause(refusal *Error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	wait, now := refusal.retryAfter, time.Now()
	sameBurst := now.Before(g.until)
	if !sameBurst {
		g.limited++
	}
	// A burst's refusals can come before its good answers, so one pause without any proves nothing.
	refusal.queued = g.limited <= 2
	if wait <= 0 && !sameBurst {
		wait = g.options.Policy.wait(g.limited + 1)
	}
	if wait >= 5*time.Second && wait <= g.options.Policy.Budget && now.After(g.until) && g.options.Notify != nil {
		g.options.Notify(fmt.Sprintf("%s answered %d; waiting %s", g.host, refusal.Status, wait.Round(time.Second)))
	}
	if until := now.Add(wait); until.After(g.until) {
		g.until = until
	}
	if wait > g.options.Policy.Budget {
		return g.overBudget(g.until)
	}
	return refusal
}

func (g *gate) answered() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limited, g.lost = 0, 0
}

func (g *gate) gaveUp() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lost++
}

func (g *gate) isDown() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lost >= downAfter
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
