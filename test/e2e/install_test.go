//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// filesURL is the default, which pipelines/default-url leads to the server.
const filesURL = "http://recatalog-files.olm.svc.cluster.local/"

// testInstall gives the cluster nothing but the generated manifests and the mirror's pull secret.
func (e *testEnv) testInstall(t *testing.T) {
	e.createPullSecret(t, "olm", "mirror-pull-secret")
	apply(t, e.recatalog(t, "manifests"))
	e.createPullSecret(t, "widget", "mirror-pull-secret")
	e.createPullSecret(t, "karmada", "mirror-pull-secret")
	e.removeStockCatalog(t)
	e.wantWidget(t, "1.0.0")
}

// removeStockCatalog shows that OLM's own catalog blocks ours, and then runs the command that doctor gives.
func (e *testEnv) removeStockCatalog(t *testing.T) {
	t.Helper()
	await(t, e, collection("widget", "subscriptions")+"/widget", func(s olm.Subscription) bool {
		return strings.Contains(s.Status.GetCondition(olm.SubscriptionResolutionFailed).Message, "operatorhubio-catalog")
	})
	stock := fromJSON[olm.CatalogSource](t, must(t, "kubectl", "-n", "olm", "get", "catalogsource", "operatorhubio-catalog", "-o", "json"))
	e.stockCatalog = toJSON(t, olm.CatalogSource{TypeMeta: stock.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: stock.Namespace, Name: stock.Name}, Spec: stock.Spec})

	diagnosis := e.doctor(t, "pods,catalogsources")
	fix := regexp.MustCompile(`(?m)^  olm/operatorhubio-catalog .*\n.* kubectl (.*)$`).FindStringSubmatch(diagnosis)
	if fix == nil {
		t.Fatalf("doctor has no command for OLM's catalog:\n%s", diagnosis)
	}
	must(t, "kubectl", strings.Fields(fix[1])...)
}

func (e *testEnv) awaitInstalled(t *testing.T, namespace, csv string) olm.ClusterServiceVersion {
	t.Helper()
	return await(t, e, collection(namespace, "clusterserviceversions")+"/"+csv, func(csv olm.ClusterServiceVersion) bool {
		return csv.Status.Phase == olm.CSVPhaseSucceeded
	})
}

// mirrored is where one of upstream's images belongs.
func (e *testEnv) mirrored(name string) string {
	return e.mirror + "/olm/" + strings.ReplaceAll(e.upstream, ":", "-") + "/" + name
}

func (e *testEnv) pinned(t *testing.T, name string) string {
	t.Helper()
	return e.mirrored(name) + "@" + e.upstreamDigest(t, name)
}

func operatorImage(csv olm.ClusterServiceVersion) string {
	return csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0].Image
}

func (e *testEnv) wantWidget(t *testing.T, version string) {
	t.Helper()
	if got, want := operatorImage(e.awaitInstalled(t, "widget", "widget.v"+version)), e.pinned(t, "widget/operator:"+version); got != want {
		t.Errorf("the operator runs %s, want %s", got, want)
	}
	operand := await(t, e, collection("widget", "pods")+"/operand-"+version, running)
	if got, want := operand.Spec.Containers[0].Image, e.mirrored("widget/operand:"+version); got != want {
		t.Errorf("the operand runs %s, want %s", got, want)
	}
}

func (e *testEnv) testTarball(t *testing.T) {
	operand := await(t, e, collection("widget", "pods")+"/operand-1.0.0", running)
	wantIn(t, "the operand's URL", operand.Spec.Containers[0].Args[1], filesURL)
	wantIn(t, "the operand's log", e.logOf(t, "widget", operand.Name), downloaded(t, widgetTarball("1.0.0")))
}

func (e *testEnv) testOutputs(t *testing.T) {
	dir := t.TempDir()
	catalog, err := crane.Pull(e.catalog())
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
	images := []string{e.catalog()}
	for _, bundle := range configs.Bundles {
		images = append(images, bundle.Image)
		for _, related := range bundle.RelatedImages {
			images = append(images, related.Image)
		}
	}
	wantIn(t, "the catalog's images", strings.Join(images, "\n"), e.mirrored("widget/operand"))

	verify := func(key string, images ...string) error {
		_, err := try(exec.CommandContext(t.Context(), "cosign", append([]string{"verify", "--insecure-ignore-tlog", "--key", e.path(key)}, images...)...))
		return err
	}
	check(t, verify("cosign.pub", images...))
	for _, image := range images[:2] {
		if err := verify("other.pub", image); err == nil || !strings.Contains(err.Error(), "no matching signatures") {
			t.Errorf("with another key, cosign says of %s: %v", image, err)
		}
	}
	e.recatalog(t, "verify")
}

func (e *testEnv) testKarmada(t *testing.T) {
	e.awaitInstalled(t, "karmada", "karmada-operator.v1.16.0")
	apply(t, `{"apiVersion": "operator.karmada.io/v1alpha1", "kind": "Karmada", "metadata": {"name": "fleet"}, "spec": {}}`, "-n", "karmada")
	field := func(path string) string {
		return must(t, "kubectl", "-n", "karmada", "get", "karmada", "fleet", "-o", "jsonpath={.spec."+path+"}")
	}
	url := field("crdTarball.httpSource.url")
	if !strings.HasPrefix(url, filesURL) {
		t.Fatalf("the resource was given the URL %q", url)
	}
	wantIn(t, "the download", e.probe(t, "get", url, nil), downloaded(t, karmadaTarball))

	scheduler := field("components.karmadaScheduler.imageRepository") + ":" + field("components.karmadaScheduler.imageTag")
	wantIn(t, "the scheduler's image", scheduler, e.mirror+"/olm/")
	await(t, e, startPod(t, "karmada", "scheduler", corev1.Container{Image: scheduler}), running)

	// Only the operator's image names this version.
	apiServer := field("components.karmadaAPIServer.imageRepository") + ":v1.34.1"
	wantIn(t, "the API server's image", apiServer, e.mirror+"/olm/")
	await(t, e, startPod(t, "karmada", "apiserver", corev1.Container{Image: apiServer}), running)
}
