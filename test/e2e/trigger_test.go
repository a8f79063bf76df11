//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	webhookToken = "e2e-webhook-token"
	listener     = "http://el-recatalog." + toolNamespace + ".svc.cluster.local:8080/"
)

// runCronJobOnce turns a CronJob on until Kubernetes has started one Job from it, and returns that Job's log.
func (e *testEnv) runCronJobOnce(t *testing.T, cronJob string) string {
	t.Helper()
	patch := func(spec string) {
		must(t, "kubectl", "-n", toolNamespace, "patch", "cronjob", cronJob, "--type=merge", fmt.Sprintf(`-p={"spec": %s}`, spec))
	}
	patch(`{"suspend": false, "schedule": "* * * * *", "successfulJobsHistoryLimit": 9}`)
	owned := func(job batchv1.Job) bool { return strings.HasPrefix(job.Name, cronJob) }
	jobs := awaitList(t, e, collection(toolNamespace, "jobs"), func(jobs []batchv1.Job) bool { return slices.ContainsFunc(jobs, owned) })
	patch(`{"suspend": true}`)
	return e.jobLog(t, jobs[slices.IndexFunc(jobs, owned)].Name)
}

// startedBy waits for the run that a trigger's log names.
func (e *testEnv) startedBy(t *testing.T, log string) outcome {
	t.Helper()
	match := regexp.MustCompile(`Started PipelineRun ([\w-]+)`).FindStringSubmatch(log)
	if match == nil {
		t.Fatalf("no run was started: %s", log)
	}
	return e.outcomeOf(t, match[1])
}

func (e *testEnv) testUpgrade(t *testing.T) {
	wantIn(t, "the poll's log", e.pollNow(t, "poll-while-unchanged"), "No change")
	if runs := list[tekton.PipelineRun](t, e, collection(toolNamespace, "pipelineruns")); len(runs) != 1 {
		t.Errorf("with no change, the poll left %d runs", len(runs))
	}

	e.releaseWidget(t, "1.1.0", "widget.v1.0.0")
	e.wantPublished(t, e.startedBy(t, e.runCronJobOnce(t, "recatalog-poll")))

	pollEvery(t, "30s")
	e.wantWidget(t, "1.1.0")
	pollEvery(t, "1h")
	wantIn(t, "the new operand's log", e.logOf(t, "widget", "operand-1.1.0"), downloaded(t, widgetTarball("1.1.0")))
}

type webhookRequest struct{ query, authorization, body string }

func (e *testEnv) post(t *testing.T, h webhookRequest) {
	t.Helper()
	// The listener accepts whatever it then filters out.
	answer := e.probe(t, "post", listener+h.query, map[string]string{"AUTHORIZATION": h.authorization, "BODY": h.body})
	wantIn(t, "the listener's answer", answer, "202 Accepted")
}

func (e *testEnv) testWebhook(t *testing.T) {
	const bearer = "Bearer " + webhookToken
	jobs := collection(toolNamespace, "jobs") + "?labelSelector=triggers.tekton.dev/eventlistener=recatalog"
	for _, ignored := range []webhookRequest{
		{},
		{authorization: "Bearer wrong"},
		{query: "?token=wrong", body: `{"repository": "olm/catalog", "updated_tags": ["latest"]}`},
		{authorization: bearer, body: `{"type": "PULL_ARTIFACT"}`},
		{authorization: bearer, body: `{"events": [{"action": "pull", "target": {"tag": "latest"}}]}`},
	} {
		e.post(t, ignored)
	}

	// Once this later request's run has finished, the listener has long dealt with those before it.
	e.post(t, webhookRequest{authorization: bearer, body: `{"source": "elsewhere.test/catalog", "config-file": "strict.yaml"}`})
	first := awaitList(t, e, jobs, func(jobs []batchv1.Job) bool { return len(jobs) > 0 })[0]
	e.wantSkipped(t, e.startedBy(t, e.jobLog(t, first.Name)))
	if started := len(list[batchv1.Job](t, e, jobs)); started != 1 {
		t.Fatalf("%d requests started a Job, want only the last", started)
	}

	// A pending run keeps these from starting more.
	e.startRun(t, "pending", func(spec *tekton.PipelineRunSpec) { spec.Status = tekton.PipelineRunSpecStatusPending })
	defer must(t, "kubectl", "-n", toolNamespace, "delete", "pipelinerun", "pending")
	accepted := []webhookRequest{
		{authorization: bearer},
		{query: "?token=" + webhookToken, body: `{"repository": "olm/catalog", "updated_tags": ["latest"]}`},         // Quay
		{authorization: bearer, body: `{"type": "PUSH_ARTIFACT", "event_data": {"resources": [{"tag": "latest"}]}}`}, // Harbor
		{authorization: bearer, body: `{"events": [{"action": "push", "target": {"tag": "latest"}}]}`},               // distribution
	}
	for _, push := range accepted {
		e.post(t, push)
	}
	for _, job := range awaitList(t, e, jobs, func(jobs []batchv1.Job) bool { return len(jobs) == 1+len(accepted) }) {
		if job.Name != first.Name {
			wantIn(t, "the Job's log", e.jobLog(t, job.Name), "pending is still running")
		}
	}
}

func (e *testEnv) testSchedule(t *testing.T) {
	// As under a Tekton that does not free a run's volume itself.
	e.startRun(t, "keeps-volume", func(spec *tekton.PipelineRunSpec) { spec.Status = tekton.PipelineRunSpecStatusPending })
	must(t, "kubectl", "-n", toolNamespace, "patch", "pipelinerun", "keeps-volume", "--type=merge",
		`-p={"metadata": {"annotations": {"tekton.dev/auto-cleanup-pvc": null}}, "spec": {"status": null}}`)
	e.outcomeOf(t, "keeps-volume")
	claims := collection(toolNamespace, "persistentvolumeclaims")
	awaitList(t, e, claims, func(claims []corev1.PersistentVolumeClaim) bool { return len(claims) == 1 })

	log := e.runCronJobOnce(t, "recatalog-schedule")
	wantIn(t, "the schedule's log", log, "Deleted the volumes of finished runs")
	o := e.startedBy(t, log)
	e.wantSkipped(t, o, "verify")
	wantIn(t, "verify's log", o.logs["verify"], "Verification passed")
	awaitList(t, e, claims, func(claims []corev1.PersistentVolumeClaim) bool { return len(claims) == 0 })

	// The overlay has the schedule keep one finished run.
	runs := list[tekton.PipelineRun](t, e, collection(toolNamespace, "pipelineruns"))
	if len(runs) != 3 || runs[0].Name != "keeps-volume" || runs[1].Name != "no-volume" {
		t.Errorf("%d runs are left, want the new one, the one before, and the last that failed", len(runs))
	}
}
