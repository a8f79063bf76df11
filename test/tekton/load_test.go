// Package tekton_test checks tasks/ and pipelines/ against Tekton's API, each other and the binary, with no cluster.
package tekton_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const root = "../../"

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(root + pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

// all decodes every object of a kind in tasks/ and pipelines/, rejecting unknown fields.
func all[T any](t *testing.T, kind string) []T {
	t.Helper()
	var objects []T
	for _, path := range slices.Concat(glob(t, "tasks/*/*.yaml"), glob(t, "pipelines/*.yaml")) {
		for document := range strings.SplitSeq(read(t, path), "\n---\n") {
			var meta metav1.TypeMeta
			if err := yaml.Unmarshal([]byte(document), &meta); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			if meta.Kind != kind {
				continue
			}
			var object T
			if err := yaml.UnmarshalStrict([]byte(document), &object); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 {
		t.Fatalf("there is no %s", kind)
	}
	return objects
}

func tasks(t *testing.T) map[string]tekton.Task {
	t.Helper()
	byName := map[string]tekton.Task{}
	for _, task := range all[tekton.Task](t, "Task") {
		task.SetDefaults(t.Context())
		byName[task.Name] = task
	}
	return byName
}

func pipeline(t *testing.T) tekton.Pipeline {
	t.Helper()
	p := all[tekton.Pipeline](t, "Pipeline")[0]
	p.SetDefaults(t.Context())
	return p
}

func runTemplate(t *testing.T) tekton.PipelineRun {
	t.Helper()
	return all[tekton.PipelineRun](t, "PipelineRun")[0]
}

// wantRestricted checks for the restricted Pod Security level, and a read-only root.
func wantRestricted(t *testing.T, c *corev1.SecurityContext) {
	t.Helper()
	is := func(setting *bool, want bool) bool { return setting != nil && *setting == want }
	if c == nil || !is(c.AllowPrivilegeEscalation, false) || !is(c.RunAsNonRoot, true) || !is(c.ReadOnlyRootFilesystem, true) ||
		c.Capabilities == nil || !slices.Contains(c.Capabilities.Drop, "ALL") || len(c.Capabilities.Add) > 0 ||
		c.SeccompProfile == nil || c.SeccompProfile.Type != corev1.SeccompProfileTypeRuntimeDefault {
		t.Errorf("the security context is not restricted: %v", c)
	}
}

// wantResources checks for what a namespace with a ResourceQuota demands.
func wantResources(t *testing.T, r corev1.ResourceRequirements) {
	t.Helper()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if request, limit := r.Requests[name], r.Limits[name]; request.IsZero() || limit.Cmp(request) < 0 {
			t.Errorf("%s has the request %v and the limit %v", name, &request, &limit)
		}
	}
}

func TestKustomizationsListEveryFile(t *testing.T) {
	for directory, pattern := range map[string]string{"tasks/": "*/*.yaml", "pipelines/": "*.yaml", "pipelines/default-url/": "*.yaml"} {
		var kustomization struct {
			Resources          []string
			ConfigMapGenerator []struct{ Files []string }
		}
		if err := yaml.Unmarshal([]byte(read(t, root+directory+"kustomization.yaml")), &kustomization); err != nil {
			t.Fatal(err)
		}
		listed := append([]string{"kustomization.yaml"}, kustomization.Resources...)
		for _, generator := range kustomization.ConfigMapGenerator {
			listed = append(listed, generator.Files...)
		}
		for _, path := range listed {
			if _, err := os.Stat(root + directory + path); err != nil {
				t.Error(err)
			}
		}
		for _, path := range glob(t, directory+pattern) {
			if !slices.Contains(listed, strings.TrimPrefix(path, root+directory)) {
				t.Errorf("%skustomization.yaml omits %s", directory, path)
			}
		}
	}
}
