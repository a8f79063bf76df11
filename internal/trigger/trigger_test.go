package trigger_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
}

// apiServer keeps PipelineRuns in states that a real one passes through too fast to test; test/e2e uses a real one.
type apiServer struct {
	mu           sync.Mutex
	runs         map[string]storedRun
	forbidden    bool
	beforeCreate func()
}

func (s *apiServer) handler() http.Handler {
	const path = "/apis/tekton.dev/v1/namespaces/builds/pipelineruns"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, s.list)
	mux.HandleFunc("POST "+path, s.create)
	mux.HandleFunc("DELETE "+path+"/{name}", func(_ http.ResponseWriter, r *http.Request) { delete(s.runs, r.PathValue("name")) })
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
		items = append(items, fmt.Sprintf(`{"metadata": {"name": %q, "creationTimestamp": %q}, "status": {"conditions": [%s]}}`, name, created, condition))
	}
	fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(items, ","))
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
	options.Template, err = trigger.LoadTemplate(shippedTemplate)
	if err != nil {
		t.Fatal(err)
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
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("result (-want +got):\n%s", diff)
			}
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
