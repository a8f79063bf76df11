//go:build e2e

package e2e

import (
	"bytes"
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

	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	root        = "../.."
	keyPassword = "e2e-key-password"
)

// world is the cluster, its surroundings, and what the tests have put there so far.
type world struct {
	// The settings, which docs/cluster-tests.md describes.
	upstream, downloads, mirror string
	mirrorLogin, caFile, opm    string
	proxy                       *url.URL

	dir     string // the user's folder: config, keys, logins, programs and manifests
	api     *http.Client
	server  string
	proxied *http.Transport
	bundles []sandbox.Bundle // in upstream's catalog
	digest  string           // of the catalog that was last published
}

func newWorld(t *testing.T) *world {
	t.Helper()
	setting := func(name string) string {
		if os.Getenv(name) == "" {
			t.Fatalf("%s is not set; run `make e2e`, or see docs/cluster-tests.md", name)
		}
		return os.Getenv(name)
	}
	w := &world{
		upstream: setting("E2E_UPSTREAM"), downloads: setting("E2E_DOWNLOADS"), mirror: setting("E2E_MIRROR"),
		mirrorLogin: setting("E2E_MIRROR_LOGIN"), caFile: setting("E2E_CA_FILE"), opm: setting("E2E_OPM_IMAGE"),
		dir: t.TempDir(),
	}
	var err error
	w.proxy, err = url.Parse(setting("E2E_PROXY"))
	check(t, err)
	w.proxied = &http.Transport{Proxy: http.ProxyURL(w.proxy)}

	// KUBECONFIG is demanded, so that the tests never fall back on somebody's usual cluster.
	cluster, err := clientcmd.BuildConfigFromFlags("", setting("KUBECONFIG"))
	check(t, err)
	w.server = cluster.Host
	w.api, err = rest.HTTPClientFor(cluster)
	check(t, err)

	t.Setenv("SSL_CERT_FILE", w.caFile)
	t.Setenv("DOCKER_CONFIG", w.dir)
	t.Setenv("COSIGN_PASSWORD", keyPassword)
	t.Setenv("CGO_ENABLED", "0")
	config := w.expand(t, "recatalog.yaml", map[string]string{"TARBALL_DEFAULTS": w.karmadaTarballDefaults(t)})
	sandbox.Files{
		"config.json":        fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, w.mirror, base64.StdEncoding.EncodeToString([]byte(w.mirrorLogin))),
		"recatalog.yaml":     config,
		"strict.yaml":        strings.Replace(config, "onMissing: hold", "onMissing: fail", 1),
		"kustomization.yaml": w.expand(t, "kustomization.yaml", nil),
	}.Write(t, w.dir)
	must(t, "go", "build", "-o", w.dir, root+"/cmd/recatalog", "./operator")
	for _, name := range []string{"cosign", "stranger"} {
		must(t, "cosign", "generate-key-pair", "--output-key-prefix", w.path(name))
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// expand reads a file of testdata/ and fills in its ${VARIABLES}.
func (w *world) expand(t *testing.T, name string, more map[string]string) string {
	t.Helper()
	values := map[string]string{"UPSTREAM": w.upstream, "DOWNLOADS": w.downloads, "MIRROR": w.mirror}
	maps.Copy(values, more)
	return os.Expand(string(read(t, "testdata/"+name)), func(variable string) string { return values[variable] })
}

func (w *world) recatalog(t *testing.T, args ...string) string {
	t.Helper()
	return must(t, w.path("recatalog"), append(args, "--config", w.path("recatalog.yaml"))...)
}

// try runs a command and returns its output. An error holds what it wrote to stderr.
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
