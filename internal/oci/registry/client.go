// Package registry speaks the OCI distribution protocol, as a store.Target.
//
// go-containerregistry's remote package cannot resume a download, upload in
// chunks or share a challenge among repositories, so only its types are used.
package registry

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pullthrough"
	"github.com/recatalog/recatalog/internal/transport"
)

const dockerHubAPI = "registry-1.docker.io"

// Options says which side a Client talks to.
type Options struct {
	PullThrough   pullthrough.Images
	Files         pullthrough.Files
	DownloadHosts []string // those that a download may send credentials to

	Mirror bool
	Cache  bool // every name is a repository manager's own
	Push   bool // ask for push access with every token
}

// Client talks to registries. It is safe for concurrent use.
type Client struct {
	transport *transport.Client
	keychain  *Keychain
	options   Options
	hosts     parallel.Once[string, *host]
	heads     headSupport
	uploads   uploadLimits
	referrers sync.Mutex // held while a referrers tag is read and written back
}

var _ store.Target = (*Client)(nil)

// New makes a Client.
func New(t *transport.Client, k *Keychain, o Options) *Client {
	return &Client{transport: t, keychain: k, options: o}
}

// host is what we have learnt of one registry.
type host struct {
	name, api, scheme string

	mu        sync.Mutex
	challenge challenge
	tokens    map[string]*tokenSlot
	accepted  map[credentials]bool
	rejected  map[credentials]rejection
}

func (h *host) is(address string) bool {
	return strings.TrimSuffix(address, ":443") == strings.TrimSuffix(h.api, ":443")
}

// host pings a registry once, to learn its scheme and its challenge.
func (c *Client) host(ctx context.Context, name string) (*host, error) {
	return c.hosts.Do(ctx, name, func() (*host, error) {
		h := &host{name: name, api: name, scheme: "https",
			tokens: map[string]*tokenSlot{}, accepted: map[credentials]bool{}, rejected: map[credentials]rejection{}}
		if name == ref.DockerHub {
			h.api = dockerHubAPI
		}
		if c.transport.PlainHTTP(name) {
			h.scheme = "http"
		}
		err := c.ping(ctx, h)
		if transport.IsNoTLS(err) && transport.IsLoopback(name) {
			h.scheme = "http"
			err = c.ping(ctx, h)
		}
		return h, err
	})
}

func (c *Client) ping(ctx context.Context, h *host) error {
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

// request is one request to a repository.
type request struct {
	method string
	repo   ref.Image
	path   string // below /v2/<repository>/, or below /v2/ if repo is only a host
	url    string // in place of path, when the registry has given one
	header http.Header
	from   string // another repository that the token must cover
	size   int64
	body   func() (io.ReadCloser, error) // from its start, each time
}

// maxTries bounds the tokens and signed URLs that one request may go through.
const maxTries = 7

// exchange is do for a request that must succeed, and whose response body does not matter.
func (c *Client) exchange(ctx context.Context, r request) (*http.Response, error) {
	resp, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		return nil, transport.StatusError(resp)
	}
	transport.Discard(resp)
	return resp, nil
}

// do sends a request with the right credentials. Reads are retried below it; writes are the caller's to retry.
func (c *Client) do(ctx context.Context, r request) (*http.Response, error) {
	if c.options.Mirror {
		ctx = transport.ForMirror(ctx)
	} else if err := c.transport.Allow(r.repo.Host); err != nil {
		return nil, err
	}
	ctx = c.withProxyAdvice(ctx, c.isCache(r.repo.Host), "network.pullThrough", r.repo.Host)
	r.repo = c.fetched(r.repo)
	h, err := c.host(ctx, r.repo.Host)
	if err != nil {
		return nil, err
	}
	if r.repo.Path == "" {
		r.url = fmt.Sprintf("%s://%s/v2/%s", h.scheme, h.api, r.path)
		return c.authorized(ctx, h, r, []string{"registry:catalog:*"})
	}
	if r.url == "" {
		r.url = fmt.Sprintf("%s://%s/v2/%s/%s", h.scheme, h.api, r.repo.Path, r.path)
	}
	scopes := []string{"repository:" + r.repo.Path + ":pull"}
	if c.options.Push || r.method == http.MethodPut {
		scopes[0] += ",push"
	}
	if r.method == http.MethodDelete {
		scopes[0] += ",delete"
	}
	if r.from != "" {
		scopes = append(scopes, "repository:"+r.from+":pull")
	}
	return c.authorized(ctx, h, r, scopes)
}

// authorized sends a request until it is accepted, or a new token or URL would not help.
func (c *Client) authorized(ctx context.Context, h *host, r request, scopes []string) (*http.Response, error) {
	// A new token can be rejected by chance, as when the registry has just rotated its keys.
	retries := 1
	if c.options.Mirror {
		retries = 3
	}
	var rejected *authToken
	for tries := 1; ; tries++ {
		token, err := c.tokenFor(ctx, h, r.repo, scopes, rejected)
		if err != nil {
			return nil, err
		}
		resp, err := c.send(ctx, h, r, token)
		if err != nil {
			return nil, err
		}
		redirected := !h.is(resp.Request.URL.Host)
		denied := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && !transport.IsHTML(resp)
		if redirected || !denied {
			h.recordAccepted(token)
		}
		if redirected && resp.StatusCode == http.StatusForbidden && tries < maxTries {
			transport.Discard(resp)
			logging.Retry(ctx, resp.Request.URL.Host+" answered 403, so its signed URL may have expired")
			continue
		}
		if !denied {
			return resp, nil
		}
		asked, failed := parseChallenge(resp), transport.StatusError(resp)
		if redirected {
			return nil, blobHostError(h, failed)
		}
		if failed.Status != http.StatusUnauthorized || tries == maxTries {
			return nil, c.explain(ctx, h, failed, asked, token)
		}
		h.setChallenge(asked)
		switch {
		case token.issued.IsZero() && asked.scheme != "": // the ping asked for no credentials
		case token.header != "" && token.mayHaveExpired():
		case token.bearer && asked.problem != insufficientScope && retries > 0:
			retries--
		default:
			return nil, c.explain(ctx, h, failed, asked, token)
		}
		logging.Retry(ctx, h.name+" answered 401, so the request is sent with a new token")
		rejected = token
	}
}

func (h *host) recordAccepted(token *authToken) {
	workedBefore := token.worked.Swap(true)
	if !workedBefore && token.credentials.isSet() {
		h.recordAuth(token.credentials, nil)
	}
}

func (h *host) setChallenge(asked challenge) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Harbor answers a token that it refuses with a Basic challenge, though it wants tokens.
	if asked.scheme == "bearer" || asked.scheme != "" && h.challenge.scheme != "bearer" {
		h.challenge = asked
	}
}

// acceptsLogin tells a 403 for one image from one for the account, where no token service has checked the credentials.
func (c *Client) acceptsLogin(ctx context.Context, h *host, token *authToken) bool {
	resp, err := c.send(ctx, h, request{method: http.MethodGet, url: h.scheme + "://" + h.api + "/v2/"}, token)
	if err != nil {
		return false
	}
	transport.Discard(resp)
	return resp.StatusCode == http.StatusOK
}

func (c *Client) explain(ctx context.Context, h *host, failed *transport.Error, asked challenge, token *authToken) error {
	isLoggedIn := token.bearer && token.credentials.isSet()
	if !token.bearer && token.credentials.isSet() && failed.Status == http.StatusForbidden && !c.options.Mirror {
		isLoggedIn = c.acceptsLogin(ctx, h, token)
	}
	if !isLoggedIn {
		err := h.deny(failed, token.credentials)
		h.recordAuth(token.credentials, err)
		return err
	}
	// Docker Hub and Quay give the same answer for a repository that does not exist.
	failed.Kind, failed.Cause = transport.NoAccess, fmt.Sprintf("the credentials for %s have no access to this repository: %s", h.name, failed.Cause)
	failed.Next = "check the name and the account's permissions"
	if asked.problem == insufficientScope || asked.problem == invalidToken {
		failed.Code = asked.problem
	}
	return failed
}

// blobHostError describes a 401 or a 403 from the host that a registry redirected to.
func blobHostError(h *host, failed *transport.Error) error {
	failed.Kind, failed.Cause = transport.Refused, fmt.Sprintf("%s, where %s keeps its blobs", failed.Cause, h.name)
	failed.Next = "have the proxy allow " + failed.Host + ", and check this machine's clock"
	return failed
}

func (c *Client) send(ctx context.Context, h *host, r request, token *authToken) (*http.Response, error) {
	const maxHops = 5
	for hop := 0; ; hop++ {
		req, err := http.NewRequestWithContext(ctx, r.method, r.url, nil)
		if err != nil {
			return nil, refused(h.name, "check that host's log", "%s answered with a malformed URL", h.name)
		}
		maps.Copy(req.Header, r.header)
		if token.header != "" && h.is(req.URL.Host) {
			req.Header.Set("Authorization", token.header)
		}
		if r.method == http.MethodGet || r.method == http.MethodHead {
			return c.transport.Read(req)
		}
		if r.size > 0 {
			req.Body, err = r.body()
			if err != nil {
				return nil, err
			}
			req.ContentLength, req.GetBody = r.size, r.body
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
		r.url = to.String()
	}
}
