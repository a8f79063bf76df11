// Package transport carries every request: proxy, TLS, retries, pauses, stalls and redirects.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/recatalog/recatalog/internal/fault"
)

// Dialer opens a connection.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Options sets up a Client.
type Options struct {
	Getenv    func(string) string
	Dial      Dialer // nil: the system's
	UserAgent string
	Policy    Policy
	PerHost   int          // requests at once
	Notify    func(string) // told of long waits

	Proxy         string
	NoProxy       []string
	Mirror        string // its host
	UseProxy      bool   // for the mirror and in-cluster names too
	ClusterDomain string

	CAFiles    []string
	PlainHTTP  []string
	AllowHosts []string
	Named      []string // the exact hosts that the config names elsewhere
}

// Client is the one way out of the process.
type Client struct {
	route *route
	wire  *http.Transport
	reads *retryablehttp.Client

	mu    sync.Mutex
	gates map[string]*gate
}

const maxRedirects = 10

// New checks the proxy settings and the CAs, and contacts nobody.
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
	c := &Client{route: route, gates: map[string]*gate{}}
	// HTTP/1.1 only: streams on connections of their own are faster through a proxy, and fail one at a time.
	c.wire = &http.Transport{
		Proxy:       route.proxyFor,
		DialContext: o.Dial,
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, req *http.Request, resp *http.Response) error {
			if resp.StatusCode == http.StatusOK {
				return nil
			}
			return proxyRefusal(proxy, req.Host, resp)
		},
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		MaxIdleConnsPerHost:   o.PerHost,
		IdleConnTimeout:       time.Minute,
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true, // bytes must arrive as they are stored
		WriteBufferSize:       32 << 10,
	}
	c.reads = c.newReads()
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
func (c *Client) Close() { c.wire.CloseIdleConnections() }

// Hosts lists every host that has been asked anything, other than on the mirror's behalf.
func (c *Client) Hosts() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.gates)), func(host string) bool { return !c.gates[host].upstream })
}

// Read sends a GET or a HEAD, repeats it after passing faults, and follows
// redirects. A login is never carried to another host.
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
		req.URL, req.Host = to, ""
		if to.Host != origin {
			req.Header.Del("Authorization")
		}
	}
	return nil, failure(Refused, origin, "check the host, and the proxy on the way", "%s sent us through more than %d redirects", origin, maxRedirects)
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
		return nil, failure(Refused, from, "see that host's log", "%s answered %d with no usable Location", from, resp.StatusCode)
	}
	// A registry behind a TLS terminator may not know its own scheme.
	if to.Host == from && resp.Request.URL.Scheme == "https" {
		to.Scheme = "https"
	}
	return to, c.AllowHop(resp.Request.Context(), from, to)
}

// Send makes one attempt. A passing fault comes back as an error; any other answer is the caller's to judge.
func (c *Client) Send(req *http.Request) (*http.Response, error) {
	if err := c.checkScheme(req.URL); err != nil {
		return nil, err
	}
	gate := c.gate(req)
	leave, err := gate.enter(req.Context())
	if err != nil {
		return nil, err
	}
	req, dog := watch(req, c.route.Policy.Stall)
	req.Header.Set("User-Agent", c.route.UserAgent)
	resp, err := c.wire.RoundTrip(req)
	if err != nil {
		err = c.classify(req, err)
		dog.end()
		leave()
		return nil, err
	}
	resp.Body = dog.guard(resp.Body, func(err error) error { return c.classify(req, err) }, leave)
	if proxy, _ := c.route.proxyFor(req); proxy != nil && (resp.StatusCode == http.StatusProxyAuthRequired || resp.Header.Get("X-Squid-Error") != "") {
		Discard(resp)
		return nil, proxyRefusal(proxy, req.URL.Host, resp)
	}
	if !isTemporary(resp.StatusCode) {
		gate.answered()
		return resp, nil
	}
	failed := StatusError(resp)
	if failed.Status == http.StatusTooManyRequests || failed.retryAfter > 0 {
		return nil, gate.pause(failed)
	}
	return nil, failed
}

// Discard reads a short answer to its end, so that its connection is used again.
func Discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
}
