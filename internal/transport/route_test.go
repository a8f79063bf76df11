package transport

import (
	"net/http"
	"testing"
)

func testClient(t *testing.T, o Options, env map[string]string) *Client {
	t.Helper()
	o.Getenv, o.PerHost, o.Policy = func(name string) string { return env[name] }, 4, DefaultPolicy()
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWhichRequestsGoThroughTheProxy(t *testing.T) {
	env := map[string]string{"HTTPS_PROXY": "upper:1", "https_proxy": "lower:1", "http_proxy": "http://plain:1", "no_proxy": ".lab.example"}
	options := Options{Mirror: "mirror.example.com:5000", NoProxy: []string{"10.0.0.0/8"}, ClusterDomain: "k8s.example"}
	direct := testClient(t, options, env)
	options.UseProxy = true
	proxied := testClient(t, options, env)
	for url, want := range map[string][2]string{ // as it is, and with useProxy
		"https://quay.io":                 {"upper:1", "upper:1"},
		"http://quay.io":                  {"plain:1", "plain:1"},
		"https://mirror.example.com:5000": {"", "upper:1"},
		"https://a.lab.example":           {"", ""},
		"https://10.1.2.3":                {"", ""},
		"https://192.168.1.1":             {"upper:1", "upper:1"},
		"https://registry.ns.svc:5000":    {"", "upper:1"},
		"https://r.ns.svc.k8s.example":    {"", "upper:1"},
		"https://registry.kube-system":    {"", "upper:1"},
		"https://registry":                {"", "upper:1"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got [2]string
		for n, c := range []*Client{direct, proxied} {
			if proxy, _ := c.route.proxyFor(req); proxy != nil {
				got[n] = proxy.Host
			}
		}
		if got != want {
			t.Errorf("%s goes by way of %q, want %q", url, got, want)
		}
	}
}

// Allow only judges names; nothing is dialled.
func TestPrivateHostsMustBeNamedInTheConfig(t *testing.T) {
	c := testClient(t, Options{AllowHosts: []string{"10.9.9.9", "ok.ns.svc:5000"}, Named: []string{"localhost:5001"}}, nil)
	for host, allowed := range map[string]bool{
		"quay.io": true, "registry.k8s.io": true, "8.8.8.8": true, "registry.corp.example": true, "upstream.test": true,
		"10.9.9.9:5000": true, "ok.ns.svc:5000": true, "localhost:5001": true,
		"ok.ns.svc:5001": false, "localhost:5000": false, "LOCALHOST.": false, "a.localhost": false,
		"127.0.0.1": false, "127.1": false, "0x7f.0.0.1": false, "2130706433:80": false, "0.0.0.0": false,
		"[::1]:5000": false, "[::ffff:10.0.0.1]": false, "[fd00::1]": false, "[fe80::1]": false,
		"10.0.0.1": false, "172.16.0.1": false, "192.168.0.1": false, "100.64.0.1": false, "169.254.169.254": false,
		"registry:5000": false, "kubernetes.default": false, "a.b.svc": false, "a.b.svc.cluster.local": false, "metadata.google.internal": false,
	} {
		if err := c.Allow(host); (err == nil) != allowed {
			t.Errorf("Allow(%s) = %v", host, err)
		}
	}
}

func TestRemoteTextIsSanitized(t *testing.T) {
	got := sanitize("Get \"https://me:pw@cdn.example/blob?sig=abc\": \x1b[2Jbad\nline")
	if want := "Get \"https://cdn.example/blob [2Jbad line"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
