package commands

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// samples has the real promtool check some metrics, and returns the values by their series, without the prefix and the catalog's label.
func (w *world) samples(text string) map[string]float64 {
	w.t.Helper()
	check := exec.CommandContext(w.ctx, tool(w.t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil {
		w.t.Fatalf("promtool: %v: %s", err, out)
	}
	values := map[string]float64{}
	short := strings.NewReplacer("recatalog_", "", `catalog="`+w.Mirror.Repository+`/catalog:latest"`, "", "{", "", "}", "", `"`, "")
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			number, err := strconv.ParseFloat(value, 64)
			expect.NoError(w.t, err)
			values[short.Replace(name)] = number
		}
	}
	return values
}

func (w *world) samplesIn(path string) map[string]float64 {
	w.t.Helper()
	text, err := os.ReadFile(path)
	expect.NoError(w.t, err)
	return w.samples(string(text))
}

func wantSamples(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if have, ok := got[name]; !ok || have != value {
			t.Errorf("%s should be %v in %v", name, value, got)
		}
	}
}

const lastSuccess = "last_success_timestamp_seconds"

func TestMetricsFileFollowsTheRunsAndKeepsTheLastSuccess(t *testing.T) {
	w := newWorld(t)
	file, started := filepath.Join(t.TempDir(), "recatalog.prom"), float64(time.Now().Unix())
	w.run("--metrics-file", file).exits(1)
	wantSamples(t, w.samplesIn(file), map[string]float64{lastSuccess: 0, "last_run_failed": 1})

	w.offer(append(w.Upstream.PutPackage("app", "1.0.0"), w.Upstream.PutPackage("db", "1.0.0")...)...)
	var refused atomic.Int32
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "app/operand/manifests") && refused.Add(1) <= 2 {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.run("--metrics-file", file).ok()
	good := w.samplesIn(file)
	wantSamples(t, good, map[string]float64{"last_run_failed": 0, "last_run_retries": 2, "held_packages": 0, "rolled_back": 0, "packages,verdict=incomplete": 0,
		"last_run_uploaded_bytes": float64(w.Mirror.Stats().UploadBytes)})
	if good[lastSuccess] < started || good["last_publication_timestamp_seconds"] < started || good["last_run_duration_seconds"] <= 0 ||
		good["last_run_downloaded_bytes"] < float64(w.Upstream.Stats().BlobBytes) || good["packages,verdict=ready"]+good["packages,verdict=unchecked"] != 2 {
		t.Errorf("got %v", good)
	}

	w.configure(unsigned + "onMising: hold")
	w.run("--metrics-file", file).exits(2)
	wantSamples(t, w.samplesIn(file), map[string]float64{lastSuccess: good[lastSuccess], "last_run_failed": 1, "held_packages": 0})

	w.configure(unsigned + "onMissing: hold")
	w.offer(append(w.Upstream.PutPackage("app", "1.0.0", "1.1.0"), w.Upstream.PutPackage("db", "1.0.0", "1.1.0")...)...)
	w.Upstream.Delete("ghcr.io/db/operand:v1.1.0")
	w.Upstream.ResetStats()
	w.workspace = ""
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage, "--metrics-file", file).ok()
	}
	wantSamples(t, w.samplesIn(file), map[string]float64{"last_run_failed": 1})
	w.stage("publish", "--metrics-file", file).exits(3)
	held := w.samplesIn(file)
	wantSamples(t, held, map[string]float64{"last_run_failed": 0, "held_packages": 1})
	if held["last_run_downloaded_bytes"] < float64(w.Upstream.Stats().BlobBytes) {
		t.Errorf("the earlier stages do not count: %v", held)
	}

	w.command("rollback").ok()
	code, text := fetch(t, http.MethodGet, w.serveWith([]string{"--metrics-file", file})+"/metrics")
	expect.Equal(t, code, http.StatusOK)
	wantSamples(t, w.samples(text), map[string]float64{"rolled_back": 1, "held_packages": 0, "metrics_read_errors": 0, lastSuccess: held[lastSuccess],
		"last_publication_timestamp_seconds": good["last_publication_timestamp_seconds"], "last_run_downloaded_bytes": held["last_run_downloaded_bytes"]})
	w.run("--metrics-file", file, "--allow-held").ok()
	wantSamples(t, w.samplesIn(file), map[string]float64{"rolled_back": 1})
}

func TestMetricsSayWhichCatalogFailedAndDropOneThatIsGone(t *testing.T) {
	w := newWorldOfTwo(t)
	file, other := filepath.Join(t.TempDir(), "recatalog.prom"), "last_run_failedcatalog="+w.Mirror.Repository+"/"+second
	w.Upstream.Delete("ghcr.io/db/operand:v1.0.0")
	w.run("--metrics-file", file).exits(1)
	w.run("--metrics-file", file, "--catalog", "catalog").ok()
	wantSamples(t, w.samplesIn(file), map[string]float64{"last_run_failed": 0, other: 1})
	w.configure(unsigned)
	w.run("--metrics-file", file).ok()
	if _, stays := w.samplesIn(file)[other]; stays {
		t.Error("its alert would never end")
	}
}

func TestMetricsReplaceNoOtherFileAndFailNoRun(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run("--metrics-file", w.config).ok("the metrics were not written", "line 1 is not one of recatalog's metrics")
	w.command("check").ok("No change")

	w.Mirror.Wrap(refuse("", "", http.StatusBadRequest, "UNSUPPORTED"))
	_, text := fetch(t, http.MethodGet, w.serve()+"/metrics")
	wantSamples(t, w.samples(text), map[string]float64{"metrics_read_errors": 1})
}

func TestPromtoolAcceptsTheAlertsAndTheyFire(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", "../../overlays/monitoring/alerts.yaml"}, {"test", "rules", "testdata/alerts_test.yaml"}} {
		if out, err := exec.CommandContext(t.Context(), tool(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v: %s", args, err, out)
		}
	}
	files := sandbox.ReadFiles(t, os.DirFS("../../overlays/monitoring"))
	_, plain, _ := strings.Cut(files["alerts.yaml"], "\n")
	_, spec, _ := strings.Cut(files["rules.yaml"], "spec:")
	expect.EqualFor(t, "the PrometheusRule", strings.ReplaceAll(spec, "\n  ", "\n"), "\n"+plain)
}
