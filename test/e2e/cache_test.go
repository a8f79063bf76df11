//go:build e2e

package e2e

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// testCache installs an operator whose images and tarball only a repository manager has.
func (e *testEnv) testCache(t *testing.T) {
	cache, fileCache := os.Getenv("E2E_CACHE"), os.Getenv("E2E_FILE_CACHE")
	if cache == "" || fileCache == "" {
		t.Skip("E2E_CACHE and E2E_FILE_CACHE are not set")
	}
	address, err := url.Parse(fileCache)
	check(t, err)
	e = e.withConfig(t, "cache.yaml", map[string]string{"CACHE": cache, "FILE_CACHE": fileCache, "FILE_CACHE_HOST": address.Host})
	const tarball, helper = "/sprocket/1.0.0/crds.tar.gz", "sprocket/helper:2.0"
	e.putPrograms(t, "sprocket/operator:1.0.0", "sprocket/operand:1.0.0", helper)
	e.putFile(t, tarball, tarballAt(t, tarball))
	files := sandbox.Operator{Package: "sprocket", Version: "1.0.0"}.Files(t)
	csv := e.expand(t, "widget.yaml", map[string]string{"VERSION": "1.0.0", "REPLACES": ""})
	files["manifests/sprocket.clusterserviceversion.yaml"] = strings.ReplaceAll(csv, "widget", "sprocket")
	e.putBundle(t, files)
	e.putCatalog(t, e.upstream+"/cached/catalog:latest")

	run := e.command(t, "run", "--workspace", t.TempDir())
	run.Env = os.Environ() // with no proxy, upstream is out of reach
	output, err := try(run)
	check(t, err)
	wantIn(t, "the summary", output, "1 package depends on the cache")
	repositories, err := crane.Catalog(e.mirror)
	check(t, err)
	for _, repository := range repositories {
		if strings.Contains(repository, "sprocket/") || repository == "cached/files" {
			t.Errorf("the mirror has %s", repository)
		}
	}

	apply(t, e.recatalog(t, "manifests"))
	e.createPullSecret(t, "sprocket", "mirror-pull-secret")
	pinned := func(name string) string { return cache + "/" + name + "@" + e.upstreamDigest(t, name) }
	if got, want := operatorImage(e.awaitInstalled(t, "sprocket", "sprocket.v1.0.0")), pinned("sprocket/operator:1.0.0"); got != want {
		t.Errorf("the operator runs %s, want %s", got, want)
	}
	operand := await(t, e, collection("sprocket", "pods")+"/operand-1.0.0", running)
	wantIn(t, "the operand's image", operand.Spec.Containers[0].Image, cache+"/sprocket/operand:1.0.0")
	wantIn(t, "the operand's URL", operand.Spec.Containers[0].Args[1], fileCache+tarball)
	wantIn(t, "the operand's log", e.logOf(t, "sprocket", operand.Name), downloaded(t, tarball))

	e.optIn(t, "sprocket", e.upstream+"/"+helper)
	pod := await(t, e, startPod(t, "sprocket", "admitted", corev1.Container{Image: e.upstream + "/" + helper}), running)
	if got, want := pod.Spec.Containers[0].Image, pinned(helper); got != want {
		t.Errorf("the pod runs %s, want %s", got, want)
	}
	if containerdHosts() != "" {
		e.makeNamespace(t, "cache-rules")
		e.addNodeRules(t)
		await(t, e, startPod(t, "cache-rules", "redirected", corev1.Container{Image: e.upstream + "/" + helper, ImagePullPolicy: corev1.PullAlways}), running)
	}
	verify := e.command(t, "verify")
	verify.Env = os.Environ()
	output, err = try(verify)
	check(t, err)
	wantIn(t, "verify", output, "The cache serves the 3 images and 1 file")
}
