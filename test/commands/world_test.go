// Package commands tests whole commands against the sandbox: a real proxy connection and a real registry.
package commands

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/cli"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/transport"
)

// world is a sandbox with a client in it.
type world struct {
	*sandbox.Sandbox
	t         *testing.T
	ctx       context.Context
	env       map[string]string // over the sandbox's
	dial      transport.Dialer
	policy    transport.Policy
	config    string
	workspace string // of the last command
}

const unsigned = "sign: {disabled: true}\n"

// newWorld starts unsigned, since opening a key is slow on purpose.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{Sandbox: sandbox.New(t), t: t, ctx: t.Context(), env: map[string]string{}, policy: transport.DefaultPolicy()}
	w.policy.FirstWait, w.policy.MaxWait = time.Millisecond, 10*time.Millisecond
	w.configure(unsigned)
	return w
}

func (w *world) configure(overrides string) { w.config = w.Config(overrides) }

func (w *world) offer(bundles ...sandbox.Bundle) {
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: bundles})
}

// offerOne publishes a catalog of one operator, app 1.0.0 unless it says otherwise.
func (w *world) offerOne(o sandbox.Operator) {
	if o.Package == "" {
		o.Package, o.Version = "app", "1.0.0"
	}
	w.offer(w.Upstream.PutOperator(o))
}

type result struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func (w *world) getenv(name string) string {
	if value, ok := w.env[name]; ok {
		return value
	}
	for _, pair := range w.Env() {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// bare runs a command line as it is. Every run is checked for leaks.
func (w *world) bare(args ...string) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	code := cli.Run(w.ctx, args, cli.Env{Getenv: w.getenv, Stdout: &stdout, Stderr: &stderr, Dial: w.dial, Policy: &w.policy, PruneLease: 30 * time.Millisecond})
	r := result{w.t, code, stdout.String(), stderr.String()}
	if strings.Contains(r.stdout+r.stderr, sandbox.Secret) {
		w.t.Errorf("a secret was printed:\n%s%s", r.stdout, r.stderr)
	}
	return r
}

func (w *world) command(args ...string) result {
	w.t.Helper()
	return w.bare(append(args, "--config", w.config)...)
}

// stage runs a command on the last workspace.
func (w *world) stage(args ...string) result {
	w.t.Helper()
	if w.workspace == "" {
		w.workspace = w.t.TempDir()
	}
	return w.command(append(args, "--workspace", w.workspace)...)
}

// run is a whole run on a new workspace, with the counters at zero.
func (w *world) run(flags ...string) result {
	w.t.Helper()
	w.workspace = ""
	w.Upstream.ResetStats()
	w.Mirror.ResetStats()
	r := w.stage(append([]string{"run"}, flags...)...)
	noSecretIn(w.t, w.workspace)
	return r
}

func noSecretIn(t *testing.T, dir string) {
	t.Helper()
	for name, text := range sandbox.ReadFiles(t, os.DirFS(dir)) {
		if strings.Contains(text, sandbox.Secret) {
			t.Errorf("%s holds a secret", name)
		}
	}
}

func (r result) exits(code int, says ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("exit %d, want %d\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	expect.Contains(r.t, r.stdout+r.stderr, says...)
	return r
}

func (r result) ok(says ...string) result {
	r.t.Helper()
	return r.exits(0, says...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (r result) failures() fault.List {
	r.t.Helper()
	return decode[struct{ Failures fault.List }](r.t, r.stdout).Failures
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (w *world) output(name string) string {
	w.t.Helper()
	data, err := fs.ReadFile(os.DirFS(w.workspace), "publish/"+name)
	expect.NoError(w.t, err)
	return string(data)
}

// findings lists the values of the last report's findings of one kind, or their bundles where they have no value.
func (w *world) findings(kind model.FindingKind) (values []string) {
	w.t.Helper()
	told := decode[report.Report](w.t, w.output("report.json"))
	all := told.Findings
	for _, pkg := range told.Packages {
		all = append(all, pkg.Findings...)
	}
	for _, finding := range all {
		if finding.Kind == kind && finding.Value != "" {
			values = append(values, finding.Value)
		} else if finding.Kind == kind {
			values = append(values, finding.Bundle)
		}
	}
	return values
}

func (w *world) published() string { return w.Mirror.Digest(sandbox.Published) }

func (w *world) bundleNames() (names []string) {
	for _, bundle := range w.Mirror.Catalog(sandbox.Published).Bundles {
		names = append(names, bundle.Name)
	}
	return names
}

// pinned is the mirror's name for an upstream tag, with upstream's digest.
func (w *world) pinned(image string) string {
	return fmt.Sprintf("%s/%s@%s", w.Mirror.Repository, image, w.Upstream.Digest(image))
}

func (w *world) wroteNothing() {
	w.t.Helper()
	expect.EqualFor(w.t, "writes to the mirror", w.Mirror.Stats().Writes, 0)
}

// asked counts a server's requests whose host and path hold part.
func asked(stats sandbox.Stats, method, part string) (n int) {
	for _, request := range stats.Log {
		if (method == "" || request.Method == method) && strings.Contains(request.Host+request.Path, part) {
			n++
		}
	}
	return n
}

type handler = func(http.ResponseWriter, *http.Request, http.Handler)

// refuse answers the requests that match with a registry's error.
func refuse(method, part string, status int, code string) handler {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if method != "" && r.Method != method || !strings.Contains(r.Host+r.URL.Path, part) {
			next.ServeHTTP(w, r)
			return
		}
		registryError(w, status, code)
	}
}

func registryError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":"injected"}]}`, code)
}

// tool finds a real program. CI has them all, so there a missing one is a failure.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("%s is not on PATH; test/cluster/tools %[1]s installs it", name)
	}
	return path
}

var binaryDir string

var buildBinary = sync.OnceValue(func() error {
	out, err := exec.Command("go", "build", "-o", binaryDir, "../../cmd/recatalog").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// process is the real binary, for tests of signals and of the working directory.
func (w *world) process(args ...string) *exec.Cmd {
	w.t.Helper()
	expect.NoError(w.t, buildBinary())
	command := exec.CommandContext(w.ctx, filepath.Join(binaryDir, "recatalog"), args...)
	command.Dir, command.Env = w.Dir, w.Env()
	return command
}

func TestMain(m *testing.M) {
	var err error
	binaryDir, err = os.MkdirTemp("", "recatalog-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}
