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
		scheme = strings.ToLower(scheme)
		switch scheme {
		case "bearer":
			return challenge{scheme, values["realm"], values["service"], values["error"]}
		case "basic":
			best = challenge{scheme: scheme}
		}
	}
	return best
}

// authToken is an Authorization header for one set of scopes.
type authToken struct {
	header      string
	credentials credentials
	bearer      bool // a token service issued it
	issued      time.Time
	expires     time.Time
	worked      atomic.Bool
}

// mayHaveExpired says whether a new token could fix a 401.
func (token *authToken) mayHaveExpired() bool {
	return token.worked.Load() || time.Since(token.issued) > time.Second
}

type tokenSlot struct {
	mu    sync.Mutex
	token *authToken
}

// tokenFor returns the scopes' token, and gets a new one if there is none, or it is old, or it is the rejected one.
func (c *Client) tokenFor(ctx context.Context, h *host, repo ref.Image, scopes []string, rejected *authToken) (*authToken, error) {
	key := strings.Join(scopes, " ")
	h.mu.Lock()
	asked, slot := h.challenge, h.tokens[key]
	if slot == nil {
		slot = &tokenSlot{}
		h.tokens[key] = slot
	}
	h.mu.Unlock()
	if asked.scheme == "" {
		return &authToken{}, nil
	}
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.token != nil && slot.token != rejected && time.Now().Before(slot.token.expires) {
		return slot.token, nil
	}
	creds, err := c.keychain.lookup(ctx, repo)
	if err != nil {
		return nil, err
	}
	if err := h.recentRejection(creds); err != nil {
		return nil, err
	}
	token := &authToken{credentials: creds, expires: time.Now().Add(5 * time.Minute)}
	switch {
	case creds.registryToken != "":
		token.header = "Bearer " + creds.registryToken
	case asked.scheme == "bearer":
		err := c.fetchToken(ctx, h, asked, scopes, token)
		h.recordAuth(creds, err)
		if err != nil {
			return nil, err
		}
	case creds.isSet():
		token.header = basic(creds)
	}
	token.issued = time.Now()
	slot.token = token
	return token, nil
}

func basic(creds credentials) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(creds.user+":"+creds.password))
}

// fetchToken asks the token service to fill in token.
func (c *Client) fetchToken(ctx context.Context, h *host, asked challenge, scopes []string, token *authToken) error {
	realm, err := url.Parse(asked.realm)
	if err != nil || realm.Host == "" {
		return refused(h.name, "check that host's settings", "%s names no usable token service", h.name)
	}
	if err := c.transport.AllowRedirect(ctx, h.api, realm); err != nil {
		return err
	}
	var issued struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}
	err = c.transport.Retry(ctx, func() error {
		resp, err := c.requestToken(ctx, *realm, asked.service, scopes, token.credentials)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			failed := transport.StatusError(resp)
			if failed.Kind == transport.Denied || failed.Status == http.StatusBadRequest && token.credentials.identityToken != "" {
				return h.deny(failed, token.credentials)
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
		if err := json.Unmarshal(data, &issued); err != nil || issued.Token+issued.AccessToken == "" {
			if transport.IsHTML(resp) {
				return transport.HTMLError(resp, "a token")
			}
			return refused(realm.Host, "check that host's log", "the token service %s gave no token", realm.Host)
		}
		return nil
	})
	// A token is renewed before its end, so that an upload does not start on one that is about to expire.
	life := time.Duration(cmp.Or(issued.ExpiresIn, 60)) * time.Second
	token.header, token.bearer = "Bearer "+cmp.Or(issued.AccessToken, issued.Token), true
	token.expires = time.Now().Add(life * 4 / 5)
	return err
}

func (c *Client) requestToken(ctx context.Context, realm url.URL, service string, scopes []string, creds credentials) (*http.Response, error) {
	if creds.identityToken != "" {
		form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {creds.identityToken},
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
	if creds.isSet() {
		req.Header.Set("Authorization", basic(creds))
	}
	return c.transport.Read(req)
}

// deny describes a 401 or a 403 by whether there were credentials.
func (h *host) deny(failed *transport.Error, creds credentials) error {
	if !creds.isSet() {
		failed.Kind, failed.Cause = transport.Denied, fmt.Sprintf("%s, and there are no credentials for %s", failed.Cause, h.name)
		failed.Next = fmt.Sprintf("check the name, or log in with docker login %s", h.name)
		return failed
	}
	failed.Kind, failed.Cause = transport.BadCredentials, fmt.Sprintf("the credentials for %s were rejected: %s", h.name, failed.Cause)
	failed.Next = fmt.Sprintf("check the password and the account's permissions, then docker login %s", h.name)
	return failed
}

// recordAuth keeps a wrong password from being sent again and again, which locks accounts.
// Credentials that have worked before are not wrong: they lack access to one repository.
func (h *host) recordAuth(creds credentials, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	failed, _ := errors.AsType[*transport.Error](err)
	switch {
	case err == nil:
		h.accepted[creds] = true
		delete(h.rejected, creds)
	case failed != nil && failed.Kind == transport.BadCredentials && failed.Status == http.StatusUnauthorized && !h.accepted[creds]:
		h.rejected[creds] = rejection{err, time.Now()}
	}
}

type rejection struct {
	err error
	at  time.Time
}

func (h *host) recentRejection(creds credentials) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.rejected[creds]; time.Since(r.at) < time.Minute {
		return r.err
	}
	return nil
}
