//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/model"
)

// examples are those of the installed bundle.
func (e *operatorTest) examples(t *testing.T, o *realOperator) []string {
	t.Helper()
	examples := fromJSON[[]json.RawMessage](t, e.awaitInstalled(t, o.pkg, o.csv).Annotations["alm-examples"])
	return model.Convert(examples, func(example json.RawMessage) string { return string(example) })
}

func (o *realOperator) operandsPath() string {
	return collection(o.pkg, "pods") + "?labelSelector=" + o.operands
}

func hasStarted(pod corev1.Pod) bool {
	return running(pod) && pod.DeletionTimestamp == nil &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running == nil })
}

func (o *realOperator) areRunning(pods []corev1.Pod) bool {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !hasStarted(pod) })) >= o.pods
}

// restartOperands does not have kubectl wait, which never ends if a new pod has taken an old one's name.
func (e *operatorTest) restartOperands(t *testing.T, o *realOperator) {
	t.Helper()
	must(t, "kubectl", "-n", o.pkg, "delete", "pods", "--selector", o.operands, "--wait=false")
}

// wantWorking waits for the operands and asks one, which it returns. For a minute after that, nothing in the namespace may restart.
func (e *operatorTest) wantWorking(t *testing.T, o *realOperator, namesMirror bool) (operand corev1.Pod) {
	t.Helper()
	eventually(t, func() error {
		pods := awaitList(t, e.testEnv, o.operandsPath(), o.areRunning)
		operand = pods[slices.IndexFunc(pods, hasStarted)]
		if o.ask == nil {
			return nil
		}
		return o.ask(t, operand)
	})
	before := list[corev1.Pod](t, e.testEnv, collection(o.pkg, "pods")+"?labelSelector=!job-name")
	time.Sleep(time.Minute)
	after := list[corev1.Pod](t, e.testEnv, collection(o.pkg, "pods"))
	for _, was := range before {
		at := slices.IndexFunc(after, func(pod corev1.Pod) bool { return pod.UID == was.UID && pod.DeletionTimestamp == nil })
		if was.DeletionTimestamp == nil && (at < 0 || restarts(after[at]) != restarts(was)) {
			t.Errorf("%s was restarted or replaced", was.Name)
		}
	}
	e.wantPullable(t, after, namesMirror)
	if t.Failed() {
		t.FailNow() // so that the table does not say "runs"
	}
	return operand
}

func restarts(pod corev1.Pod) (n int32) {
	for _, status := range statusesOf(pod) {
		n += status.RestartCount
	}
	return n
}

func (e *operatorTest) wantPullable(t *testing.T, pods []corev1.Pod, namesMirror bool) {
	t.Helper()
	for _, pod := range pods {
		if cannotPull(pod) {
			t.Errorf("%s cannot pull", pod.Name)
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if namesMirror && !strings.HasPrefix(container.Image, e.mirror+"/olm/") {
				t.Errorf("%s has the image %s", pod.Name, container.Image)
			}
		}
	}
}

// hasPulled says whether a container whose image has that text in its name was ever created.
func hasPulled(pod corev1.Pod, image string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return strings.Contains(c.Image, image) && slices.ContainsFunc(statusesOf(pod), func(s corev1.ContainerStatus) bool { return s.Name == c.Name && s.ImageID != "" })
	})
}
