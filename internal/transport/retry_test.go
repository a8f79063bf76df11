package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// piped answers a Client over in-memory connections, so that it can run on synctest's clock.
func piped(t *testing.T, handler http.HandlerFunc) *Client {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	c := testClient(t, Options{PlainHTTP: []string{"a.example", "b.example"}, Dial: listener.dial}, nil)
	t.Cleanup(func() {
		c.Close()
		server.Close()
	})
	return c
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// dial gives up once the listener has closed: net/http lets a dial outlive the request that started it.
func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		return ours, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func get(t *testing.T, c *Client, url string) (string, error) {
	body := c.Get(t.Context(), url, noLogin)
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func TestRateLimitHoldsBackEveryRequestToThatHostAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/limited" && time.Since(start) == 0 {
				w.Header().Set("Retry-After", "90")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			_, _ = io.WriteString(w, time.Since(start).String())
		})
		var group sync.WaitGroup
		for _, ask := range [][2]string{{"http://a.example/limited", "1m30s"}, {"http://a.example/other", "1m30s"}, {"http://b.example/other", "0s"}} {
			group.Go(func() {
				if got, err := get(t, c, ask[0]); got != ask[1] {
					t.Errorf("%s was answered after %s, want %s: %v", ask[0], got, ask[1], err)
				}
			})
			synctest.Wait()
		}
		group.Wait()
	})
}

func TestWaitBeyondTheBudgetFailsOnlyItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var refusals atomic.Int32
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/manifest" {
				refusals.Add(1)
				w.Header().Set("Retry-After", "21600")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			_, _ = io.WriteString(w, time.Since(start).String())
		})
		if _, err := get(t, c, "http://a.example/manifest"); KindOf(err) != RetriesExhausted || refusals.Load() != 1 {
			t.Errorf("%d tries and %v", refusals.Load(), err)
		}
		if got, err := get(t, c, "http://a.example/blob"); got != "0s" {
			t.Errorf("another request was answered after %q: %v", got, err)
		}
	})
}

func TestRetriesDoNotMultiplyAndADeadHostFailsFast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			w.WriteHeader(map[string]int{"/down": http.StatusServiceUnavailable, "/gone": http.StatusNotFound}[r.URL.Path])
		})
		for n, want := range []struct {
			path  string
			tries int32
			kind  Kind
		}{{"/down", 9, RetriesExhausted}, {"/down", 9, RetriesExhausted}, {"/down", 9, RetriesExhausted}, {"/down", 1, RetriesExhausted}, {"/gone", 1, NotFound}, {"/down", 9, RetriesExhausted}} {
			err := c.Retry(t.Context(), func() error {
				_, err := get(t, c, "http://a.example"+want.path)
				return err
			})
			if tries := requests.Swap(0); tries != want.tries || KindOf(err) != want.kind {
				t.Errorf("request %d: %d tries and %v, want %+v", n, tries, err, want)
			}
		}
	})
}

func TestStallsAreJudgedByProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 { // never answered
				<-r.Context().Done()
				return
			}
			for range 100 {
				_, _ = io.WriteString(w, "x")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(20 * time.Second)
			}
		})
		if got, err := get(t, c, "http://a.example/slow"); got != strings.Repeat("x", 100) || requests.Load() != 2 {
			t.Errorf("got %d bytes in %d requests: %v", len(got), requests.Load(), err)
		}
	})
}

func TestStalledUploadIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		c := piped(t, func(http.ResponseWriter, *http.Request) { <-release })
		defer close(release)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://a.example/", strings.NewReader(strings.Repeat("x", 1<<20)))
		if err != nil {
			t.Fatal(err)
		}
		resp, err := c.Send(req)
		if err == nil {
			Discard(resp)
		}
		if KindOf(err) != Temporary || !strings.Contains(err.Error(), "stalled") {
			t.Errorf("got %v, want a stall", err)
		}
	})
}

func TestSteadyRateLimitOnlySlowsARunDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		served := map[int64]int{}
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			served[time.Now().Unix()]++
			if served[time.Now().Unix()] > 1 || r.URL.Path == "/never" {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		var group sync.WaitGroup
		for range 200 {
			group.Go(func() {
				if _, err := get(t, c, "http://a.example/"); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if _, err := get(t, c, "http://a.example/never"); KindOf(err) != RetriesExhausted {
			t.Errorf("a limit that nothing gets through gave %v", err)
		}
	})
}

func put(t *testing.T, c *Client, url string) error {
	return c.Retry(t.Context(), func() error {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader("body"))
		if err != nil {
			return err
		}
		resp, err := c.Send(req)
		if err == nil {
			Discard(resp)
		}
		return err
	})
}

func TestRequestThatIsAlwaysLimitedEndsThoughOthersGetThrough(t *testing.T) {
	for method, send := range map[string]func(*testing.T, *Client, string) error{
		http.MethodPut: put,
		http.MethodGet: func(t *testing.T, c *Client, url string) error {
			_, err := get(t, c, url)
			return err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int32
			var c *Client
			c = piped(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if tries.Add(1) > 1000 {
					return
				}
				c.limiterOf(r.Host).answered() // as another request's answer would
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			})
			if err := send(t, c, "http://a.example/"); KindOf(err) != RetriesExhausted || tries.Load() != 36 {
				t.Errorf("%s: %d tries and %v", method, tries.Load(), err)
			}
		})
	}
}

func TestSteadyRateLimitCostsWritesNoRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		served := map[int64]int{}
		c := piped(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != "body" {
				t.Errorf("the body is %q", body)
			}
			mu.Lock()
			defer mu.Unlock()
			served[time.Now().Unix()]++
			if served[time.Now().Unix()] > 1 {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		c.route.Policy.Retries = 0
		start := time.Now()
		var group sync.WaitGroup
		for range 200 {
			group.Go(func() {
				if err := put(t, c, "http://a.example/"); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if took := time.Since(start); took > 200*time.Second {
			t.Errorf("200 requests at one a second took %s", took)
		}
	})
}

func TestLimitThatLetsNothingThroughFailsAllRequestsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := piped(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		start := time.Now()
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				if _, err := get(t, c, "http://a.example/"); KindOf(err) != RetriesExhausted {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if took := time.Since(start); took > 30*time.Minute {
			t.Errorf("it took %s", took)
		}
	})
}
