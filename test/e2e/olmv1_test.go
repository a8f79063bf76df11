//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const olmV1API = "/apis/olm.operatorframework.io/v1/"

// olmV1Object is a ClusterCatalog or a ClusterExtension.
type olmV1Object struct {
	Status struct {
		Conditions []metav1.Condition
		Install    struct{ Bundle struct{ Version string } }
	}
}

func says(text string) func(olmV1Object) bool {
	return func(o olmV1Object) bool {
		return slices.ContainsFunc(o.Status.Conditions, func(c metav1.Condition) bool { return strings.Contains(c.Message, text) })
	}
}

// refusedBundles has one for each reason that the report can give. OLM v1's own words for it are in refusal.
var refusedBundles = []struct {
	operator          sandbox.Operator
	moreSpec, refusal string
	support           model.Support
}{
	{sandbox.Operator{Package: "dependent", Requires: map[string]string{"gadget": ">=1.0.0"}}, "", "has a dependency", model.Unsupported},
	{sandbox.Operator{Package: "served"}, "  apiservicedefinitions: {owned: [{name: metrics, group: example.com, version: v1, kind: Metric}]}\n", "apiServiceDef", model.Unsupported},
	{sandbox.Operator{Package: "single", Modes: []string{"SingleNamespace"}}, "", "target namespace", model.Unsupported},
	{sandbox.Operator{Package: "hooked"}, "  webhookdefinitions: [{type: ValidatingAdmissionWebhook, generateName: a.example.com}]\n", "webhookDefinitions", model.Conditional},
}

// releaseGadget publishes a version upstream, and runs recatalog.
func (e *testEnv) releaseGadget(t *testing.T, version, replaces string) {
	t.Helper()
	e.putPrograms(t, "gadget/operator:"+version, "gadget/operand:"+version)
	e.putBundle(t, sandbox.Operator{Package: "gadget", Version: version, Replaces: replaces, Image: e.upstream + "/gadget/operator:" + version,
		Extra: sandbox.Files{"manifests/gadgets.yaml": e.expand(t, "gadgets.yaml", nil)}}.Files(t))
	e.putCatalog(t, e.upstream+"/catalog:olmv1")
	e.recatalog(t, "run")
}

// testExtension follows docs/guides/olm-v1.md, beside the unreachable ClusterCatalog that comes with OLM v1.
func (e *testEnv) testExtension(t *testing.T) {
	for _, refused := range refusedBundles {
		o := refused.operator
		o.Version, o.Image = "1.0.0", e.upstream+"/gadget/operator:1.0.0"
		files, csv := o.Files(t), "manifests/"+o.Package+".clusterserviceversion.yaml"
		files[csv] = strings.Replace(files[csv], "\nspec:\n", "\nspec:\n"+refused.moreSpec, 1)
		e.putBundle(t, files)
	}
	e.releaseGadget(t, "1.0.0", "")

	apply(t, e.recatalog(t, "manifests", "--only", "clustercatalog"))
	await(t, e, olmV1API+"clustercatalogs/rebuilt", says("authentication required"))
	diagnosis := e.doctor(t, "clustercatalogs")
	wantIn(t, "the diagnosis", diagnosis, "operatorhubio (not serving)")
	wantIn(t, "the diagnosis", diagnosis, "the mirror's pull secret")

	e.createPullSecret(t, "olmv1-system", "mirror-pull-secret")
	must(t, "kubectl", "-n", "olmv1-system", "patch", "serviceaccounts", "catalogd-controller-manager", "operator-controller-controller-manager",
		"-p", `{"imagePullSecrets": [{"name": "mirror-pull-secret"}]}`)
	await(t, e, olmV1API+"clustercatalogs/rebuilt", func(o olmV1Object) bool { return meta.IsStatusConditionTrue(o.Status.Conditions, "Serving") })

	apply(t, e.gadgetManifests(t))
	e.createPullSecret(t, "gadget", "mirror-pull-secret")
	e.wantGadget(t, "1.0.0")
}

func (e *testEnv) gadgetManifests(t *testing.T) string {
	t.Helper()
	return e.recatalog(t, "manifests", "--only", "clusterextensions", "--package", "gadget")
}

// wantGadget also runs the image that a new resource gets by default.
func (e *testEnv) wantGadget(t *testing.T, version string) {
	t.Helper()
	mirrored := func(name string) string {
		return strings.Replace(e.pinned(t, "gadget/"+name+":"+version), "/olm/", "/olmv1/", 1)
	}
	await(t, e, olmV1API+"clusterextensions/gadget", func(o olmV1Object) bool {
		return o.Status.Install.Bundle.Version == version && meta.IsStatusConditionTrue(o.Status.Conditions, "Installed")
	})
	operator := mirrored("operator")
	awaitList(t, e, collection("gadget", "deployments"), func(all []appsv1.Deployment) bool {
		return len(all) == 1 && all[0].Spec.Template.Spec.Containers[0].Image == operator && all[0].Status.ObservedGeneration == all[0].Generation &&
			all[0].Status.Replicas == 1 && all[0].Status.UpdatedReplicas == 1 && all[0].Status.AvailableReplicas == 1
	})
	want := mirrored("operand")
	eventually(t, func() error { // the API server takes a moment to serve a new schema
		got, err := kubectl(t, `{"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "new"}, "spec": {}}`,
			"create", "-f", "-", "--dry-run=server", "-o", "jsonpath={.spec.image}")
		if err == nil && got != want {
			return fmt.Errorf("a new Gadget gets the image %q, want %s", got, want)
		}
		return err
	})
	await(t, e, startPod(t, "gadget", "operand-"+version, corev1.Container{Image: want}), running)
}

func (e *testEnv) testRefusedExtensions(t *testing.T) {
	packages := e.report(t)
	if got := packages["gadget"].Bundles[0].OLMv1.Support; got != model.Supported {
		t.Errorf("the report calls gadget %s", got)
	}
	for _, refused := range refusedBundles {
		name := refused.operator.Package
		if got := packages[name].Bundles[0].OLMv1; got.Support != refused.support {
			t.Errorf("the report says of %s: %v", name, got)
		}
		apply(t, strings.ReplaceAll(e.gadgetManifests(t), "gadget", name))
		await(t, e, olmV1API+"clusterextensions/"+name, says(refused.refusal))
		must(t, "kubectl", "delete", "clusterextension", name)
	}
}

// testExtensionUpgrade first turns the CRD check back on, to show that the generated setting is needed.
func (e *testEnv) testExtensionUpgrade(t *testing.T) {
	apply(t, strings.Replace(e.gadgetManifests(t), "enforcement: None", "enforcement: Strict", 1))
	e.releaseGadget(t, "1.1.0", "1.0.0")
	must(t, "kubectl", "patch", "clustercatalog", "rebuilt", "--type=merge", `-p={"spec": {"source": {"image": {"pollIntervalMinutes": 1}}}}`)
	await(t, e, olmV1API+"clusterextensions/gadget", says("default value changed"))

	apply(t, e.gadgetManifests(t))
	e.wantGadget(t, "1.1.0")
}
