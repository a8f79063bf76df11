package commands

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const namedMirror = "mirror.corp.example"

// nameTheMirror makes it answer plain HTTP under a name, which unlike loopback Go would send to the proxy. No other name resolves.
func (w *world) nameTheMirror() {
	plain := w.Mirror.Ref("x").Context().RegistryStr()
	w.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch address {
		case namedMirror + ":80":
			address = plain
		case w.Proxy.Host:
		default:
			return nil, &net.DNSError{Name: address, IsNotFound: true}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func TestEverythingUpstreamGoesThroughTheProxyAndTheMirrorDoesNot(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	const mirror = namedMirror
	w.nameTheMirror()
	w.env = map[string]string{"HTTPS_PROXY": "", "HTTP_PROXY": "", "https_proxy": w.Proxy.Host, "http_proxy": w.Proxy.Host, "no_proxy": ".svc"}
	settings := "destination: {repository: " + mirror + "/olm%s}\nnetwork: {plainHTTP: [" + mirror + "], retries: 0}"
	w.configure(fmt.Sprintf(settings, ""))
	w.run().ok("1 file")
	hosts := w.Proxy.Stats().Hosts
	expect.EqualFor(t, "the mirror's requests at the proxy", hosts[mirror], 0)
	for _, host := range []string{"quay.io", "registry-1.docker.io", "github.com", sandbox.AuthHost, sandbox.CDNHost} {
		if hosts[host] == 0 {
			t.Errorf("the proxy never saw %s", host)
		}
	}

	w.configure(fmt.Sprintf(settings, ", useProxy: true"))
	w.Proxy.Deny(mirror)
	w.run().exits(1, mirror, "403")

	w.configure(fmt.Sprintf(settings, ""))
	w.env["no_proxy"] = "quay.io"
	w.run().exits(1, "no such host: quay.io")
}

func TestProxyCredentials(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.Proxy.RequireCredentials(sandbox.Credentials{User: "me", Password: sandbox.Secret + "#1"})
	through := func(credentials string) result {
		w.Proxy.ResetStats()
		w.env["HTTPS_PROXY"] = "http://" + credentials + w.Proxy.Host
		return w.run()
	}
	through("me:"+sandbox.Secret+"#1@").exits(2, "HTTPS_PROXY", "%23")
	through("me:123#"+sandbox.Secret+"@").exits(2, "malformed")
	expect.EqualFor(t, "requests with a malformed URL", w.Proxy.Stats().Requests, 0)
	through("").exits(1, "requires authentication (407)", w.Proxy.Host, "quay.io", "user:password@")
	through("me:"+sandbox.Secret+"@").exits(1, "rejected the credentials (407)")
	expect.EqualFor(t, "tries with a wrong password", w.Proxy.Stats().Requests, 1)
	through("me:" + sandbox.Secret + "%231@").ok()

	w.configure(unsigned + "network: {proxy: '" + w.env["HTTPS_PROXY"] + "'}")
	through("wrong:too@").ok()
}

func oneLine(t *testing.T, r result) {
	t.Helper()
	expect.EqualFor(t, "lines of error", strings.Count(r.stderr, "error: "), 1)
	lacks(t, r.stderr, "<html", "<h1")
}

func TestBlockedCDNIsNamed(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.Proxy.Deny(sandbox.CDNHost)
	oneLine(t, w.run().exits(1, "the proxy "+w.Proxy.Host+" refuses "+sandbox.CDNHost, "have the proxy allow "+sandbox.CDNHost))
	w.command("plan").exits(1, "Hosts that the proxy must allow", "  "+sandbox.CDNHost, "  "+sandbox.AuthHost)

	// With the catalog on disk the CDN first refuses a bundle, which must not pass for a missing one.
	sandbox.Catalog{Bundles: w.Upstream.PutPackage("app", "1.0.0")}.Files(t).Write(t, filepath.Join(w.Dir, "fbc"))
	w.configure(unsigned + "source: {catalog: fbc}\nonMissing: skip")
	oneLine(t, w.run().exits(1, sandbox.CDNHost, "app.v1.0.0"))
}

func TestProxysPagesAreNamed(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden, http.StatusServiceUnavailable} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			w := newWorld(t)
			w.Upstream.Wrap(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
				rw.Header().Set("Content-Type", "text/html")
				rw.WriteHeader(status)
				fmt.Fprint(rw, "<html><h1>Blocked by policy</h1></html>")
			})
			oneLine(t, w.run().exits(1, "HTML page", "allow quay.io"))
		})
	}
}

func TestUnknownAuthoritiesAreNamed(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	for trusted, host := range map[string]string{w.Mirror.CAFile: "quay.io", w.Upstream.CAFile: w.Mirror.Host} {
		w.Proxy.ResetStats()
		w.configure(unsigned + fmt.Sprintf("network: {caFiles: [%q]}", trusted))
		oneLine(t, w.run().exits(1, "the certificate of "+host+" is signed by an unknown authority", "CN=", "network.caFiles"))
		if tries := w.Proxy.Stats().Hosts["quay.io"]; tries > 1 {
			t.Errorf("%d tries", tries)
		}
	}
	directory := t.TempDir()
	expect.NoError(t, os.Symlink(w.Upstream.CAFile, filepath.Join(directory, "proxy.crt")))
	w.configure(fmt.Sprintf("network: {caFiles: [%q]}", w.Mirror.CAFile))
	w.run("--ca-dir", directory).ok()
}

func TestRegistryCredentialsStayWithTheirHosts(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	upstream, mirror := sandbox.Credentials{User: "up", Password: sandbox.Secret + "-up"}, sandbox.Credentials{User: "down", Password: sandbox.Secret + "-down"}
	w.Upstream.RequireCredentials("quay.io", upstream)
	w.Mirror.RequireCredentials(mirror)
	w.SetCredentials("quay.io", upstream)
	w.run().exits(1, "no credentials for "+w.Mirror.Host)
	w.SetCredentials(w.Mirror.Host, upstream)
	w.run().exits(1, "the credentials for "+w.Mirror.Host+" were rejected")
	expect.EqualFor(t, "requests with a wrong password: the greeting, and one", w.Mirror.Stats().Requests, 2)
	w.SetCredentials(w.Mirror.Host, mirror)
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Host == sandbox.CDNHost && r.Header.Get("Authorization") != "" {
			t.Error("the CDN was sent credentials")
		}
		next.ServeHTTP(rw, r)
	})
	w.run().ok()
}

func TestPullThroughChangesWhereWeFetchAndNotTheNames(t *testing.T) {
	w := newWorld(t)
	const cache = "artifactory.example.com/quay-remote"
	bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0"})
	there := func(image string) string { return strings.Replace(image, "quay.io", cache, 1) }
	w.Upstream.PutImage(there(bundle.Image), sandbox.Image{Layers: []sandbox.Layer{{Files: bundle.Files}}})
	digest := w.Upstream.PutImage(there("quay.io/app/operator:v1.0.0"), sandbox.Image{})
	w.Upstream.PutCatalog(there(sandbox.CatalogImage), sandbox.Catalog{Bundles: []sandbox.Bundle{bundle}})
	w.Proxy.Deny("quay.io")
	w.configure(unsigned + "network: {pullThrough: {quay.io: " + cache + "}}")
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.Mirror.Repository+"/quay.io/app/operator:v1.0.0@"+digest)
}

func TestTokenServiceAtAPrivateAddressIsExplained(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	tokens := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, `{"token":"good"}`) })}
	go func() { _ = tokens.Serve(listener) }()
	defer tokens.Close()
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == "Bearer good" {
			next.ServeHTTP(rw, r)
			return
		}
		rw.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, listener.Addr()))
		registryError(rw, http.StatusUnauthorized, "UNAUTHORIZED")
	})
	w.run().exits(1, listener.Addr().String(), "request forgery", "DNS name", "network.allowHosts")
	w.configure(unsigned + fmt.Sprintf("network: {allowHosts: [%q]}", listener.Addr()))
	w.run().ok()
}

func TestRedirectsAreBoundedAndKeepTLS(t *testing.T) {
	for target, says := range map[string]string{"https://quay.io/v2/again?sig=" + sandbox.Secret: "redirects", "http://plain.example.com/blob": "without TLS"} {
		t.Run(says, func(t *testing.T) {
			w := newWorld(t)
			w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
				http.Redirect(rw, r, target, http.StatusFound)
			})
			w.run().exits(1, says)
		})
	}
}
