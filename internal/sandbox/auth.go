package sandbox

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// grants stores upstream's tokens and URL signatures. Both are a secret that gives access to some scopes until it expires.
type grants struct {
	mu          sync.Mutex
	ttl         time.Duration
	credentials map[string]Credentials // by host
	issued      map[string]grant
}

type grant struct {
	scopes  []string
	expires time.Time
}

// RequireCredentials makes a host private: without credentials its repositories return
// 401, and wrong ones get no token. The zero Credentials makes it public again.
func (u *Upstream) RequireCredentials(host string, credentials Credentials) {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	u.grants.credentials[host] = credentials
}

// SetTokenLife sets how long new tokens and signed URLs are valid. It starts at five minutes.
func (u *Upstream) SetTokenLife(ttl time.Duration) {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	u.grants.ttl = ttl
}

// ExpireTokens invalidates every token and signed URL issued so far.
func (u *Upstream) ExpireTokens() {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	clear(u.grants.issued)
}

func (g *grants) issue(scopes ...string) (secret string, ttl time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	secret = Secret + "-" + rand.Text()
	g.issued[secret] = grant{scopes, time.Now().Add(g.ttl)}
	return secret, g.ttl
}

func (g *grants) allow(secret, scope string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Before(g.issued[secret].expires) && slices.Contains(g.issued[secret].scopes, scope)
}

func (u *Upstream) serveToken(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		registryError(w, http.StatusNotFound, "UNSUPPORTED") // no OAuth, so clients fall back to GET
		return
	}
	host := r.URL.Query().Get("service")
	offered := r.Header.Get("Authorization")
	u.grants.mu.Lock()
	accepted := u.grants.credentials[host].accepts(offered)
	u.grants.mu.Unlock()
	if !accepted && offered != "" {
		registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
		return
	}
	// As at real registries, an anonymous client gets a token too, with no access to private repositories.
	scopes := []string{host + "/"}
	for scope := range strings.FieldsSeq(strings.Join(r.URL.Query()["scope"], " ")) {
		if parts := strings.Split(scope, ":"); accepted && len(parts) == 3 {
			scopes = append(scopes, host+"/"+parts[1])
		}
	}
	token, ttl := u.grants.issue(scopes...)
	reply(w, http.StatusOK, object{"token": token, "expires_in": int(ttl.Seconds())})
}

// authorize sends the challenge unless the request's token covers the repository.
func (u *Upstream) authorize(w http.ResponseWriter, r *http.Request, host, path string) bool {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	if u.grants.allow(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), host+"/"+path) {
		return true
	}
	challenge := fmt.Sprintf(`Bearer realm="https://%s/token",service=%q`, AuthHost, host)
	if path != "" {
		challenge += fmt.Sprintf(`,scope="repository:%s:pull"`, path)
	}
	w.Header().Set("WWW-Authenticate", challenge)
	registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
	return false
}

func (u *Upstream) signedURL(digest string) string {
	signature, _ := u.grants.issue(digest)
	return "https://" + CDNHost + "/blobs/" + digest + "?Signature=" + signature
}

func (u *Upstream) serveBlob(w http.ResponseWriter, r *http.Request) {
	switch digest := strings.TrimPrefix(r.URL.Path, "/blobs/"); {
	case r.Header.Get("Authorization") != "":
		errorPage(w, http.StatusBadRequest, "The registry's token must not follow a redirect")
	case !strings.HasPrefix(digest, "sha256:") || !u.grants.allow(r.URL.Query().Get("Signature"), digest):
		errorPage(w, http.StatusForbidden, "The signature is wrong or has expired")
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, r, u.blobFile(digest))
	}
}
