package commands

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

type record struct {
	Time                    time.Time
	Level, Msg              string
	Method, Host, Path, Via string
	Status                  int
	Duration                string
	Stage, Bundle           string
	Reference, Reason       string
}

// records requires every line on stderr to be one JSON object with a time.
func (r result) records() (all []record) {
	r.t.Helper()
	for line := range strings.Lines(r.stderr) {
		one := decode[record](r.t, line)
		if one.Time.IsZero() {
			r.t.Errorf("no time in %s", line)
		}
		all = append(all, one)
	}
	return all
}

func TestDebugLogShowsEveryRequestAndDecision(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutImage("ghcr.io/app/found:1", sandbox.Image{})
	w.offerOne(sandbox.Operator{Env: map[string]string{"FOUND_IMAGE": "ghcr.io/app/found:1", "ABSENT_IMAGE": "ghcr.io/app/absent:1"}})
	var failed atomic.Bool
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "found/manifests/1") && failed.CompareAndSwap(false, true) {
			registryError(rw, http.StatusServiceUnavailable, "UNAVAILABLE")
			return
		}
		next.ServeHTTP(rw, r)
	})
	records := w.run("--log-level", "debug", "--log-format", "json").ok().records()

	requests := map[string]int{}
	for n, r := range records {
		if r.Msg == "request" && r.Duration != "" {
			requests[r.Via]++
		}
		records[n].Time, records[n].Duration = time.Time{}, ""
	}
	expect.EqualFor(t, "requests", requests, map[string]int{"proxy": w.Upstream.Stats().Requests, "direct": w.Mirror.Stats().Requests})
	const bundle = "app.v1.0.0"
	for _, want := range []record{
		{Msg: "request", Stage: "discover", Bundle: bundle, Method: "GET", Host: "ghcr.io", Path: "/v2/app/found/manifests/1", Via: "proxy", Status: 503},
		{Msg: "retrying", Stage: "discover", Bundle: bundle, Reason: "ghcr.io answered 503 Service Unavailable (UNAVAILABLE: injected)"},
		{Msg: "request", Stage: "publish", Method: "PUT", Host: w.Mirror.Host, Path: "/v2/olm/catalog/manifests/latest", Via: "direct", Status: 201},
		{Msg: "bundle kept", Stage: "discover", Bundle: bundle, Reason: "head of channel stable"},
		{Msg: "reference taken", Stage: "discover", Bundle: bundle, Reference: "ghcr.io/app/found:1", Reason: "a manifest holds it, and upstream has it"},
		{Msg: "reference left", Stage: "discover", Bundle: bundle, Reference: "ghcr.io/app/absent:1", Reason: "the image was not found upstream, so the value was not rewritten"},
	} {
		want.Level = "DEBUG"
		if !slices.Contains(records, want) {
			t.Errorf("the log lacks %+v", want)
		}
	}
}

func TestEveryCommandLogsJSON(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	for _, args := range [][]string{
		{"list"}, {"plan"}, {"check"}, {"schema"}, {"init"}, {"verify"}, {"manifests"}, {"report", "--out", "-"}, {"preload", "--out", t.TempDir()},
		{"serve", "--listen", "no address"}, {"trigger", "--template", "absent.yaml"}, {"summary", "-w", w.workspace}, {"run", "-w", w.workspace},
		{"discover", "-w", w.workspace, "--refresh"}, {"copy", "-w", w.workspace}, {"rewrite", "-w", w.workspace}, {"sign", "-w", w.workspace}, {"publish", "-w", w.workspace},
	} {
		records := w.command(append(args, "--log-level=debug", "--log-format=json")...).records()
		if len(records) == 0 || records[0].Msg != "starting" {
			t.Errorf("%s logged %+v", args[0], records)
		}
	}
}

func TestLevelsLeaveOutWhatIsBelowThem(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{Related: []string{"ghcr.io/app/operand:1"}})
	w.Upstream.Delete("ghcr.io/app/operand:1")
	w.Mirror.RequireCredentials(sandbox.Credentials{User: "u", Password: "p"}) // plan warns of that
	for level, want := range map[string][]string{"error": {"ERROR"}, "warn": {"ERROR", "WARN"}, "info": {"ERROR", "INFO", "WARN"}, "debug": {"DEBUG", "ERROR", "INFO", "WARN"}} {
		var got []string
		for _, r := range w.command("plan", "--log-level", level, "--log-format", "json").exits(1).records() {
			got = append(got, r.Level)
		}
		slices.Sort(got)
		expect.EqualFor(t, level, slices.Compact(got), want)
	}
}

func TestNoSecretIsLoggedAtAnyLevel(t *testing.T) {
	w := newWorld(t)
	w.configure("")
	account := sandbox.Credentials{User: "me", Password: sandbox.Secret + "-password"}
	w.Proxy.RequireCredentials(account)
	w.Mirror.RequireCredentials(account)
	w.Upstream.RequireCredentials("quay.io", account)
	w.SetCredentials(w.Mirror.Host, account)
	w.SetCredentials("quay.io", account)
	// A bundle names one signed URL that fails, and another that redirects to a token in a path.
	const signed, tokenPath = "https://files.example.com/crds.tar.gz?sig=" + sandbox.Secret, "/downloads/" + sandbox.Secret + "-0123456789abcdefghij"
	w.offerOne(sandbox.Operator{Env: map[string]string{"CRDS_URL": signed, "MORE_CRDS_URL": tarballURL}})
	w.Upstream.PutFile("https://objects.example.com"+tokenPath, sandbox.Files{"crds/a.yaml": "a"}.Tarball(t))

	var seen sync.Map
	secrets := func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		for _, secret := range []string{r.Header.Get("Authorization"), r.URL.Query().Get("_state")} {
			seen.Store(secret[strings.Index(secret, " ")+1:], true)
		}
		_, isRepeat := seen.LoadOrStore("blob "+sandbox.BlobOf(r), true)
		switch {
		case strings.HasSuffix(tarballURL, r.URL.Path):
			http.Redirect(rw, r, "https://objects.example.com"+tokenPath, http.StatusFound)
		case sandbox.BlobOf(r) != "" && !isRepeat: // Go's own errors would quote the signed URL
			panic(http.ErrAbortHandler)
		default:
			next.ServeHTTP(rw, r)
		}
	}
	w.Upstream.Wrap(secrets)
	w.Mirror.Wrap(secrets)

	var log string
	for _, format := range []string{"text", "json"} { // every command's output is searched for sandbox.Secret
		log += w.stage("run", "--refresh", "--log-level", "debug", "--log-format", format).ok().stderr
	}
	expect.Contains(t, log, "https://files.example.com/crds.tar.gz", "/downloads/REDACTED", sandbox.CDNHost, "/blobs/uploads/", "retrying")
	seen.Store(base64.StdEncoding.EncodeToString([]byte(account.User+":"+account.Password)), true)
	for secret := range seen.Range {
		if secret := secret.(string); secret != "" && !strings.HasPrefix(secret, "blob ") && strings.Contains(log, secret) {
			t.Errorf("the log holds %s", secret)
		}
	}
}
