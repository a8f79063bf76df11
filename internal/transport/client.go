// Package transport carries every request: proxy, TLS, retries, rate limits, stalls and redirects.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/traffic"
)

// Dialer opens a connection.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Options sets up a Client.
type Options struct {
	Getenv    func(string) string
	Dial      Dialer // nil: the system's
	UserAgent string
	Policy    Policy
	PerHost   int // requests at once

	Proxy         string
	NoProxy       []string
	Mirror        string // its host
	UseProxy      bool   // for the mirror and in-cluster names too
	ClusterDomain string

	CAFiles    []string
	PlainHTTP  []string
	AllowHosts []string
	Named      []string // the exact hosts that the config names elsewhere
	Caches     []string // the hosts of repository managers
}

// Client is the one way out of the process.
type Client struct {
	route *route
	http  *http.Transport

	mu        sync.Mutex
	limiters  map[string]*limiter
	upstreams map[url.URL]bool // the scheme and host of each request that was not for the mirror
}

const maxRedirects = 10

// New checks the proxy settings and the CAs, and sends no request.
func New(o Options) (*Client, error) {
	route, err := newRoute(o)
	if err != nil {
		return nil, err
	}
	roots, err := loadRoots(o.CAFiles)
	if err != nil {
		return nil, err
	}
	if o.Dial == nil {
		o.Dial = (&net.Dialer{Timeout: 20 * time.Second}).DialContext
	}
	c := &Client{route: route, limiters: map[string]*limiter{}, upstreams: map[url.URL]bool{}}
	// HTTP/1.1 only: streams on connections of their own are faster through a proxy, and fail one at a time.
	c.http = &http.Transport{
		Proxy:       route.proxyFor,
		DialContext: o.Dial,
		OnProxyConnectResponse: func(ctx context.Context, proxy *url.URL, req *http.Request, resp *http.Response) error {
			if resp.StatusCode == http.StatusOK {
				return nil
			}
			return proxyError(ctx, proxy, req.Host, resp)
		},
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		MaxIdleConnsPerHost:   o.PerHost,
		IdleConnTimeout:       time.Minute,
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true, // bytes must arrive as they are stored
		WriteBufferSize:       32 << 10,
	}
	return c, nil
}

func loadRoots(files []string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fault.Usagef("network.caFiles: %w; check the path", err)
		}
		if !roots.AppendCertsFromPEM(data) {
			return nil, fault.Usagef("network.caFiles: %s holds no PEM certificate; convert it with openssl x509 -outform pem", file)
		}
	}
	return roots, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// ProxiedHosts lists the hosts that the proxy must allow, of those that have been sent a request, other than for the mirror, and of more.
func (c *Client) ProxiedHosts(more ...*url.URL) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	hosts := []string{}
	for origin := range c.upstreams {
		more = append(more, &origin)
	}
	for _, address := range more {
		if c.route.needsProxy(address) {
			hosts = append(hosts, address.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Read sends a GET or a HEAD, retries it after temporary errors, and follows
// redirects. Credentials are never sent on to another host.
func (c *Client) Read(req *http.Request) (*http.Response, error) {
	origin := req.URL.Host
	for range maxRedirects {
		resp, err := c.read(req)
		if err != nil {
			return nil, err
		}
		if !IsRedirect(resp) {
			return resp, nil
		}
		Discard(resp)
		to, err := c.Location(resp)
		if err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.URL, req.Host, req.Response = to, "", resp
		if to.Host != origin {
			req.Header.Del("Authorization")
		}
	}
	return nil, newError(Refused, origin, "check the host, and the proxy on the way", "%s answered with more than %d redirects", origin, maxRedirects)
}

// IsRedirect says whether the answer points elsewhere.
func IsRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.Header.Get("Location") != ""
}

// Location is where an answer sends us, if we may go there.
func (c *Client) Location(resp *http.Response) (*url.URL, error) {
	from := resp.Request.URL.Host
	to, err := resp.Location()
	if err != nil {
		return nil, newError(Refused, from, "check that host's log", "%s answered %d with no usable Location", from, resp.StatusCode)
	}
	// A registry behind a TLS terminator may not know its own scheme.
	if to.Host == from && resp.Request.URL.Scheme == "https" {
		to.Scheme = "https"
	}
	return to, c.AllowRedirect(resp.Request.Context(), from, to)
}

// Send makes one attempt, apart from the few that it takes to wait out a rate limit; those need GetBody if there is a body.
// A status that is worth a retry comes back as an error; any other is the caller's to handle.
func (c *Client) Send(req *http.Request) (*http.Response, error) {
	if err := c.checkScheme(req.URL); err != nil {
		return nil, err
	}
	limiter := c.limiter(req)
	release, err := limiter.acquire(req.Context())
	if err != nil {
		return nil, err
	}
	resp, err := c.roundTrip(req, limiter, release)
	if isQueued(err) && (req.Body == nil || req.GetBody != nil) {
		err = limiter.inTurn(req.Context(), err, func() error {
			again, err := rewound(req)
			if err != nil {
				return err
			}
			resp, err = c.roundTrip(again, limiter, release) //nolint:bodyclose // it is returned
			return err
		})
	}
	if err != nil {
		release()
	}
	return resp, err
}

func rewound(req *http.Request) (again *http.Request, err error) {
	again = req.Clone(req.Context())
	if req.Body != nil {
		again.Body, err = req.GetBody()
	}
	return again, err
}

// roundTrip sends a request once. The body of the response that it returns calls release.
func (c *Client) roundTrip(req *http.Request, limiter *limiter, release func()) (*http.Response, error) {
	req, watchdog := watch(req, c.route.Policy.Stall)
	req.Header.Set("User-Agent", c.route.UserAgent)
	start := time.Now()
	resp, err := c.http.RoundTrip(req)
	if err != nil {
		err = c.classify(req, err)
	}
	c.logRequest(req, resp, err, time.Since(start))
	if err != nil {
		watchdog.end()
		return nil, err
	}
	counter := traffic.From(req.Context())
	counter.Uploaded.Add(max(0, req.ContentLength))
	if req.Context().Value(mirrorKey{}) == nil {
		resp.Body = countedBody{resp.Body, counter}
	}
	if isTemporary(resp.StatusCode) {
		release = func() {} // the request keeps its slot while it waits its turn
	}
	resp.Body = watchdog.guard(resp.Body, func(err error) error { return c.classify(req, err) }, release)
	if proxy, _ := c.route.proxyFor(req); proxy != nil && (resp.StatusCode == http.StatusProxyAuthRequired || resp.Header.Get("X-Squid-Error") != "") {
		Discard(resp)
		return nil, proxyError(req.Context(), proxy, req.URL.Host, resp)
	}
	if !isTemporary(resp.StatusCode) {
		limiter.answered()
		return resp, nil
	}
	failed := StatusError(resp)
	if failed.Kind == NotFound {
		limiter.answered()
	}
	if failed.Status == http.StatusTooManyRequests || failed.retryAfter > 0 {
		return nil, limiter.pause(req.Context(), failed)
	}
	return nil, failed
}

type countedBody struct {
	io.ReadCloser
	counter *traffic.Counter
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.counter.Downloaded.Add(int64(n))
	return n, err
}

// Discard reads a short answer to its end, so that its connection is used again.
func Discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
}
