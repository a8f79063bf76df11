//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// reconcile acts as an operator that compares images: it sets its Deployment's back, as Argo CD's does,
// and replaces its pod, as CloudNativePG's does. It counts the corrections of three passes.
func (e *testEnv) reconcile(t *testing.T, namespace, name, image string) (corrections int) {
	t.Helper()
	owner := must(t, "kubectl", "get", "namespace", namespace, "-o", "jsonpath={.metadata.uid}")
	objects := e.expand(t, "operands.yaml", map[string]string{"NAME": name, "IMAGE": image, "OWNER": namespace, "OWNER_UID": owner})
	for range 3 {
		apply(t, objects, "-n", namespace)
		deployment := await(t, e, collection(namespace, "deployments")+"/"+name, func(appsv1.Deployment) bool { return true })
		if deployment.Spec.Template.Spec.Containers[0].Image != image {
			corrections++
		}
		pod := await(t, e, collection(namespace, "pods")+"/"+name, func(corev1.Pod) bool { return true })
		if pod.Spec.Containers[0].Image != image {
			corrections++
			must(t, "kubectl", "-n", namespace, "delete", "pod", name, "--force")
		}
	}
	return corrections
}

func (e *testEnv) testComparingController(t *testing.T) {
	const namespace = "compared"
	e.makeNamespace(t, namespace)
	e.optIn(t, namespace, e.upstream+"/widget/helper:2.0")

	if n := e.reconcile(t, namespace, "default", "docker.io/karmada/karmada-scheduler:v1.16.0"); n != 0 {
		t.Errorf("by default, the controller made %d corrections", n)
	}
	awaitList(t, e, collection(namespace, "pods")+"?labelSelector=app=default", func(pods []corev1.Pod) bool {
		return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return running(pod) && strings.HasPrefix(pod.Spec.Containers[0].Image, e.mirror+"/olm/docker.io/karmada/")
		})
	})

	if n := e.reconcile(t, namespace, "workloads", e.upstream+"/widget/helper:2.0"); n != 6 {
		t.Errorf("under admission: workloads, the controller made %d corrections, want two in each pass", n)
	}
	must(t, "kubectl", "delete", "namespace", namespace, "--wait=false")
}
