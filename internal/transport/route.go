package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/publicsuffix"

	"github.com/recatalog/recatalog/internal/fault"
)

// route decides which hosts may be contacted, and whether through the proxy.
type route struct {
	Options
	settings httpproxy.Config
	fromEnv  func(*url.URL) (*url.URL, error)
	// ifProxied is set if there is no proxy. It is fromEnv as it would be with one.
	ifProxied func(*url.URL) (*url.URL, error)
}

func newRoute(o Options) (*route, error) {
	env := func(name string) (string, string) {
		if value := o.Getenv(name); value != "" {
			return name, value
		}
		return strings.ToLower(name), o.Getenv(strings.ToLower(name))
	}
	proxy := func(variable string) (string, error) {
		name, value := env(variable)
		if o.Proxy != "" {
			name, value = "network.proxy", o.Proxy
		}
		value, err := parseProxy(value)
		if err != nil {
			return "", fault.Usagef("%s: %w", name, err)
		}
		return value, nil
	}
	secure, err := proxy("HTTPS_PROXY")
	if err != nil {
		return nil, err
	}
	plain, err := proxy("HTTP_PROXY")
	if err != nil {
		return nil, err
	}
	_, noProxy := env("NO_PROXY")
	settings := httpproxy.Config{HTTPSProxy: secure, HTTPProxy: plain, NoProxy: strings.Join(append([]string{noProxy}, o.NoProxy...), ",")}
	r := &route{Options: o, settings: settings, fromEnv: settings.ProxyFunc()}
	if secure == "" && plain == "" {
		const someProxy = "http://proxy.invalid"
		settings = httpproxy.Config{HTTPSProxy: someProxy, HTTPProxy: someProxy, NoProxy: strings.Join(append([]string{settings.NoProxy}, o.Caches...), ",")}
		r.ifProxied = settings.ProxyFunc()
	}
	return r, nil
}

// parseProxy checks a proxy's URL and gives it a scheme. Go itself would take a
// bad one to mean no proxy, or another host. The error never retries the URL.
func parseProxy(value string) (string, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return "", nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	parsed, err := url.Parse(value)
	if err != nil || parsed.Hostname() == "" || strings.ContainsAny(value, "#?") || strings.Trim(parsed.Path, "/") != "" {
		return "", errors.New("the proxy URL is malformed; write http://host:port, with any user:password@ before the host, " +
			"and percent-encode the password (%23 for #, %2F for /, %3F for ?, %25 for %)")
	}
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, parsed.Scheme) {
		return "", errors.New("the proxy URL has an unknown scheme; use http, https or socks5")
	}
	return value, nil
}

type mirrorKey struct{}

// ForMirror marks requests as the mirror's, so that its token service and its storage are reached as it is.
func ForMirror(ctx context.Context) context.Context {
	return context.WithValue(ctx, mirrorKey{}, true)
}

func (r *route) isMirror(req *http.Request) bool {
	return req.Context().Value(mirrorKey{}) != nil || strings.EqualFold(req.URL.Host, r.Mirror)
}

func (r *route) proxyFor(req *http.Request) (*url.URL, error) {
	if !r.UseProxy && (r.isMirror(req) || r.inCluster(hostname(req.URL.Host))) {
		return nil, nil
	}
	return r.fromEnv(req.URL)
}

// needsProxy says whether requests to an upstream go through the proxy.
// With none set it says whether they would, since people make the list for their proxy on a machine that needs none.
func (r *route) needsProxy(address *url.URL) bool {
	if !r.UseProxy && (strings.EqualFold(address.Host, r.Mirror) || r.inCluster(hostname(address.Host))) {
		return false
	}
	choose := r.fromEnv
	if r.ifProxied != nil {
		choose = r.ifProxied
	}
	proxy, _ := choose(address)
	return proxy != nil
}

func (r *route) proxyHint(req *http.Request) string {
	if !r.UseProxy && r.isMirror(req) {
		return "destination.useProxy"
	}
	return "HTTPS_PROXY or network.proxy"
}

func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

// listed matches host against entries; one without a port matches every port.
func listed(entries []string, host string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		return strings.EqualFold(entry, host) || strings.EqualFold(strings.Trim(entry, "[]"), hostname(host))
	})
}

func (r *route) inCluster(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return false
	}
	switch strings.Count(name, ".") {
	case 0:
		return true
	case 1: // service.namespace, unless the last label is a public domain
		last := name[strings.LastIndex(name, ".")+1:]
		_, public := publicsuffix.PublicSuffix("example." + last)
		return !public && !slices.Contains([]string{"test", "example", "invalid"}, last)
	}
	return strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".cluster.local") || r.ClusterDomain != "" && strings.HasSuffix(name, "."+r.ClusterDomain)
}

// IsLoopback says whether host is this machine.
func IsLoopback(host string) bool {
	name := hostname(host)
	addr, err := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || err == nil && addr.Unmap().IsLoopback()
}

// numeric matches the last label of 127.1, 0x7f.0.0.1 and the like, which resolvers read as addresses.
var numeric = regexp.MustCompile(`(^|\.)(0x[0-9a-f]*|[0-9]+)$`)

func isPrivateAddress(host string) bool {
	name := hostname(host)
	addr, err := netip.ParseAddr(name)
	if err != nil {
		return IsLoopback(host) || numeric.MatchString(name)
	}
	addr = addr.Unmap()
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		netip.MustParsePrefix("100.64.0.0/10").Contains(addr) || netip.MustParsePrefix("0.0.0.0/8").Contains(addr)
}

func (r *route) isPrivate(host string) bool {
	name := hostname(host)
	if _, err := netip.ParseAddr(name); err == nil || isPrivateAddress(host) {
		return isPrivateAddress(host)
	}
	return r.inCluster(name) || strings.HasSuffix(name, ".local") || strings.HasSuffix(name, ".internal")
}

func (r *route) isNamed(host string) bool {
	return listed(r.AllowHosts, host) || listed(r.PlainHTTP, host) || strings.EqualFold(host, r.Mirror) ||
		slices.ContainsFunc(r.Named, func(named string) bool { return strings.EqualFold(named, host) })
}

// Allow refuses a private host that the config does not name. Bundles are
// untrusted, and must not steer requests into the user's own network.
func (c *Client) Allow(host string) error {
	if c.route.isPrivate(host) && !c.route.isNamed(host) {
		return newError(NotAllowed, host, "if that is intended, list it under network.allowHosts", "%s is a private host, and is not contacted unless the config names it", host)
	}
	return nil
}

// AllowRedirect checks a redirect, a token service or an upload's address that from has sent us to.
func (c *Client) AllowRedirect(ctx context.Context, from string, to *url.URL) error {
	r := c.route
	if strings.EqualFold(from, to.Host) || !r.isPrivate(to.Host) || r.isNamed(to.Host) {
		return nil
	}
	if (ctx.Value(mirrorKey{}) != nil || r.isPrivate(from)) && !isPrivateAddress(to.Host) {
		return nil
	}
	return newError(NotAllowed, to.Host, "give it a DNS name, or list it under network.allowHosts",
		"%s redirects to the private address %s, which is refused to prevent request forgery (SSRF)", from, to.Host)
}

// PlainHTTP says whether the config allows plain HTTP for host.
func (c *Client) PlainHTTP(host string) bool { return listed(c.route.PlainHTTP, host) }

func (c *Client) checkScheme(u *url.URL) error {
	if u.Scheme == "https" || u.Scheme == "http" && (IsLoopback(u.Host) || c.PlainHTTP(u.Host)) {
		return nil
	}
	return newError(NotAllowed, u.Host, "use https, or list the host under network.plainHTTP", "%s would be contacted without TLS", u.Host)
}
