//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// timeout is far beyond what any step needs, so that a busy machine fails no test.
const timeout = 6 * time.Minute

// eventually repeats attempt until it returns nil.
func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(time.Second) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", timeout, err)
		}
	}
}

// kubectl is for changes, which the tests make as a user would. Reads go to the API, which is cheaper to poll.
func kubectl(t *testing.T, input string, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "kubectl", args...)
	command.Stdin = strings.NewReader(input)
	return try(command)
}

// apply retries through a webhook that is still starting, and a namespace that has no service account yet.
func apply(t *testing.T, manifests string, args ...string) {
	t.Helper()
	eventually(t, func() error {
		_, err := kubectl(t, manifests, append([]string{"apply", "-f", "-"}, args...)...)
		return err
	})
}

func toJSON[T any](t *testing.T, object T) string {
	t.Helper()
	text, err := json.Marshal(object)
	check(t, err)
	return string(text)
}

func fromJSON[T any](t *testing.T, text string) (object T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &object))
	return object
}

// collection is the API's path for one kind of object in a namespace.
func collection(namespace, resource string) string {
	group := map[string]string{
		"jobs": "apis/batch/v1", "deployments": "apis/apps/v1", "statefulsets": "apis/apps/v1",
		"pipelineruns": "apis/tekton.dev/v1", "taskruns": "apis/tekton.dev/v1", "tasks": "apis/tekton.dev/v1",
		"clusterserviceversions": "apis/operators.coreos.com/v1alpha1", "subscriptions": "apis/operators.coreos.com/v1alpha1",
		"pods": "api/v1", "persistentvolumeclaims": "api/v1",
	}[resource]
	return fmt.Sprintf("/%s/namespaces/%s/%s", group, namespace, resource)
}

func (e *testEnv) fetch(t *testing.T, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, e.server+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := e.api.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return body, err
}

// await returns the object at path once it exists and is as wanted.
func await[T any](t *testing.T, e *testEnv, path string, wanted func(T) bool) T {
	t.Helper()
	var found T
	eventually(t, func() error {
		body, err := e.fetch(t, path)
		if err != nil {
			return err
		}
		object := fromJSON[T](t, string(body))
		if !wanted(object) {
			return fmt.Errorf("%s is not yet as wanted; it ends with: %s", path, body[max(0, len(body)-3000):])
		}
		found = object
		return nil
	})
	return found
}

type page[T any] struct{ Items []T }

// awaitList returns the objects at path once they are as wanted.
func awaitList[T any](t *testing.T, e *testEnv, path string, wanted func([]T) bool) []T {
	t.Helper()
	return await(t, e, path, func(p page[T]) bool { return wanted(p.Items) }).Items
}

func list[T any](t *testing.T, e *testEnv, path string) []T {
	t.Helper()
	return awaitList(t, e, path, func([]T) bool { return true })
}

// logOf returns a pod's log, once it has one.
func (e *testEnv) logOf(t *testing.T, namespace, pod string) string {
	t.Helper()
	var log []byte
	eventually(t, func() (err error) {
		log, err = e.fetch(t, collection(namespace, "pods")+"/"+pod+"/log")
		if err == nil && len(log) == 0 {
			return fmt.Errorf("pod %s has logged nothing", pod)
		}
		return err
	})
	return string(log)
}

// makeNamespace creates one that contains the mirror's pull secret.
func (e *testEnv) makeNamespace(t *testing.T, name string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name))
	e.createPullSecret(t, name, "mirror-pull-secret")
}

func (e *testEnv) createPullSecret(t *testing.T, namespace, secret string) {
	t.Helper()
	must(t, "kubectl", "-n", namespace, "create", "secret", "docker-registry", secret, "--from-file=.dockerconfigjson="+e.path("config.json"))
}

// startPod starts one container, and returns the pod's path.
func startPod(t *testing.T, namespace, name string, container corev1.Container, volumes ...corev1.Volume) string {
	t.Helper()
	container.Name = "main"
	apply(t, toJSON(t, corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{
			RestartPolicy:    corev1.RestartPolicyNever,
			ImagePullSecrets: []corev1.LocalObjectReference{{Name: "mirror-pull-secret"}},
			Containers:       []corev1.Container{container},
			Volumes:          volumes,
		},
	}))
	return collection(namespace, "pods") + "/" + name
}

// probe sends a request from a pod, and returns the error, or the status and the body's checksum.
func (e *testEnv) probe(t *testing.T, method, url string, env map[string]string) string {
	t.Helper()
	container := corev1.Container{
		Image: e.mirror + "/tools/probe:latest", Args: []string{method, url},
		VolumeMounts: []corev1.VolumeMount{{Name: "ca", MountPath: "/etc/ssl/certs"}},
	}
	for name, value := range env {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	ca := corev1.Volume{Name: "ca", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "ca"}}}
	name := fmt.Sprint("probe-", time.Now().UnixNano())
	startPod(t, "probes", name, container, ca)
	return strings.TrimSpace(e.logOf(t, "probes", name))
}

func running(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func cannotPull(pod corev1.Pod) bool {
	return slices.ContainsFunc(statusesOf(pod), failsToPull)
}

func statusesOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func failsToPull(status corev1.ContainerStatus) bool {
	waiting := status.State.Waiting
	return waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff")
}

// pollEvery cuts only the wait short: OLM still has to notice that the catalog's tag has moved.
func pollEvery(t *testing.T, interval string) {
	t.Helper()
	must(t, "kubectl", "-n", "olm", "patch", "catalogsource", "rebuilt", "--type=merge",
		fmt.Sprintf(`-p={"spec": {"updateStrategy": {"registryPoll": {"interval": %q}}}}`, interval))
}

// logDiagnostics logs what a person would look at first after a failure.
func logDiagnostics(t *testing.T) {
	for _, command := range []string{
		"get pods,pipelineruns,catalogsources,clusterserviceversions --all-namespaces",
		"get events --all-namespaces --field-selector type=Warning",
		"logs -n recatalog -l app.kubernetes.io/name!=none --prefix --tail 8 --ignore-errors",
	} {
		output, err := kubectl(t, "", strings.Fields(command)...)
		if err != nil {
			output = err.Error()
		}
		t.Logf("kubectl %s\n%s", command, output)
	}
}
