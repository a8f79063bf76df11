package trigger_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/trigger"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

const shippedTemplate = "../../pipelines/run.yaml"

type storedRun struct {
	series    string
	succeeded string // the condition's status, or empty before Tekton has seen the run
	age       int
	spec      string
	tasks     string // its TaskRuns, as JSON
}

// apiServer keeps PipelineRuns in states that a real one passes through too fast to test; test/e2e uses a real one.
type apiServer struct {
	mu           sync.Mutex
	runs         map[string]storedRun
	forbidden    bool
	beforeCreate func()
	afterList    func()
	claims       string   // as JSON; if empty, the account may not list them
	changes      []string // the patches, and the claims deleted
}

func (s *apiServer) handler() http.Handler {
	const path = "/apis/tekton.dev/v1/namespaces/builds/pipelineruns"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, s.list)
	mux.HandleFunc("POST "+path, s.create)
	mux.HandleFunc("DELETE "+path+"/{name}", func(_ http.ResponseWriter, r *http.Request) { delete(s.runs, r.PathValue("name")) })
	record := func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.changes = append(s.changes, strings.TrimSpace(r.Method+" "+r.PathValue("name")+" "+string(body)))
	}
	mux.HandleFunc("PATCH "+path+"/{name}", record)
	mux.HandleFunc("GET /apis/tekton.dev/v1/namespaces/builds/taskruns", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"items": [%s]}`, s.runs[strings.TrimPrefix(r.FormValue("labelSelector"), "tekton.dev/pipelineRun=")].tasks)
	})
	if s.claims != "" {
		const claims = "/api/v1/namespaces/builds/persistentvolumeclaims"
		mux.HandleFunc("GET "+claims, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"items": [%s]}`, s.claims) })
		mux.HandleFunc(claims+"/{name}", record)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.forbidden || r.Header.Get("Authorization") != "Bearer the-token" {
			http.Error(w, `{"message": "pipelineruns is forbidden"}`, http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *apiServer) list(w http.ResponseWriter, r *http.Request) {
	var items []string
	for name, run := range s.runs {
		if r.FormValue("labelSelector") != trigger.SeriesLabel+"="+run.series {
			continue
		}
		var condition string
		if run.succeeded != "" {
			condition = fmt.Sprintf(`{"type": "Succeeded", "status": %q}`, run.succeeded)
		}
		created := time.Unix(int64(1000-run.age), 0).UTC().Format(time.RFC3339)
		items = append(items, fmt.Sprintf(`{"metadata": {"name": %q, "uid": %[1]q, "creationTimestamp": %q}, "spec": %s, "status": {"startTime": %[2]q, "conditions": [%[4]s]}}`, name, created, cmp.Or(run.spec, "{}"), condition))
	}
	fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(items, ","))
	if s.afterList != nil {
		s.afterList()
	}
}

func (s *apiServer) create(w http.ResponseWriter, r *http.Request) {
	if s.beforeCreate != nil {
		s.beforeCreate()
	}
	var run struct {
		Metadata struct {
			Name   string
			Labels map[string]string
		}
		Spec json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&run); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if _, taken := s.runs[run.Metadata.Name]; taken {
		http.Error(w, `{"message": "already exists"}`, http.StatusConflict)
		return
	}
	s.runs[run.Metadata.Name] = storedRun{series: run.Metadata.Labels[trigger.SeriesLabel], spec: string(run.Spec)}
	w.WriteHeader(http.StatusCreated)
}

func (s *apiServer) trigger(t *testing.T, options trigger.Options) (trigger.Result, error) {
	t.Helper()
	server := httptest.NewTLSServer(s.handler())
	defer server.Close()
	account := t.TempDir()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for name, content := range map[string]string{"ca.crt": string(ca), "namespace": "builds", "token": "the-token\n"} {
		if err := os.WriteFile(filepath.Join(account, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	api, err := kube.New(server.URL, account)
	if err != nil {
		t.Fatal(err)
	}
	if reflect.ValueOf(options.Template).IsZero() {
		options.Template, err = trigger.LoadTemplate(shippedTemplate)
		expect.NoError(t, err)
	}
	return trigger.Run(t.Context(), api, options)
}

func ownRun(succeeded string, age int) storedRun {
	return storedRun{series: "recatalog", succeeded: succeeded, age: age}
}

func returning(changed bool) func(context.Context) (bool, error) {
	return func(context.Context) (bool, error) { return changed, nil }
}

func TestRun(t *testing.T) {
	type runs = map[string]storedRun
	failing := func(context.Context) (bool, error) { return false, errors.New("check was called") }
	for name, test := range map[string]struct {
		runs    runs
		changed func(context.Context) (bool, error)
		want    trigger.Result
		left    []string
	}{
		"the first run": {
			runs: runs{},
			want: trigger.Result{Outcome: trigger.Started, Run: "recatalog-1"},
			left: []string{"recatalog-1"},
		},
		"a change after a failure": {
			runs: runs{"recatalog-9": ownRun("True", 2), "recatalog-10": ownRun("False", 1)}, changed: returning(true),
			want: trigger.Result{Outcome: trigger.Started, Run: "recatalog-11"},
			left: []string{"recatalog-10", "recatalog-11", "recatalog-9"},
		},
		"no change": {
			runs: runs{}, changed: returning(false),
			want: trigger.Result{Outcome: trigger.Unchanged},
		},
		"a run in progress skips the check": {
			runs: runs{"recatalog-1": ownRun("Unknown", 1)}, changed: failing,
			want: trigger.Result{Outcome: trigger.InProgress, Run: "recatalog-1"},
			left: []string{"recatalog-1"},
		},
		"a run started by hand that Tekton has not seen yet": {
			runs: runs{"recatalog-x7bqz": ownRun("", 0)},
			want: trigger.Result{Outcome: trigger.InProgress, Run: "recatalog-x7bqz"},
			left: []string{"recatalog-x7bqz"},
		},
		"another series neither blocks nor is pruned": {
			runs: runs{"a": {series: "b"}, "b": {series: "b", succeeded: "True", age: 9}, "recatalog-1": ownRun("True", 2), "recatalog-2": ownRun("True", 1)},
			want: trigger.Result{Outcome: trigger.Started, Run: "recatalog-3"},
			left: []string{"a", "b", "recatalog-1", "recatalog-2", "recatalog-3"},
		},
		"the last failed run is kept": {
			runs: runs{"recatalog-1": ownRun("False", 5), "recatalog-2": ownRun("False", 4), "recatalog-3": ownRun("True", 3), "recatalog-4": ownRun("True", 2), "recatalog-5": ownRun("True", 1)},
			want: trigger.Result{Outcome: trigger.Started, Run: "recatalog-6", Pruned: []string{"recatalog-1", "recatalog-3"}},
			left: []string{"recatalog-2", "recatalog-4", "recatalog-5", "recatalog-6"},
		},
		"the oldest finished runs are pruned": {
			runs: runs{
				"recatalog-7": ownRun("Unknown", 5), "recatalog-8": ownRun("False", 4), "recatalog-9": ownRun("True", 3),
				"recatalog-10": ownRun("True", 2), "recatalog-11": ownRun("False", 1),
			},
			want: trigger.Result{Outcome: trigger.InProgress, Run: "recatalog-7", Pruned: []string{"recatalog-8", "recatalog-9"}},
			left: []string{"recatalog-10", "recatalog-11", "recatalog-7"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := &apiServer{runs: test.runs}
			got, err := server.trigger(t, trigger.Options{Keep: 2, Changed: test.changed})
			if err != nil {
				t.Fatal(err)
			}
			expect.Equal(t, got, test.want)
			if left := slices.Sorted(maps.Keys(server.runs)); !slices.Equal(left, test.left) {
				t.Errorf("the cluster has %v, want %v", left, test.left)
			}
			if spec := server.runs[got.Run].spec; got.Outcome == trigger.Started && !strings.Contains(spec, `"volumeClaimTemplate"`) {
				t.Errorf("the run lacks the template's spec: %s", spec)
			}
		})
	}
}

func TestRunThatStartsDuringTheCheckIsNotDuplicated(t *testing.T) {
	server := &apiServer{runs: map[string]storedRun{}}
	got, err := server.trigger(t, trigger.Options{Changed: func(context.Context) (bool, error) {
		server.mu.Lock()
		defer server.mu.Unlock()
		server.runs["recatalog-by-hand"] = ownRun("Unknown", 0)
		return true, nil
	}})
	if err != nil || got.Outcome != trigger.InProgress || len(server.runs) != 1 {
		t.Fatalf("got %v, %v, with runs %v", got, err, server.runs)
	}
}

func TestRacingTriggersStartOneRun(t *testing.T) {
	server := &apiServer{runs: map[string]storedRun{}}
	server.beforeCreate = func() { server.runs["recatalog-1"] = ownRun("", 0) }
	got, err := server.trigger(t, trigger.Options{})
	if err != nil || got.Outcome != trigger.InProgress || len(server.runs) != 1 {
		t.Fatalf("got %v, %v, with runs %v", got, err, server.runs)
	}
}

func TestOnlyARunWithNoPodRunningIsCancelled(t *testing.T) {
	const unschedulable = `{"status": {"conditions": [{"type": "Succeeded", "status": "Unknown", "reason": "Pending", "message": "unbound claim"}], "steps": [{"name": "a"}, {"waiting": {}}]}}`
	justFinished := fmt.Sprintf(`{"status": {"completionTime": %q, "conditions": [{"type": "Succeeded", "status": "True"}]}}`, time.Now().Format(time.RFC3339))
	for name, c := range map[string]struct {
		run  storedRun
		want string
	}{
		"its pod is pending":     {storedRun{succeeded: "Unknown", tasks: unschedulable}, "no pod of it has run for 1h0m0s (Pending: unbound claim)"},
		"it has no task":         {storedRun{succeeded: "Unknown"}, `"spec": {"status": "Cancelled"}`},
		"one shard is running":   {storedRun{succeeded: "Unknown", tasks: unschedulable + `, {"status": {"steps": [{"running": {}}]}}`}, ""},
		"a task has just ended":  {storedRun{succeeded: "Unknown", tasks: unschedulable + "," + justFinished}, ""},
		"someone has paused it":  {storedRun{succeeded: "Unknown", spec: `{"status": "PipelineRunPending"}`}, ""},
		"Tekton has not seen it": {storedRun{}, ""},
	} {
		c.run.series = "recatalog"
		server := &apiServer{runs: map[string]storedRun{"recatalog-1": c.run}}
		got, err := server.trigger(t, trigger.Options{PendingTimeout: time.Hour})
		expect.NoError(t, err)
		expect.EqualFor(t, name, []bool{got.Outcome == trigger.Started, len(server.changes) > 0}, []bool{c.want != "", c.want != ""})
		expect.Contains(t, strings.Join(server.changes, ""), c.want)
	}
}

func TestOnlyFinishedRunsVolumesAreFreed(t *testing.T) {
	claim := func(name, owners string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "finalizers": ["kubernetes.io/pvc-protection", "backup"], "ownerReferences": [%s]}}`, name, owners)
	}
	server := &apiServer{runs: map[string]storedRun{"done": ownRun("False", 2), "busy": ownRun("Unknown", 1)},
		claims: strings.Join([]string{claim("of-done", `{"uid": "done"}`), claim("of-busy", `{"uid": "busy"}`), claim("users", "")}, ",")}
	got, err := server.trigger(t, trigger.Options{Keep: 5})
	expect.NoError(t, err)
	expect.Equal(t, got.Freed, []string{"of-done"})
	expect.Equal(t, server.changes, []string{"DELETE of-done", `PATCH of-done {"metadata": {"finalizers": ["backup"]}}`})
}

func TestWaitStartsARunOnceTheOtherHasEnded(t *testing.T) {
	server := &apiServer{runs: map[string]storedRun{"recatalog-1": ownRun("Unknown", 1)}}
	server.afterList = func() { server.runs["recatalog-1"] = ownRun("True", 1) }
	got, err := server.trigger(t, trigger.Options{Keep: 5, Wait: 2 * time.Second})
	expect.NoError(t, err)
	expect.Equal(t, got, trigger.Result{Outcome: trigger.Started, Run: "recatalog-2"})
}

func TestParamReplacesTheTemplates(t *testing.T) {
	template, err := trigger.LoadTemplate(shippedTemplate)
	expect.NoError(t, err)
	template, err = template.WithParam("log-level", `"debug"`)
	expect.NoError(t, err)
	server := &apiServer{runs: map[string]storedRun{}}
	_, err = server.trigger(t, trigger.Options{Template: template})
	expect.NoError(t, err)
	expect.Contains(t, server.runs["recatalog-1"].spec, `"params":[{"name":"shards","value":["1/1"]},{"name":"log-format","value":"text"},{"name":"log-level","value":"\"debug\""}]`)
}

func TestFailuresSayWhatToDo(t *testing.T) {
	unreachable := func(context.Context) (bool, error) { return true, errors.New("upstream is down") }
	for want, test := range map[string]struct {
		server  *apiServer
		changed func(context.Context) (bool, error)
	}{
		"pipelineruns is forbidden; give the pod's service account": {server: &apiServer{forbidden: true}},
		"already exists; delete that run":                           {server: &apiServer{runs: map[string]storedRun{"recatalog-1": {series: "other"}}}},
		"upstream is down":                                          {server: &apiServer{}, changed: unreachable},
	} {
		_, err := test.server.trigger(t, trigger.Options{Changed: test.changed})
		if err == nil || !strings.Contains(fault.Of(err).Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBadTemplateIsAUsageError(t *testing.T) {
	shipped, err := os.ReadFile(shippedTemplate)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ old, new, want string }{
		{"kind: PipelineRun", "kind: TaskRun", "must be a tekton.dev/v1 PipelineRun"},
		{"generateName: recatalog-", "name: once", "needs metadata.generateName"},
		{trigger.SeriesLabel, "team", "needs the label " + trigger.SeriesLabel},
		{"  labels:", "  label:", `unknown field "label"`},
	} {
		path := filepath.Join(t.TempDir(), "run.yaml")
		if err := os.WriteFile(path, []byte(strings.Replace(string(shipped), test.old, test.new, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := trigger.LoadTemplate(path)
		if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %q: got %v, want a usage error with %q", test.new, err, test.want)
		}
	}
}
