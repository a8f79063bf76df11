//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	corev1 "k8s.io/api/core/v1"
)

const filesURL = "http://recatalog-files." + home + ".svc.cluster.local/"

// testInstall gives the cluster nothing but the generated manifests and the mirror's login.
func (w *world) testInstall(t *testing.T) {
	w.giveLogin(t, "olm", "mirror-login")
	apply(t, w.recatalog(t, "manifests"))
	w.giveLogin(t, "widget", "mirror-login")
	w.giveLogin(t, "karmada", "mirror-login")
	w.wantWidget(t, "1.0.0")
}

func (w *world) awaitInstalled(t *testing.T, namespace, csv string) olm.ClusterServiceVersion {
	t.Helper()
	return await(t, w, collection(namespace, "clusterserviceversions")+"/"+csv, func(csv olm.ClusterServiceVersion) bool {
		return csv.Status.Phase == olm.CSVPhaseSucceeded
	})
}

// mirrored is where one of upstream's images belongs.
func (w *world) mirrored(name string) string {
	return w.mirror + "/olm/" + strings.ReplaceAll(w.upstream, ":", "-") + "/" + name
}

func (w *world) pinned(t *testing.T, name string) string {
	t.Helper()
	return w.mirrored(name) + "@" + w.upstreamDigest(t, name)
}

func operatorImage(csv olm.ClusterServiceVersion) string {
	return csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0].Image
}

func (w *world) wantWidget(t *testing.T, version string) {
	t.Helper()
	if got, want := operatorImage(w.awaitInstalled(t, "widget", "widget.v"+version)), w.pinned(t, "widget/operator:"+version); got != want {
		t.Errorf("the operator runs %s, want %s", got, want)
	}
	operand := await(t, w, collection("widget", "pods")+"/operand-"+version, running)
	if got, want := operand.Spec.Containers[0].Image, w.mirrored("widget/operand:"+version); got != want {
		t.Errorf("the operand runs %s, want %s", got, want)
	}
}

func (w *world) testTarball(t *testing.T) {
	operand := await(t, w, collection("widget", "pods")+"/operand-1.0.0", running)
	wantIn(t, "the operand's URL", operand.Spec.Containers[0].Args[1], filesURL)
	wantIn(t, "the operand's log", w.logOf(t, "widget", operand.Name), downloaded(t, widgetTarball("1.0.0")))
}

func (w *world) testOutputs(t *testing.T) {
	dir := t.TempDir()
	catalog, err := crane.Pull(w.catalog())
	check(t, err)
	unpack := exec.CommandContext(t.Context(), "tar", "-x", "-C", dir, "configs")
	files := mutate.Extract(catalog)
	defer files.Close()
	unpack.Stdin = files
	_, err = try(unpack)
	check(t, err)
	must(t, "opm", "validate", dir+"/configs")

	configs, err := declcfg.LoadFS(t.Context(), os.DirFS(dir+"/configs"))
	check(t, err)
	images := []string{w.catalog()}
	for _, bundle := range configs.Bundles {
		images = append(images, bundle.Image)
		for _, related := range bundle.RelatedImages {
			images = append(images, related.Image)
		}
	}
	wantIn(t, "the catalog's images", strings.Join(images, "\n"), w.mirrored("widget/operand"))

	verify := func(key string, images ...string) error {
		_, err := try(exec.CommandContext(t.Context(), "cosign", append([]string{"verify", "--insecure-ignore-tlog", "--key", w.path(key)}, images...)...))
		return err
	}
	check(t, verify("cosign.pub", images...))
	for _, image := range images[:2] {
		if err := verify("stranger.pub", image); err == nil || !strings.Contains(err.Error(), "no matching signatures") {
			t.Errorf("with another key, cosign says of %s: %v", image, err)
		}
	}
	w.recatalog(t, "verify")
}

func (w *world) testKarmada(t *testing.T) {
	w.awaitInstalled(t, "karmada", "karmada-operator.v1.16.0")
	apply(t, `{"apiVersion": "operator.karmada.io/v1alpha1", "kind": "Karmada", "metadata": {"name": "fleet"}, "spec": {}}`, "-n", "karmada")
	field := func(path string) string {
		return must(t, "kubectl", "-n", "karmada", "get", "karmada", "fleet", "-o", "jsonpath={.spec."+path+"}")
	}
	url := field("crdTarball.httpSource.url")
	if !strings.HasPrefix(url, filesURL) {
		t.Fatalf("the resource was given the URL %q", url)
	}
	wantIn(t, "the download", w.probe(t, "get", url, nil), downloaded(t, karmadaTarball))

	scheduler := field("components.karmadaScheduler.imageRepository") + ":" + field("components.karmadaScheduler.imageTag")
	wantIn(t, "the scheduler's image", scheduler, w.mirror+"/olm/")
	await(t, w, startPod(t, "karmada", "scheduler", corev1.Container{Image: scheduler}), running)
}
