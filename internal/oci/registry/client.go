// Package registry speaks the OCI distribution protocol, a request at a time.
//
// go-containerregistry's remote package cannot resume a download, upload in
// chunks or share a challenge among repositories, so only its types are used.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/transport"
)

const dockerHubAPI = "registry-1.docker.io"

// Options says which side a Client talks to.
type Options struct {
	PullThrough map[string]ref.Prefix // upstream host to the place where its images are fetched
	Mirror      bool
	Push        bool // ask for the right to push with every token
	Empty       bool // ask nobody, and take every repository to be absent
}

// Client talks to registries. It is safe for concurrent use.
type Client struct {
	transport   *transport.Client
	keychain    *Keychain
	options     Options
	hosts       parallel.Once[string, *host]
	chunk       atomic.Int64 // the largest body that the registry takes; 0 until one is refused
	createsNone atomic.Bool
}

// New makes a Client.
func New(t *transport.Client, k *Keychain, o Options) *Client {
	return &Client{transport: t, keychain: k, options: o}
}

// host is what we have learnt of one registry.
type host struct {
	name, api, scheme string

	mu        sync.Mutex
	challenge challenge
	grants    map[string]*grantSlot
	accepted  map[login]bool
	refused   map[login]refusal
}

func (h *host) is(address string) bool {
	return strings.TrimSuffix(address, ":443") == strings.TrimSuffix(h.api, ":443")
}

// host greets a registry once, to learn its scheme and its challenge.
func (c *Client) host(ctx context.Context, name string) (*host, error) {
	return c.hosts.Do(ctx, name, func() (*host, error) {
		h := &host{name: name, api: name, scheme: "https",
			grants: map[string]*grantSlot{}, accepted: map[login]bool{}, refused: map[login]refusal{}}
		if name == ref.DockerHub {
			h.api = dockerHubAPI
		}
		if c.transport.PlainHTTP(name) {
			h.scheme = "http"
		}
		err := c.greet(ctx, h)
		if transport.IsNoTLS(err) && transport.IsLoopback(name) {
			h.scheme = "http"
			err = c.greet(ctx, h)
		}
		return h, err
	})
}

func (c *Client) greet(ctx context.Context, h *host) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, h.scheme+"://"+h.api+"/v2/", nil)
	if err != nil {
		return err
	}
	resp, err := c.transport.Read(req)
	if err != nil {
		return err
	}
	defer transport.Discard(resp)
	if resp.StatusCode == http.StatusUnauthorized {
		h.challenge = parseChallenge(resp)
	}
	return nil
}

// call is one request to a repository.
type call struct {
	method string
	repo   ref.Image
	path   string // below /v2/<repository>/
	url    string // in place of path, when the registry has given one
	header http.Header
	from   string // another repository that the token must open
	size   int64
	body   func() (io.ReadCloser, error) // from its start, each time
}

// maxTries bounds the tokens and signed URLs that one request may go through.
const maxTries = 7

// do sends a call with the right login. Reads are retried below it; writes are the caller's to retry.
func (c *Client) do(ctx context.Context, call call) (*http.Response, error) {
	if c.options.Empty {
		return nil, &transport.Error{Kind: transport.NotFound, Host: call.repo.Host, Code: CodeNoRepository, Cause: "the registry is taken to be empty"}
	}
	if c.options.Mirror {
		ctx = transport.ForMirror(ctx)
	}
	if through, ok := c.options.PullThrough[call.repo.Host]; ok {
		call.repo = through.Join(call.repo.Path)
	}
	h, err := c.host(ctx, call.repo.Host)
	if err != nil {
		return nil, err
	}
	if call.url == "" {
		call.url = fmt.Sprintf("%s://%s/v2/%s/%s", h.scheme, h.api, call.repo.Path, call.path)
	}
	scopes := []string{"repository:" + call.repo.Path + ":pull"}
	if c.options.Push {
		scopes[0] += ",push"
	}
	if call.from != "" {
		scopes = append(scopes, "repository:"+call.from+":pull")
	}
	return c.authorized(ctx, h, call, scopes)
}

// authorized sends a call until it is let in, or a new token or URL would not help.
func (c *Client) authorized(ctx context.Context, h *host, call call, scopes []string) (*http.Response, error) {
	// A new token can be refused by chance, as when the registry has just changed its keys.
	doubts := 1
	if c.options.Mirror {
		doubts = 3
	}
	var refused *grant
	for tries := 1; ; tries++ {
		g, err := c.grantFor(ctx, h, call.repo, scopes, refused)
		if err != nil {
			return nil, err
		}
		resp, err := c.send(ctx, h, call, g)
		if err != nil {
			return nil, err
		}
		redirected := !h.is(resp.Request.URL.Host)
		denied := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && !transport.IsHTML(resp)
		if (redirected || !denied) && !g.worked.Swap(true) && g.login.isSet() {
			h.noteAnswer(g.login, nil)
		}
		if redirected && resp.StatusCode == http.StatusForbidden && tries < maxTries {
			transport.Discard(resp) // a signed URL may have expired on the way, and the registry gives a new one
			continue
		}
		if !denied {
			return resp, nil
		}
		asked, failed := parseChallenge(resp), transport.StatusError(resp)
		switch {
		case redirected:
			return nil, elsewhere(h, failed)
		case failed.Status != http.StatusUnauthorized || tries == maxTries:
			return nil, h.explain(failed, asked, g)
		case h.learn(asked, g):
		case g.bearer && asked.problem != insufficientScope && doubts > 0:
			doubts--
		default:
			return nil, h.explain(failed, asked, g)
		}
		refused = g
	}
}

// learn takes in a 401's challenge, and says whether another grant might do better than g.
func (h *host) learn(asked challenge, g *grant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if asked.scheme != "" {
		h.challenge = asked
	}
	if g.issued.IsZero() { // the greeting asked for no login
		return asked.scheme != ""
	}
	return g.header != "" && g.mayHaveExpired()
}

func (h *host) explain(failed *transport.Error, asked challenge, g *grant) error {
	if !g.bearer || !g.login.isSet() {
		err := h.deny(failed, g.login)
		h.noteAnswer(g.login, err)
		return err
	}
	// Docker Hub and Quay answer so for a repository that does not exist, too.
	failed.Kind, failed.Cause = transport.NoAccess, fmt.Sprintf("our login for %s does not open this repository: %s", h.name, failed.Cause)
	failed.Next = "check the name and the account's rights"
	if asked.problem == insufficientScope {
		failed.Code = insufficientScope
	}
	return failed
}

const insufficientScope = "insufficient_scope"

// IsOutOfScope says whether the registry took our login, and said in so many words that the repository is not among its own.
func IsOutOfScope(err error) bool {
	failed, ok := errors.AsType[*transport.Error](err)
	return ok && failed.Code == insufficientScope
}

// elsewhere words a refusal by the host that a registry sent us on to.
func elsewhere(h *host, failed *transport.Error) error {
	failed.Kind, failed.Cause = transport.Refused, fmt.Sprintf("%s, where %s keeps its blobs", failed.Cause, h.name)
	failed.Next = "have the proxy allow " + failed.Host + ", and check this machine's clock"
	return failed
}

func (c *Client) send(ctx context.Context, h *host, call call, g *grant) (*http.Response, error) {
	const maxHops = 5
	for hop := 0; ; hop++ {
		req, err := http.NewRequestWithContext(ctx, call.method, call.url, nil)
		if err != nil {
			return nil, refused(h.name, "see that host's log", "%s gave us an address that is malformed", h.name)
		}
		maps.Copy(req.Header, call.header)
		if g.header != "" && h.is(req.URL.Host) {
			req.Header.Set("Authorization", g.header)
		}
		if call.method == http.MethodGet || call.method == http.MethodHead {
			return c.transport.Read(req)
		}
		if call.size > 0 {
			if req.Body, err = call.body(); err != nil {
				return nil, err
			}
			req.ContentLength = call.size
		}
		resp, err := c.transport.Send(req)
		if err != nil || !transport.IsRedirect(resp) || hop == maxHops {
			return resp, err
		}
		transport.Discard(resp)
		to, err := c.transport.Location(resp)
		if err != nil {
			return nil, err
		}
		call.url = to.String()
	}
}
