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

// grants holds upstream's tokens and URL signatures, which are alike: a secret that opens some things for a while.
type grants struct {
	mu     sync.Mutex
	life   time.Duration
	logins map[string]Login // by host
	issued map[string]grant
}

type grant struct {
	opens   []string
	expires time.Time
}

// RequireLogin makes a host private: without a login its repositories answer
// 401, and a wrong one gets no token. The zero Login makes it public again.
func (u *Upstream) RequireLogin(host string, login Login) {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	u.grants.logins[host] = login
}

// SetTokenLife sets how long new tokens and signed URLs hold. It starts at five minutes.
func (u *Upstream) SetTokenLife(life time.Duration) {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	u.grants.life = life
}

// ExpireTokens voids every token and signed URL given out so far.
func (u *Upstream) ExpireTokens() {
	u.grants.mu.Lock()
	defer u.grants.mu.Unlock()
	clear(u.grants.issued)
}

func (g *grants) issue(opens ...string) (secret string, life time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	secret = Secret + "-" + rand.Text()
	g.issued[secret] = grant{opens, time.Now().Add(g.life)}
	return secret, g.life
}

func (g *grants) allow(secret, thing string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Before(g.issued[secret].expires) && slices.Contains(g.issued[secret].opens, thing)
}

func (u *Upstream) serveToken(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		registryError(w, http.StatusNotFound, "UNSUPPORTED") // no OAuth, so clients fall back to GET
		return
	}
	host := r.URL.Query().Get("service")
	offered := r.Header.Get("Authorization")
	u.grants.mu.Lock()
	admitted := u.grants.logins[host].admits(offered)
	u.grants.mu.Unlock()
	if !admitted && offered != "" {
		registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
		return
	}
	// As at real registries, a stranger gets a token too, which opens no private repository.
	opens := []string{host + "/"}
	for scope := range strings.FieldsSeq(strings.Join(r.URL.Query()["scope"], " ")) {
		if parts := strings.Split(scope, ":"); admitted && len(parts) == 3 {
			opens = append(opens, host+"/"+parts[1])
		}
	}
	token, life := u.grants.issue(opens...)
	reply(w, http.StatusOK, object{"token": token, "expires_in": int(life.Seconds())})
}

// authorize sends the challenge unless the request's token opens the repository.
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
