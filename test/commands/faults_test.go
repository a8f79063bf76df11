package commands

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	bigImage = "quay.io/app/big:1"
	bigSize  = 5 << 20
)

// offerBig offers an operator whose image has one large layer.
func (w *world) offerBig() {
	w.Upstream.PutImage(bigImage, sandbox.Image{Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Size: bigSize}}})
	w.offerOne(sandbox.Operator{Image: bigImage})
}

func (w *world) downloadedOnce() {
	w.t.Helper()
	stats := w.Upstream.Stats()
	expect.EqualFor(w.t, "bytes downloaded", stats.BlobBytes, stats.UniqueBlobBytes)
}

func TestCutDownloadsResume(t *testing.T) {
	w := newWorld(t)
	w.offerBig()
	w.configure(unsigned + "network: {retries: 1}") // progress does not spend them
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(sandbox.CutAfter(rw, 1<<20), r)
	})
	w.run().ok()
	if stats := w.Upstream.Stats(); stats.BlobBytes > stats.UniqueBlobBytes*5/4 {
		t.Errorf("downloaded %d bytes of %d", stats.BlobBytes, stats.UniqueBlobBytes)
	}
	w.command("verify").ok()
}

func TestDownloadsRestartWhereRangeIsIgnored(t *testing.T) {
	w := newWorld(t)
	w.offerBig()
	var reach atomic.Int64
	var grow atomic.Bool
	reach.Store(1 << 20)
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Host == sandbox.CDNHost && r.Header.Get("Range") != "" && grow.Load() {
			reach.Add(2 << 20)
		}
		r.Header.Del("Range")
		next.ServeHTTP(sandbox.CutAfter(rw, int(reach.Load())), r)
	})
	w.run().exits(1, bigImage, "retries did not help")
	if tries := asked(w.Upstream.Stats(), http.MethodGet, "/big/blobs/"); tries > w.policy.Retries+3 {
		t.Errorf("%d tries", tries)
	}
	grow.Store(true)
	w.run().ok()
	w.command("verify").ok()
}

// stalling passes on the start of a body, and then nothing.
type stalling struct {
	http.ResponseWriter
	left int
	wait func()
}

func (s *stalling) Write(p []byte) (int, error) {
	s.left -= len(p)
	if s.left < 0 {
		s.wait()
		panic(http.ErrAbortHandler)
	}
	return s.ResponseWriter.Write(p)
}

func TestStalledDownloadIsTakenUpAgain(t *testing.T) {
	w := newWorld(t)
	w.offerBig()
	w.policy.Stall = 2 * time.Second
	var stalls atomic.Int32
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&stalling{rw, 3 << 20, func() { stalls.Add(1); <-r.Context().Done() }}, r)
	})
	w.run().ok()
	expect.EqualFor(t, "stalls", stalls.Load(), 1)
	w.command("verify").ok()
}

// corrupting changes one byte of each large write.
type corrupting struct {
	http.ResponseWriter
	sent int
}

func (c *corrupting) Write(p []byte) (int, error) {
	c.sent += len(p)
	if c.sent > 1<<20 {
		p = append([]byte{^p[0]}, p[1:]...)
	}
	return c.ResponseWriter.Write(p)
}

func TestCorruptDownloadNeverReachesTheMirror(t *testing.T) {
	w := newWorld(t)
	w.offerBig()
	var spoil atomic.Int32
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if sandbox.BlobOf(r) == "" || spoil.Load() <= 0 {
			next.ServeHTTP(rw, r)
			return
		}
		spoiled := &corrupting{ResponseWriter: rw}
		next.ServeHTTP(spoiled, r)
		if spoiled.sent > 1<<20 {
			spoil.Add(-1)
		}
	})
	spoil.Store(100)
	w.run().exits(1, bigImage, "do not match their digest")
	expect.EqualFor(t, "the image", w.Mirror.Digest(bigImage), "")
	spoil.Store(1)
	w.run().ok()
	w.command("verify").ok()
}

func TestRateLimitPausesAllWorkForItsHost(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("app", "1.0.0")...)
	// Only a lower bound is asserted, which no slow machine can break.
	limit := func(method, part string, retryAfter func() string, wait time.Duration) handler {
		var mu sync.Mutex
		var refusedAt time.Time
		var path string
		t.Cleanup(func() { expect.EqualFor(t, part+" was limited", path != "", true) })
		return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			mu.Lock()
			first := path == "" && r.Method == method && strings.Contains(r.Host+r.URL.Path, part)
			if first {
				path, refusedAt = r.URL.RequestURI(), time.Now()
			} else if r.Method == method && r.URL.RequestURI() == path && time.Since(refusedAt) < wait {
				t.Errorf("%s came again after %s", path, time.Since(refusedAt))
			}
			mu.Unlock()
			if !first {
				next.ServeHTTP(rw, r)
				return
			}
			rw.Header().Set("Retry-After", retryAfter())
			registryError(rw, http.StatusTooManyRequests, "TOOMANYREQUESTS")
		}
	}
	w.Upstream.Wrap(limit(http.MethodGet, sandbox.AuthHost, func() string { return "1" }, time.Second))
	w.Upstream.Wrap(limit(http.MethodGet, "operand/manifests", func() string { return "" }, time.Millisecond))
	w.Mirror.Wrap(limit(http.MethodPut, "operator/manifests", func() string { return time.Now().Add(2 * time.Second).UTC().Format(http.TimeFormat) }, time.Second))
	w.run().ok()
}

func TestWaitBeyondTheBudgetFailsWithTheTime(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0")...)
	w.configure(unsigned + "versions: all\nnetwork: {concurrency: 1}")
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Host != "ghcr.io" {
			next.ServeHTTP(rw, r)
			return
		}
		rw.Header().Set("Retry-After", "21600")
		registryError(rw, http.StatusTooManyRequests, "TOOMANYREQUESTS")
	})
	w.run().exits(1, "ghcr.io is rate limiting", "6h0m0s", "app.v1.2.0")
	expect.EqualFor(t, "requests to that host for three images", w.Upstream.Stats().Hosts["ghcr.io"], 3)
}

func TestExpiredTokensAreRenewed(t *testing.T) {
	w := newWorld(t)
	w.offerBig()
	// The mirror's token dies before each blob's bytes, and before each manifest, for the first time.
	var mu sync.Mutex
	token, seen := "first", map[string]bool{}
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/big/") && !seen[r.URL.Path] {
			seen[r.URL.Path], token = true, token+"+"
			w.Upstream.ExpireTokens()
		}
		current := token
		mu.Unlock()
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(rw, `{"token":"`+current+`"}`)
		case r.Header.Get("Authorization") != "Bearer "+current:
			rw.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token"`)
			registryError(rw, http.StatusUnauthorized, "UNAUTHORIZED")
		default:
			next.ServeHTTP(rw, r)
		}
	})
	w.run().ok()
	expect.EqualFor(t, "expiries: two blobs and two tags", len(seen), 4)
	w.command("verify").ok()
}

func TestExpiredSignedURLIsAskedForAgain(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	var seen sync.Map
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, again := seen.LoadOrStore(sandbox.BlobOf(r), true); !again && sandbox.BlobOf(r) != "" {
			rw.Header().Set("Content-Type", "text/html")
			rw.WriteHeader(http.StatusForbidden)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.run().ok()

	w.Mirror.Empty()
	w.Upstream.Wrap(refuse("", sandbox.CDNHost, http.StatusForbidden, "DENIED"))
	w.run().exits(1, sandbox.CDNHost+" answered 403", "where quay.io keeps its blobs")
}

func TestFaultsOnBothSidesAreSurvived(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("network: {retries: 20}")
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(1, 2))
	faulty := func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		throw := dice.IntN(20)
		mu.Unlock()
		switch throw {
		case 0:
			registryError(rw, http.StatusServiceUnavailable, "UNAVAILABLE")
		case 1:
			panic(http.ErrAbortHandler)
		case 2: // the work is done, and its answer lost
			next.ServeHTTP(mute{rw.Header().Clone()}, r)
			panic(http.ErrAbortHandler)
		case 3:
			next.ServeHTTP(sandbox.CutAfter(rw, 100), r)
		default:
			next.ServeHTTP(rw, r)
		}
	}
	undoUpstream := w.Upstream.Wrap(faulty)
	undo := w.Mirror.Wrap(faulty)
	w.run().ok()
	undoUpstream()
	undo()
	w.command("verify").ok()
	w.run("--refresh").ok("The catalog has not changed")
}

type mute struct{ header http.Header }

func (m mute) Header() http.Header       { return m.header }
func (mute) Write(p []byte) (int, error) { return len(p), nil }
func (mute) WriteHeader(int)             {}

func TestSignalsLeaveTheCatalogIntactAndLoseNoWork(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
			w.offer(bundles[0])
			w.run().ok()
			before := w.published()
			w.offer(bundles...)

			// The signal comes when the operand's blobs have arrived, and no manifest names them yet.
			reached := make(chan struct{}, 2)
			undo := w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/operand/manifests/") {
					next.ServeHTTP(rw, r)
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				reached <- struct{}{}
				<-r.Context().Done()
			})
			var stderr bytes.Buffer
			run := w.process("run")
			run.Stderr = &stderr
			expect.NoError(t, run.Start())
			<-reached
			<-reached
			expect.NoError(t, run.Process.Signal(signal))
			_ = run.Wait() // judged by its code
			undo()
			if signal == syscall.SIGTERM {
				expect.EqualFor(t, "the exit code", run.ProcessState.ExitCode(), 1)
				expect.Contains(t, stderr.String(), "stopped", "run again")
			}
			expect.EqualFor(t, "the catalog", w.published(), before)
			w.command("verify").ok()
			w.run().ok()
			expect.EqualFor(t, "the operand's downloads", asked(w.Upstream.Stats(), "", "/operand/blobs/"), 0)
		})
	}
}
