//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// toolNamespace is the namespace that pipelines/ installs into. It enforces the restricted Pod Security level.
const toolNamespace = "recatalog"

// installPipeline follows docs/guides/tekton.md.
func (e *testEnv) installPipeline(t *testing.T) {
	image := exec.CommandContext(t.Context(), "go", "run", "./cmd/image", "--arch", runtime.GOARCH, "--out", e.path("dist"), e.mirror+"/tools/recatalog")
	image.Dir = root
	_, err := try(image)
	check(t, err)

	check(t, os.CopyFS(e.path("overlays"), os.DirFS(root+"/overlays")))
	must(t, "kubectl", "apply", "-f", e.path("dist/pipelines/namespace.yaml"))
	create := func(args ...string) { must(t, "kubectl", append([]string{"-n", toolNamespace, "create"}, args...)...) }
	file := func(name string) string { return "--from-file=" + e.path(name) }
	create("configmap", "recatalog-config", file("recatalog.yaml"), file("strict.yaml"), file("cosign.pub"))
	create("configmap", "recatalog-ca", "--from-file="+e.caFile)
	create("secret", "generic", "recatalog-signing-key", file("cosign.key"), "--from-literal=cosign.password="+keyPassword)
	create("secret", "generic", "recatalog-proxy", "--from-literal=HTTPS_PROXY="+e.proxy.String())
	create("secret", "generic", "recatalog-webhook", "--from-literal=token="+webhookToken)
	e.createPullSecret(t, toolNamespace, "recatalog-registry")
	eventually(t, func() error {
		_, err := kubectl(t, "", "apply", "-k", e.dir)
		return err
	})
	must(t, "kubectl", "apply", "-k", e.path("dist/pipelines/default-url"))
	for _, name := range []string{"recatalog-files", "el-recatalog"} {
		await(t, e, collection(toolNamespace, "deployments")+"/"+name, func(d appsv1.Deployment) bool { return d.Status.AvailableReplicas > 0 })
	}
}

// startRun creates a run from the shipped template.
func (e *testEnv) startRun(t *testing.T, name string, change func(*tekton.PipelineRunSpec)) {
	t.Helper()
	var run tekton.PipelineRun
	check(t, yaml.Unmarshal(read(t, e.path("dist/pipelines/run.yaml")), &run))
	run.Name = name
	change(&run.Spec)
	apply(t, toJSON(t, run), "-n", toolNamespace)
}

// outcome is a finished PipelineRun.
type outcome struct {
	succeeded bool
	results   map[string]string
	tasks     []string          // that ran, sorted
	logs      map[string]string // by task
}

func (o outcome) String() string {
	return fmt.Sprintf("succeeded: %t, results: %v, tasks: %v, logs: %v", o.succeeded, o.results, o.tasks, o.logs)
}

// outcomeOf waits for a run to finish.
func (e *testEnv) outcomeOf(t *testing.T, name string) outcome {
	t.Helper()
	run := await(t, e, collection(toolNamespace, "pipelineruns")+"/"+name, func(r tekton.PipelineRun) bool { return r.IsDone() })
	o := outcome{succeeded: run.IsSuccessful(), results: map[string]string{}, logs: map[string]string{}}
	for _, result := range run.Status.Results {
		o.results[result.Name] = result.Value.StringVal
	}
	for _, task := range list[tekton.TaskRun](t, e, collection(toolNamespace, "taskruns")+"?labelSelector=tekton.dev/pipelineRun="+name) {
		stage := task.Labels["tekton.dev/pipelineTask"]
		o.tasks = append(o.tasks, stage)
		log, err := e.fetch(t, collection(toolNamespace, "pods")+"/"+task.Status.PodName+"/log")
		if err != nil {
			t.Fatalf("%s has no log: %v; its status is %v", task.Name, err, task.Status.Conditions)
		}
		o.logs[stage] += string(log)
	}
	slices.Sort(o.tasks)

	proxyPassword, _ := e.proxy.User.Password()
	_, mirrorPassword, _ := strings.Cut(e.mirrorCredentials, ":")
	for _, secret := range []string{proxyPassword, mirrorPassword, keyPassword} {
		if strings.Contains(o.String(), secret) {
			t.Errorf("%s shows a password in its logs or results", name)
		}
	}
	return o
}

func (e *testEnv) catalog() string { return e.mirror + "/olm/catalog:latest" }

func (e *testEnv) catalogDigest(t *testing.T) string {
	t.Helper()
	digest, err := crane.Digest(e.catalog())
	check(t, err)
	return digest
}

// wantPublished checks that a run moved the catalog's tag, and said so.
func (e *testEnv) wantPublished(t *testing.T, o outcome) {
	t.Helper()
	if !o.succeeded {
		t.Fatalf("the run failed: %v", o)
	}
	digest := e.catalogDigest(t)
	if digest == e.digest || o.results["changed"] != "true" || o.results["held"] != "0" ||
		o.results["IMAGE_DIGEST"] != digest || o.results["IMAGE_URL"] != e.catalog() {
		t.Errorf("the catalog went from %q to %s; %v", e.digest, digest, o)
	}
	e.digest = digest
}

// wantSkipped checks that a run found no change, and ran only those tasks after the two that always run.
func (e *testEnv) wantSkipped(t *testing.T, o outcome, others ...string) {
	t.Helper()
	maps.DeleteFunc(o.results, func(_, value string) bool { return value == "" })
	if !o.succeeded || !slices.Equal(o.tasks, append([]string{"check", "summary"}, others...)) ||
		!maps.Equal(o.results, map[string]string{"changed": "false", "held-before": "0", "rolled-back": "false"}) {
		t.Errorf("the run should have found no change; %v", o)
	}
	e.wantCatalogUnchanged(t)
}

func (e *testEnv) wantCatalogUnchanged(t *testing.T) {
	t.Helper()
	if digest := e.catalogDigest(t); digest != e.digest {
		t.Errorf("the catalog moved from %s to %s", e.digest, digest)
	}
}

// pollNow runs the poll's Job, and returns its log.
func (e *testEnv) pollNow(t *testing.T, name string) string {
	t.Helper()
	must(t, "kubectl", "-n", toolNamespace, "create", "job", name, "--from=cronjob/recatalog-poll")
	return e.jobLog(t, name)
}

func (e *testEnv) jobLog(t *testing.T, name string) string {
	t.Helper()
	job := await(t, e, collection(toolNamespace, "jobs")+"/"+name, func(j batchv1.Job) bool { return len(j.Status.Conditions) > 0 })
	var log string
	for _, pod := range list[corev1.Pod](t, e, collection(toolNamespace, "pods")+"?labelSelector=job-name="+name) {
		log += e.logOf(t, toolNamespace, pod.Name)
	}
	if job.Status.Conditions[0].Reason != batchv1.JobReasonCompletionsReached {
		t.Fatalf("the Job %s failed: %s", name, log)
	}
	return log
}

func (e *testEnv) testFirstRun(t *testing.T) {
	// The run is kept pending, so that the poll is sure to see it.
	e.startRun(t, "first", func(spec *tekton.PipelineRunSpec) {
		spec.Params = tekton.Params{
			{Name: "shards", Value: *tekton.NewStructuredValues("1/2", "2/2")},
			{Name: "log-level", Value: *tekton.NewStructuredValues("debug")},
			{Name: "log-format", Value: *tekton.NewStructuredValues("json")},
		}
		spec.Status = tekton.PipelineRunSpecStatusPending
	})
	wantIn(t, "the poll's log", e.pollNow(t, "poll-while-busy"), "first is still running")
	if runs := list[tekton.PipelineRun](t, e, collection(toolNamespace, "pipelineruns")); len(runs) != 1 {
		t.Errorf("the poll left %d runs", len(runs))
	}
	must(t, "kubectl", "-n", toolNamespace, "patch", "pipelinerun", "first", "--type=merge", `-p={"spec": {"status": null}}`)

	// An edit in mid-run is for the next run.
	setConfig := func(text string) {
		must(t, "kubectl", "-n", toolNamespace, "patch", "configmap", "recatalog-config", "--type=merge", "-p", `{"data": {"recatalog.yaml": `+toJSON(t, text)+"}}")
	}
	await(t, e, collection(toolNamespace, "taskruns")+"/first-discover", func(r tekton.TaskRun) bool { return r.IsDone() })
	config := string(read(t, e.path("recatalog.yaml")))
	setConfig(config + "versions: all\n")
	o := e.outcomeOf(t, "first")
	setConfig(config)
	e.wantPublished(t, o)
	if !slices.Equal(o.tasks, []string{"check", "copy", "copy", "discover", "publish", "rewrite", "sign", "summary"}) ||
		o.results["packages"] != "2" || o.results["bundles"] != "2" || o.results["files"] != "2" {
		t.Errorf("want every stage, two shards, and two packages, bundles and files; %v", o)
	}
	if o.results["offline"] != "ready" || o.results["verdicts"] != "karmada-operator=ready,widget=ready" {
		t.Errorf("want both operators ready; %v", o)
	}
	wantIn(t, "the summary", o.logs["summary"], e.digest)
	wantRequestLogged(t, o.logs["discover"], e.upstream, "proxy")
	wantRequestLogged(t, o.logs["publish"], e.mirror, "direct")
}

// wantRequestLogged looks for a request's debug line. A pod's log also has stdout, which is not JSON.
func wantRequestLogged(t *testing.T, log, host, via string) {
	t.Helper()
	for line := range strings.Lines(log) {
		var record struct {
			Time                                time.Time
			Level, Msg, Method, Host, Path, Via string
			Status                              json.Number
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			continue
		}
		complete := !record.Time.IsZero() && record.Method != "" && record.Path != "" && record.Status != ""
		if complete && record.Level == "DEBUG" && record.Msg == "request" && strings.HasPrefix(record.Host, host) && record.Via == via {
			return
		}
	}
	t.Errorf("no request to %s via %s is logged as JSON:\n%s", host, via, log)
}

func (e *testEnv) testMissingImage(t *testing.T) {
	e.putWidgetBundle(t, "1.2.0", "widget.v1.1.0")

	e.startRun(t, "strict", func(spec *tekton.PipelineRunSpec) {
		spec.Params = tekton.Params{{Name: "config-file", Value: *tekton.NewStructuredValues("strict.yaml")}}
	})
	failed := e.outcomeOf(t, "strict")
	if failed.succeeded {
		t.Errorf("with onMissing: fail, the run succeeded; %v", failed)
	}
	wantIn(t, "the summary", failed.logs["summary"], e.upstream+"/widget/operator:1.2.0")
	e.wantCatalogUnchanged(t)

	e.startRun(t, "holding", func(*tekton.PipelineRunSpec) {})
	if held := e.outcomeOf(t, "holding"); !held.succeeded || held.results["held"] != "1" {
		t.Errorf("with onMissing: hold, want success and one package held; %v", held)
	}
	e.wantCatalogUnchanged(t)
}
