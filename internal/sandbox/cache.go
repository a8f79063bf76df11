package sandbox

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/configuration"
)

// Cache is a repository manager: distribution in proxy mode for images, and a plain relay for files.
// It reaches upstream without the proxy, so Upstream's Stats count its requests and Proxy's do not.
//
//	Host/quay.io/PATH             quay.io's image; likewise for any host
//	Host/virtual/PATH             the image of the first of VirtualHosts that has the repository
//	https://Host/files/HOST/PATH  the file at https://HOST/PATH
type Cache struct {
	Server
	Host string // 127.0.0.1:port, with a certificate from the mirror's CA

	t        T
	dir      string
	upstream *Upstream
}

// VirtualHosts are the members of a Cache's virtual repository, in order.
func VirtualHosts() []string {
	return []string{"docker.io", "quay.io", "ghcr.io", "registry.k8s.io", "gcr.io"}
}

// NewCache starts an empty cache.
func (s *Sandbox) NewCache() *Cache {
	s.t.Helper()
	public, remote := listen(s.t), listen(s.t)
	c := &Cache{Host: public.Addr().String(), t: s.t, dir: s.t.TempDir(), upstream: s.Upstream}
	start(s.t, remote, c.serveRemote)
	app := newRegistry(c.dir, configuration.Proxy{RemoteURL: "http://" + remote.Addr().String(), TTL: new(time.Duration)})
	registry := drainOnCleanup(s.t, time.Minute, app.ServeHTTP) // here a read writes
	c.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, isFile := strings.CutPrefix(r.URL.Path, "/files/")
		switch host, path, _ := strings.Cut(file, "/"); {
		case !c.requiredCredentials().accepts(r.Header.Get("Authorization")):
			w.Header().Set("WWW-Authenticate", `Basic realm="cache"`)
			registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
		case isFile:
			c.forward(w, r, "https://"+host+"/"+path, "")
		default:
			registry(w, r)
		}
	})
	secure, err := s.Mirror.ca.serverConfig("127.0.0.1")
	check(s.t, err)
	start(s.t, tls.NewListener(public, secure), c.serve)
	return c
}

// RequireCredentials makes the cache return 401 for any other credentials, for files too.
func (c *Cache) RequireCredentials(credentials Credentials) { c.setCredentials(credentials) }

// Evict removes all that the cache has stored.
func (c *Cache) Evict() {
	c.t.Helper()
	check(c.t, os.RemoveAll(filepath.Join(c.dir, "docker")))
}

// serveRemote is the one remote that distribution can have. It makes all of upstream's registries look like one, with no tokens.
func (c *Cache) serveRemote(w http.ResponseWriter, r *http.Request) {
	match := registryPath.FindStringSubmatch(r.URL.Path)
	if match == nil || match[1] == "" {
		return
	}
	host, path, _ := strings.Cut(match[1], "/")
	u := c.upstream
	u.state.RLock()
	if n := slices.IndexFunc(VirtualHosts(), func(member string) bool { return u.repositories[member+"/"+path] != nil }); host == "virtual" && n >= 0 {
		host = VirtualHosts()[n]
	}
	hasBlob := false
	if repo := u.repositories[host+"/"+path]; repo != nil && match[2] == "blobs" {
		_, hasBlob = repo.blobs[match[3]]
	}
	u.state.RUnlock()
	if hasBlob && r.Method == http.MethodGet {
		c.forward(w, r, u.signedURL(match[3]), "")
		return
	}
	token, _ := u.grants.issue(host + "/" + path)
	c.forward(w, r, "https://"+host+"/v2/"+path+"/"+match[2]+"/"+match[3], token)
}

func (c *Cache) forward(w http.ResponseWriter, r *http.Request, address, token string) {
	to, err := url.Parse(address)
	if err != nil {
		errorPage(w, http.StatusBadRequest, err.Error())
		return
	}
	r = r.Clone(r.Context())
	r.URL, r.Host = to, to.Host
	r.Header.Del("Authorization")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	c.upstream.serveOverLink(w, r)
}
