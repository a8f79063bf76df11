//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// runTask runs one Task with the config and the credentials, and returns it once it has finished. The other arguments are YAML.
func (e *testEnv) runTask(t *testing.T, task, params, workspace string) tekton.TaskRun {
	t.Helper()
	apply(t, fmt.Sprintf(`apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {name: %[1]s}
spec:
  taskRef: {name: %[1]s}
  serviceAccountName: recatalog
  params: %s
  workspaces:
    - {name: config, configMap: {name: recatalog-config}}
    - {name: registry-auth, secret: {secretName: recatalog-registry}}
    - {name: ca-certs, configMap: {name: recatalog-ca}}
    %s`, task, params, workspace), "-n", toolNamespace)
	return await(t, e, collection(toolNamespace, "taskruns")+"/"+task, func(r tekton.TaskRun) bool { return r.IsDone() })
}

func (e *testEnv) testTaskTimeout(t *testing.T) {
	run := e.runTask(t, "recatalog-check", "[{name: timeout, value: 1ms}]", "")
	wantIn(t, "the log", e.logOf(t, toolNamespace, run.Status.PodName), "the timeout of 1ms ran out")
}

func (e *testEnv) testManifestsTask(t *testing.T) {
	run := e.runTask(t, "recatalog-manifests", "[]", "- {name: output, emptyDir: {}}")
	logs := must(t, "kubectl", "-n", toolNamespace, "logs", run.Status.PodName, "--all-containers")
	if !run.IsSuccessful() || run.Status.Results[0].Value.StringVal != e.digest {
		t.Fatalf("want the digest %s, got %v:\n%s", e.digest, run.Status.Results, logs)
	}
	wantIn(t, "the log", logs, "/workspace/output/manifests has")
	wantIn(t, "the log", logs, "Wrote /workspace/output/report.html")

	// git-cli is Tekton's, and needs a Git server, so the overlay is only shown to Tekton's webhook.
	sandbox.Files{"kustomization.yaml": "resources: [../overlays/site]\ncomponents: [../overlays/gitops]\n"}.Write(t, e.path("with-git"))
	wantIn(t, "the overlay", must(t, "kubectl", "apply", "-k", e.path("with-git"), "--server-side", "--force-conflicts", "--dry-run=server", "-o", "yaml"), "name: recatalog-manifests")
}

func (e *testEnv) testUnschedulable(t *testing.T) {
	e.startRun(t, "no-volume", func(spec *tekton.PipelineRunSpec) {
		spec.Workspaces[0].VolumeClaimTemplate.Spec.StorageClassName = new("absent")
	})
	awaitList(t, e, collection(toolNamespace, "taskruns")+"?labelSelector=tekton.dev/pipelineRun=no-volume", func(runs []tekton.TaskRun) bool {
		return slices.ContainsFunc(runs, func(r tekton.TaskRun) bool { return r.Name == "no-volume-summary" })
	})
	job := fromJSON[batchv1.Job](t, must(t, "kubectl", "-n", toolNamespace, "create", "job", "poll-while-stuck", "--from=cronjob/recatalog-poll", "--dry-run=client", "-o", "json"))
	container := &job.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--pending-timeout=10s", "--wait=2m")
	apply(t, toJSON(t, job), "-n", toolNamespace)
	log := e.jobLog(t, job.Name)
	wantIn(t, "the poll's log", log, "no-volume was cancelled, since no pod of it has run for 10s")
	wantIn(t, "the poll's log", log, "No change")
	run := await(t, e, collection(toolNamespace, "pipelineruns")+"/no-volume", func(r tekton.PipelineRun) bool { return r.IsDone() })
	wantIn(t, "the run's annotation", run.Annotations["recatalog.io/cancelled-because"], "no pod of it has run")
}
