package sandbox

import (
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"
)

// Server is what the upstream, the proxy and the mirror have in common: counters, credentials and fault injection.
type Server struct {
	handler http.Handler

	mu          sync.Mutex
	wrappers    []*wrapper
	credentials Credentials
	stats       Stats
	served      map[string]int64 // the size of each blob that was asked for
}

type wrapper struct {
	wrap func(http.Handler) http.Handler
}

// Stats counts what reached a server, faults included.
type Stats struct {
	Requests        int
	Writes          int            // requests other than GET, HEAD, CONNECT and those for tokens
	BlobBytes       int64          // blob bytes sent
	UniqueBlobBytes int64          // the same, had each of those blobs been sent exactly once
	UploadBytes     int64          // request bodies received
	Hosts           map[string]int // requests by host, with no default port
	Log             []Request      // in order of arrival
}

// Request is one request, without its query.
type Request struct{ Method, Host, Path string }

// Stats returns the counts since the start or the last ResetStats.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Log = slices.Clone(stats.Log)
	stats.Hosts = map[string]int{}
	for _, r := range stats.Log {
		stats.Hosts[r.Host]++
	}
	for size := range maps.Values(s.served) {
		stats.UniqueBlobBytes += size
	}
	return stats
}

// ResetStats sets the counts to zero.
func (s *Server) ResetStats() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats, s.served = Stats{}, nil
}

// Wrap puts fault in front of the server, until undo is called. It sees every
// request first, and calls next for those that it lets through; the newest is outermost.
func (s *Server) Wrap(fault func(w http.ResponseWriter, r *http.Request, next http.Handler)) (undo func()) {
	added := &wrapper{func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fault(w, r, next) })
	}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrappers = append(s.wrappers, added)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wrappers = slices.DeleteFunc(s.wrappers, func(w *wrapper) bool { return w == added })
	}
}

var blobPath = regexp.MustCompile(`/blobs/(sha256:[0-9a-f]{64})$`)

// BlobOf returns the digest of the blob that r downloads, or "" if it does not.
// At upstream that is the request to the CDN, not the one that is redirected there.
func BlobOf(r *http.Request) string {
	match := blobPath.FindStringSubmatch(r.URL.Path)
	if host := hostOf(r); match == nil || r.Method != http.MethodGet || host != CDNHost && !isLoopback(host) {
		return ""
	}
	return match[1]
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.stats.Requests++
	s.stats.Log = append(s.stats.Log, Request{r.Method, hostOf(r), r.URL.Path})
	if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodConnect}, r.Method) && hostOf(r) != AuthHost {
		s.stats.Writes++
	}
	handler := s.handler
	for _, w := range s.wrappers {
		handler = w.wrap(handler)
	}
	s.mu.Unlock()

	r = r.WithContext(r.Context()) // a copy, since net/http inspects the body that it made
	r.Body = countedBody{r.Body, s}
	if digest := BlobOf(r); digest != "" {
		w = &countedBlob{ResponseWriter: w, server: s, digest: digest}
	}
	handler.ServeHTTP(w, r)
}

func (s *Server) setCredentials(credentials Credentials) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials = credentials
}

func (s *Server) requiredCredentials() Credentials {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.credentials
}

// hostOf is the request's host, without a default port.
func hostOf(r *http.Request) string {
	if host, port, err := net.SplitHostPort(r.Host); err == nil && (port == "443" || port == "80") {
		return host
	}
	return r.Host
}

func isLoopback(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	return net.ParseIP(host).IsLoopback()
}

// start serves handler until the test ends.
func start(t T, listener net.Listener, handler http.HandlerFunc) {
	const limit = 2 * time.Second // a test's own fault may block for ever
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: drainOnCleanup(t, limit, handler)}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	t.Cleanup(func() {
		server.Close()
		listener.Close()
	})
}

// drainOnCleanup makes the test's cleanup wait, up to limit, for the requests in progress. Later ones are dropped.
func drainOnCleanup(t T, limit time.Duration, handler http.HandlerFunc) http.HandlerFunc {
	var busy sync.RWMutex
	t.Cleanup(func() {
		drained := make(chan struct{})
		go func() {
			busy.Lock() // never unlocked
			close(drained)
		}()
		select {
		case <-drained:
		case <-time.After(limit):
		}
	})
	return func(w http.ResponseWriter, r *http.Request) {
		if ok := busy.TryRLock(); ok {
			defer busy.RUnlock()
			handler(w, r)
		}
	}
}

func listen(t T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}
