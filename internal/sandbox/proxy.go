package sandbox

import (
	"crypto/tls"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Proxy is the only way to upstream. It never opens a connection itself. Its
// Stats count each CONNECT and each plain HTTP request.
type Proxy struct {
	Server
	Host string // 127.0.0.1:port

	upstream *Upstream
	tunnels  *tunnels
	denied   []string
}

func newProxy(t T, upstream *Upstream) *Proxy {
	t.Helper()
	listener := listen(t)
	p := &Proxy{Host: listener.Addr().String(), upstream: upstream}
	p.tunnels = &tunnels{addr: listener.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	p.handler = http.HandlerFunc(p.forward)
	start(t, p.tunnels, upstream.serveOverLink)
	start(t, listener, p.serve)
	return p
}

// RequireCredentials makes the proxy return 407 for any other credentials.
func (p *Proxy) RequireCredentials(credentials Credentials) { p.setCredentials(credentials) }

// URL is the proxy's address, with the credentials that it requires.
func (p *Proxy) URL() *url.URL {
	address := &url.URL{Scheme: "http", Host: p.Host}
	if credentials := p.requiredCredentials(); credentials != (Credentials{}) {
		address.User = url.UserPassword(credentials.User, credentials.Password)
	}
	return address
}

// Deny replaces the list of hosts for which a new connection gets 403 and an HTML page. A host may contain *.
func (p *Proxy) Deny(hosts ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.denied = hosts
}

func (p *Proxy) denies(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.denied, func(pattern string) bool {
		matched, _ := path.Match(pattern, host)
		return matched
	})
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	switch host := r.URL.Hostname(); {
	case !p.requiredCredentials().accepts(r.Header.Get("Proxy-Authorization")):
		w.Header().Set("Proxy-Authenticate", `Basic realm="sandbox"`)
		errorPage(w, http.StatusProxyAuthRequired, "Log in to reach "+host)
	case p.denies(host):
		errorPage(w, http.StatusForbidden, "Company policy blocks "+host)
	case !looksPublic(host):
		errorPage(w, http.StatusServiceUnavailable, "The internet has no "+host)
	case r.Method == http.MethodConnect:
		p.tunnel(w, host)
	default:
		p.upstream.serveOverLink(w, r)
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, host string) {
	config, err := p.upstream.ca.serverConfig(host)
	if err != nil {
		errorPage(w, http.StatusBadGateway, err.Error())
		return
	}
	time.Sleep(2 * p.upstream.currentLink().RoundTrip) // TCP's handshake, then TLS's
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		errorPage(w, http.StatusBadGateway, err.Error())
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the handshake notices a dead client
	select {
	case p.tunnels.conns <- tls.Server(conn, config):
	case <-p.tunnels.closed:
		conn.Close()
	}
}

func looksPublic(host string) bool {
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsGlobalUnicast() && !ip.IsPrivate()
	}
	return !slices.Contains([]string{"", ".local", ".localhost", ".svc", ".internal", ".invalid"}, path.Ext(strings.ToLower(host)))
}

func errorPage(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<!DOCTYPE html>\n<html><body>\n<h1>%s</h1>\n<p>%s.</p>\n</body></html>\n", http.StatusText(status), html.EscapeString(text))
}

// tunnels is upstream's listener. It has no port: its connections come from the proxy.
type tunnels struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *tunnels) Addr() net.Addr { return l.addr }

func (l *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnels) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
