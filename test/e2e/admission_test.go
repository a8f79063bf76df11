//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// optIn installs the admission policy, and waits until it acts on a pod of the namespace with that image.
func (e *testEnv) optIn(t *testing.T, namespace, image string) {
	t.Helper()
	version := "v1beta1"
	if served, err := e.fetch(t, "/apis/admissionregistration.k8s.io/v1"); err == nil && strings.Contains(string(served), `"mutatingadmissionpolicies"`) {
		version = "v1"
	}
	apply(t, e.recatalog(t, "manifests", "--only", "admission-policy", "--admission-api", version), "--server-side")
	must(t, "kubectl", "label", "namespace", namespace, "recatalog.io/rewrite-images=true")
	eventually(t, func() error {
		pod, err := kubectl(t, "", "-n", namespace, "run", "trial", "--image", image, "--dry-run=server", "-o", "jsonpath={.spec}")
		if err == nil && !strings.Contains(pod, "@sha256:") {
			return fmt.Errorf("the policy left the pod alone: %s", pod)
		}
		return err
	})
}

func (e *testEnv) testDerivedImage(t *testing.T) {
	e.makeNamespace(t, "strict")
	apply(t, e.expand(t, "require-digest.yaml", nil))

	// Percona's operator cuts its own image at the first colon, and adds an earlier version.
	own := operatorImage(e.awaitInstalled(t, "widget", "widget.v1.0.0"))
	repository, _, _ := strings.Cut(own, ":")
	set := e.expand(t, "statefulset.yaml", map[string]string{"IMAGE": own, "INIT_IMAGE": repository + ":0.9.0"})
	eventually(t, func() error {
		_, err := kubectl(t, set, "-n", "strict", "apply", "-f", "-", "--dry-run=server")
		switch {
		case err == nil:
			return errors.New("without the admission policy, the StatefulSet is admitted")
		case strings.Contains(err.Error(), "every image needs a digest"):
			return nil
		}
		return err
	})

	e.optIn(t, "strict", e.upstream+"/widget/helper:2.0")
	apply(t, set, "-n", "strict")
	pod := await(t, e, collection("strict", "pods")+"/database-0", running)
	if got, want := pod.Spec.InitContainers[0].Image, e.pinned(t, "widget/operator:0.9.0"); got != want {
		t.Errorf("the init container ran %s, want %s", got, want)
	}
}

func (e *testEnv) testHardCodedImage(t *testing.T) {
	e.makeNamespace(t, "hard-coded")
	helper := corev1.Container{Image: e.upstream + "/widget/helper:2.0"}
	await(t, e, startPod(t, "hard-coded", "before", helper), cannotPull)

	e.optIn(t, "hard-coded", helper.Image)
	pod := await(t, e, startPod(t, "hard-coded", "after", helper), running)
	if got, want := pod.Spec.Containers[0].Image, e.pinned(t, "widget/helper:2.0"); got != want {
		t.Errorf("the pod runs %s, want %s", got, want)
	}
}
