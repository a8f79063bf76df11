package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/transport"
)

// challenge is a WWW-Authenticate header; the zero value asks for nothing.
type challenge struct{ scheme, realm, service, problem string }

var challengeParam = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]*))`)

func parseChallenge(resp *http.Response) (best challenge) {
	for _, header := range resp.Header.Values("WWW-Authenticate") {
		scheme, params, _ := strings.Cut(header, " ")
		values := map[string]string{}
		for _, match := range challengeParam.FindAllStringSubmatch(params, -1) {
			values[strings.ToLower(match[1])] = match[2] + match[3]
		}
		switch scheme = strings.ToLower(scheme); scheme {
		case "bearer":
			return challenge{scheme, values["realm"], values["service"], values["error"]}
		case "basic":
			best = challenge{scheme: scheme}
		}
	}
	return best
}

// grant is an Authorization header for one set of scopes.
type grant struct {
	header  string
	login   login
	bearer  bool // a token service issued it
	issued  time.Time
	expires time.Time
	worked  atomic.Bool
}

// mayHaveExpired tells a refusal that a new token could cure from one that it could not.
func (g *grant) mayHaveExpired() bool {
	return g.worked.Load() || time.Since(g.issued) > time.Second
}

type grantSlot struct {
	mu    sync.Mutex
	grant *grant
}

// grantFor returns the scopes' grant, and makes a new one if there is none, or it is old, or it is the refused one.
func (c *Client) grantFor(ctx context.Context, h *host, repo ref.Image, scopes []string, refused *grant) (*grant, error) {
	key := strings.Join(scopes, " ")
	h.mu.Lock()
	asked, slot := h.challenge, h.grants[key]
	if slot == nil {
		slot = &grantSlot{}
		h.grants[key] = slot
	}
	h.mu.Unlock()
	if asked.scheme == "" {
		return &grant{}, nil
	}
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.grant != nil && slot.grant != refused && time.Now().Before(slot.grant.expires) {
		return slot.grant, nil
	}
	login, err := c.keychain.lookup(repo)
	if err != nil {
		return nil, err
	}
	if err := h.refusal(login); err != nil {
		return nil, err
	}
	g := &grant{login: login, expires: time.Now().Add(5 * time.Minute)}
	switch {
	case login.registryToken != "":
		g.header = "Bearer " + login.registryToken
	case asked.scheme == "bearer":
		err := c.exchange(ctx, h, asked, scopes, g)
		if h.noteAnswer(login, err); err != nil {
			return nil, err
		}
	case login.isSet():
		g.header = basic(login)
	}
	g.issued = time.Now()
	slot.grant = g
	return g, nil
}

func basic(l login) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password))
}

// exchange asks the token service to fill in g.
func (c *Client) exchange(ctx context.Context, h *host, asked challenge, scopes []string, g *grant) error {
	realm, err := url.Parse(asked.realm)
	if err != nil || realm.Host == "" {
		return refused(h.name, "see that host's settings", "%s names no usable token service", h.name)
	}
	if err := c.transport.AllowHop(ctx, h.api, realm); err != nil {
		return err
	}
	var token struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}
	err = c.transport.Retry(ctx, func() error {
		resp, err := c.askForToken(ctx, *realm, asked.service, scopes, g.login)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			failed := transport.StatusError(resp)
			if failed.Kind == transport.Denied || failed.Status == http.StatusBadRequest && g.login.identityToken != "" {
				return h.deny(failed, g.login)
			}
			if failed.Kind == transport.NotFound && failed.Code == "" {
				failed.Kind = transport.Refused // the token service is missing, not the image
			}
			return failed
		}
		defer resp.Body.Close()
		data, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
		if err != nil {
			return err
		}
		if json.Unmarshal(data, &token) != nil || token.Token+token.AccessToken == "" {
			if transport.IsHTML(resp) {
				return transport.PageError(resp, "a token")
			}
			return refused(realm.Host, "see that host's log", "the token service %s gave no token", realm.Host)
		}
		return nil
	})
	// A token is renewed before its end, so that an upload does not start on one that is about to die.
	life := time.Duration(cmp.Or(token.ExpiresIn, 60)) * time.Second
	g.header, g.bearer, g.expires = "Bearer "+cmp.Or(token.AccessToken, token.Token), true, time.Now().Add(life*4/5)
	return err
}

func (c *Client) askForToken(ctx context.Context, realm url.URL, service string, scopes []string, l login) (*http.Response, error) {
	if l.identityToken != "" {
		form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.identityToken},
			"service": {service}, "scope": {strings.Join(scopes, " ")}, "client_id": {"recatalog"}}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(form.Encode()))
		if err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return c.transport.Send(req)
	}
	query := realm.Query()
	query["scope"] = scopes
	if service != "" {
		query.Set("service", service)
	}
	realm.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err != nil {
		return nil, err
	}
	if l.isSet() {
		req.Header.Set("Authorization", basic(l))
	}
	return c.transport.Read(req)
}

// deny words a 401 or a 403 by whether we had a login.
func (h *host) deny(failed *transport.Error, l login) error {
	if !l.isSet() {
		failed.Kind, failed.Cause = transport.Denied, fmt.Sprintf("%s, and we have no login for %s", failed.Cause, h.name)
		failed.Next = fmt.Sprintf("check the name, or log in with docker login %s", h.name)
		return failed
	}
	failed.Kind, failed.Cause = transport.BadCredentials, fmt.Sprintf("our login for %s was refused: %s", h.name, failed.Cause)
	failed.Next = fmt.Sprintf("check the password and the account's rights, then docker login %s", h.name)
	return failed
}

// noteAnswer keeps a wrong password from being sent again and again, which locks accounts.
// A login that has worked before is not wrong: it lacks the right to one repository.
func (h *host) noteAnswer(l login, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	failed, _ := errors.AsType[*transport.Error](err)
	switch {
	case err == nil:
		h.accepted[l] = true
		delete(h.refused, l)
	case failed != nil && failed.Kind == transport.BadCredentials && failed.Status == http.StatusUnauthorized && !h.accepted[l]:
		h.refused[l] = refusal{err, time.Now()}
	}
}

type refusal struct {
	err error
	at  time.Time
}

func (h *host) refusal(l login) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.refused[l]; time.Since(r.at) < time.Minute {
		return r.err
	}
	return nil
}

func refused(host, next, format string, args ...any) *transport.Error {
	return &transport.Error{Kind: transport.Refused, Host: host, Cause: fmt.Sprintf(format, args...), Next: next}
}
