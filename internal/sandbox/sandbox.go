// Package sandbox is a small internet, a proxy and a mirror, all in process and
// on loopback, for tests, the demo and the benchmark.
//
//	s := sandbox.New(t)
//	bundles := s.Upstream.PutPackage("etcd", "1.0.0", "1.1.0")
//	s.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: bundles})
//	run := exec.Command(binary, "run", "--config", s.Config("versions: all"))
//	run.Dir, run.Env = s.Dir, s.Env()
//	...
//	catalog := s.Mirror.Catalog(sandbox.Published)
//
// Nothing here returns an error: a builder or reader that cannot do its job fails the test.
package sandbox

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"sigs.k8s.io/yaml"
)

const (
	// CatalogImage is the source in Config.
	CatalogImage = "quay.io/sandbox/catalog:latest"
	// Published is where a run with that config publishes, below Mirror.Repository.
	Published = "catalog:latest"
	// Secret starts every token, URL signature and key password that the sandbox
	// makes, so that one search finds any leak.
	Secret = "s3cr3t"
	// KeyPassword decrypts every Key.
	KeyPassword = Secret + "-cosign"
)

// T is what the sandbox needs of a test. Fatalf must not return.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Sandbox is one test environment. It ends with its test, and shares nothing with any other.
type Sandbox struct {
	Upstream *Upstream
	Proxy    *Proxy
	Mirror   *Mirror
	Dir      string // the client's home, with its config, credentials and keys

	// Key returns the key pair that Config uses. It is made at first use, since that is slow.
	Key func() Key

	t           T
	credentials map[string]dockerAuth
}

// Credentials is a user name and password. The zero Credentials means none.
type Credentials struct{ User, Password string }

func (l Credentials) encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(l.User + ":" + l.Password))
}

// accepts says whether an Authorization header satisfies a server that requires l.
func (l Credentials) accepts(header string) bool {
	return l == Credentials{} || header == "Basic "+l.encoded()
}

// Key is a cosign key pair, as the paths of its two files.
type Key struct{ Private, Public string }

type dockerAuth struct {
	Auth string `json:"auth"`
}

// New starts an empty upstream, a proxy and an empty mirror. None requires credentials.
func New(t T) *Sandbox {
	t.Helper()
	s := &Sandbox{t: t, Dir: t.TempDir(), credentials: map[string]dockerAuth{}}
	s.Upstream = newUpstream(t, filepath.Join(s.Dir, "upstream-ca.pem"))
	s.Proxy = newProxy(t, s.Upstream)
	s.Mirror = newMirror(t, filepath.Join(s.Dir, "mirror-ca.pem"))
	s.Key = sync.OnceValue(s.NewKey)
	s.SetCredentials(s.Mirror.Host, Credentials{})
	return s
}

// Env is the complete environment of a client. Of the caller's it keeps only PATH.
func (s *Sandbox) Env() []string {
	proxy := s.Proxy.URL().String()
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "DOCKER_CONFIG=" + s.Dir,
		"HTTPS_PROXY=" + proxy, "HTTP_PROXY=" + proxy, "COSIGN_PASSWORD=" + KeyPassword,
	}
}

// SetCredentials stores the client's credentials for a host in its Docker config. The zero Credentials removes them.
func (s *Sandbox) SetCredentials(host string, credentials Credentials) {
	s.t.Helper()
	if host == "docker.io" {
		host = "https://index.docker.io/v1/"
	}
	delete(s.credentials, host)
	if credentials != (Credentials{}) {
		s.credentials[host] = dockerAuth{credentials.encoded()}
	}
	Files{"config.json": string(marshal(s.t, map[string]map[string]dockerAuth{"auths": s.credentials}))}.Write(s.t, s.Dir)
}

// NewKey makes another key pair.
func (s *Sandbox) NewKey() Key {
	s.t.Helper()
	pair, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte(KeyPassword), nil })
	check(s.t, err)
	dir, err := os.MkdirTemp(s.Dir, "key-")
	check(s.t, err)
	Files{"cosign.key": string(pair.PrivateBytes), "cosign.pub": string(pair.PublicBytes)}.Write(s.t, dir)
	return Key{Private: filepath.Join(dir, "cosign.key"), Public: filepath.Join(dir, "cosign.pub")}
}

// Config writes Dir/recatalog.yaml and returns its path. It names CatalogImage,
// the mirror, both CAs and Key, and overrides is YAML that is merged over
// those. With "sign: {disabled: true}" no key is made.
func (s *Sandbox) Config(overrides string) string {
	s.t.Helper()
	var extra object
	check(s.t, yaml.Unmarshal([]byte(overrides), &extra))
	config := object{
		"source":      object{"catalog": CatalogImage},
		"destination": object{"repository": s.Mirror.Repository},
		"network":     object{"caFiles": []string{s.Upstream.CAFile, s.Mirror.CAFile}},
	}
	if sign, _ := extra["sign"].(object); sign["disabled"] != true && sign["key"] == nil {
		config["sign"] = object{"key": s.Key().Private}
	}
	merge(config, extra)
	Files{"recatalog.yaml": toYAML(s.t, config)}.Write(s.t, s.Dir)
	return filepath.Join(s.Dir, "recatalog.yaml")
}

// Transport reaches upstream through the proxy and the mirror directly, and trusts both CAs.
func (s *Sandbox) Transport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AddCert(s.Upstream.ca.root)
	roots.AddCert(s.Mirror.ca.root)
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		Proxy: func(r *http.Request) (proxy *url.URL, _ error) {
			if r.URL.Host != s.Mirror.Host {
				proxy = s.Proxy.URL()
			}
			return proxy, nil
		},
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// object is a JSON or YAML mapping that is only being put together to be written.
type object = map[string]any

func merge(base, over object) {
	for key, value := range over {
		inner, isMap := value.(object)
		if existing, ok := base[key].(object); ok && isMap {
			merge(existing, inner)
		} else {
			base[key] = value
		}
	}
}

func marshal(t T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return data
}

func toYAML(t T, value object) string {
	t.Helper()
	data, err := yaml.Marshal(value)
	check(t, err)
	return string(data)
}

func check(t T, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("sandbox: %v", err)
	}
}
