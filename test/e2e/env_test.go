//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	root        = "../.."
	keyPassword = "e2e-key-password"
)

// testEnv is the cluster, the servers around it, and what the tests have put there so far.
type testEnv struct {
	// The settings, which docs/development/cluster-tests.md describes.
	upstream, downloads, mirror    string
	mirrorCredentials, caFile, opm string
	proxy                          *url.URL

	dir     string // the user's directory: config, keys, credentials, programs and manifests
	config  string // in dir
	api     *http.Client
	server  string
	proxied *http.Transport
	bundles []sandbox.Bundle // in upstream's catalog
	digest  string           // of the catalog that was last published

	stockCatalog string // OLM's own CatalogSource, as it was installed
}

func newTestEnv(t *testing.T) *testEnv {
	t.Helper()
	setting := func(name string) string {
		if os.Getenv(name) == "" {
			t.Fatalf("%s is not set; run `make e2e`, or see docs/development/cluster-tests.md", name)
		}
		return os.Getenv(name)
	}
	e := &testEnv{
		upstream: setting("E2E_UPSTREAM"), downloads: setting("E2E_DOWNLOADS"), mirror: setting("E2E_MIRROR"),
		mirrorCredentials: setting("E2E_MIRROR_CREDENTIALS"), caFile: setting("E2E_CA_FILE"), opm: setting("E2E_OPM_IMAGE"),
		dir: t.TempDir(), config: "recatalog.yaml",
	}
	var err error
	e.proxy, err = url.Parse(setting("E2E_PROXY"))
	check(t, err)
	e.proxied = &http.Transport{Proxy: http.ProxyURL(e.proxy)}

	// KUBECONFIG is required, so that the tests never fall back on somebody's usual cluster.
	cluster, err := clientcmd.BuildConfigFromFlags("", setting("KUBECONFIG"))
	check(t, err)
	e.server = cluster.Host
	e.api, err = rest.HTTPClientFor(cluster)
	check(t, err)

	t.Setenv("SSL_CERT_FILE", e.caFile)
	t.Setenv("DOCKER_CONFIG", e.dir)
	t.Setenv("COSIGN_PASSWORD", keyPassword)
	t.Setenv("CGO_ENABLED", "0")
	config := e.expand(t, "recatalog.yaml", map[string]string{"TARBALL_DEFAULTS": e.karmadaTarballDefaults(t)})
	login := map[string]string{"auth": base64.StdEncoding.EncodeToString([]byte(e.mirrorCredentials))}
	auths := map[string]map[string]string{e.mirror: login, cmp.Or(os.Getenv("E2E_CACHE"), e.mirror): login}
	sandbox.Files{
		"config.json":        `{"auths": ` + toJSON(t, auths) + "}",
		"recatalog.yaml":     config,
		"strict.yaml":        strings.Replace(config, "onMissing: hold", "onMissing: fail", 1),
		"kustomization.yaml": e.expand(t, "kustomization.yaml", nil),
	}.Write(t, e.dir)
	must(t, "go", "build", "-o", e.dir, root+"/cmd/recatalog", "./operator")
	for _, name := range []string{"cosign", "other"} {
		must(t, "cosign", "generate-key-pair", "--output-key-prefix", e.path(name))
	}
	return e
}

func (e *testEnv) path(name string) string { return filepath.Join(e.dir, name) }

// expand reads a file of testdata/ and fills in its ${VARIABLES}.
func (e *testEnv) expand(t *testing.T, name string, more map[string]string) string {
	t.Helper()
	values := map[string]string{"UPSTREAM": e.upstream, "DOWNLOADS": e.downloads, "MIRROR": e.mirror}
	maps.Copy(values, more)
	text := string(read(t, "testdata/"+name))
	for variable, value := range values { // any other is a placeholder of recatalog's
		text = strings.ReplaceAll(text, "${"+variable+"}", value)
	}
	return text
}

// withConfig returns the same cluster, as seen by a user with another config of testdata/, and an empty upstream catalog.
func (e *testEnv) withConfig(t *testing.T, name string, more map[string]string) *testEnv {
	t.Helper()
	sandbox.Files{name: e.expand(t, name, more)}.Write(t, e.dir)
	other := *e
	other.config, other.bundles = name, nil
	return &other
}

// nodeAddress is the API server's, which on a cluster of one node is also this machine's.
func (e *testEnv) nodeAddress(t *testing.T) string {
	t.Helper()
	server, err := url.Parse(e.server)
	check(t, err)
	return server.Hostname()
}

func (e *testEnv) behindProxy(t *testing.T) []string {
	return append(os.Environ(), "HTTPS_PROXY="+e.proxy.String(), "NO_PROXY="+e.nodeAddress(t))
}

func (e *testEnv) command(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), e.path("recatalog"), append(args, "--config", e.path(e.config))...)
	command.Dir, command.Env = e.dir, e.behindProxy(t)
	return command
}

func (e *testEnv) recatalog(t *testing.T, args ...string) string {
	t.Helper()
	output, err := try(e.command(t, args...))
	check(t, err)
	return output
}

// doctor gives it the cluster's objects of those kinds.
func (e *testEnv) doctor(t *testing.T, kinds string, args ...string) string {
	t.Helper()
	command := e.command(t, append([]string{"doctor", "-"}, args...)...)
	command.Stdin = strings.NewReader(must(t, "kubectl", "get", kinds, "-A", "-o", "json"))
	output, err := try(command)
	check(t, err)
	return output
}

func (e *testEnv) report(t *testing.T) map[string]report.Package {
	t.Helper()
	packages := map[string]report.Package{}
	for _, p := range fromJSON[report.Report](t, e.recatalog(t, "report", "--output", "json")).Packages {
		packages[p.Name] = p
	}
	return packages
}

// hasPublicNames says whether the proxy leads names such as quay.io to servers of the test's own.
func hasPublicNames() bool { return os.Getenv("E2E_PUBLIC_NAMES") == "true" }

// try runs a command and returns its output. An error includes what it wrote to stderr.
func try(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return string(output), fmt.Errorf("%s: %w\n%s%s", filepath.Base(command.Path), err, output, &stderr)
	}
	return string(output), nil
}

func must(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := try(exec.CommandContext(t.Context(), program, args...))
	check(t, err)
	return output
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t *testing.T, subject, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", subject, want, text)
	}
}
