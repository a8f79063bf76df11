package transport

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
)

func TestSchemesAreNamedUnlessBasicIsOffered(t *testing.T) {
	for _, c := range []struct{ headers, want []string }{
		{[]string{"NTLM", "Negotiate"}, []string{"NTLM", "Negotiate"}},
		{[]string{"Negotiate YIIB==, NTLM"}, []string{"Negotiate", "NTLM"}},
		{[]string{`Digest realm="a, Basic b", qop = auth`}, []string{"Digest"}},
		{[]string{"NTLM", `BASIC realm="corp"`}, nil},
		{nil, nil},
	} {
		expect.Equal(t, unsupportedSchemes(&http.Response{Header: http.Header{"Proxy-Authenticate": c.headers}}), c.want)
	}
}

func TestOnlyHostsBehindTheProxyAreListed(t *testing.T) {
	var addresses []*url.URL
	for _, host := range []string{"quay.io", "direct.example.com", "cache.example.com", "localhost:5000", "files.olm.svc", "mirror.example.com"} {
		addresses = append(addresses, &url.URL{Scheme: "https", Host: host})
	}
	addresses = append(addresses, &url.URL{Scheme: "http", Host: "plain.example.com"})
	for proxy, want := range map[string][]string{
		"proxy.example.com:3128": {"cache.example.com", "quay.io"},
		"":                       {"plain.example.com", "quay.io"},
	} {
		env := map[string]string{"HTTPS_PROXY": proxy, "NO_PROXY": "direct.example.com"}
		client, err := New(Options{Getenv: func(name string) string { return env[name] }, Mirror: "mirror.example.com", Caches: []string{"cache.example.com"}})
		expect.NoError(t, err)
		expect.Equal(t, client.ProxiedHosts(addresses...), want)
	}
}
