//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// gitOps is a user who applies nothing but the folder that manifests --out writes.
type gitOps struct{ *testEnv }

func (g *gitOps) release(t *testing.T, operators ...sandbox.Operator) {
	t.Helper()
	for _, o := range operators {
		name := "gitops/operator:" + o.Version
		o.Image = g.upstream + "/" + name
		g.putPrograms(t, name)
		g.putBundle(t, o.Files(t))
	}
	g.putCatalog(t, g.upstream+"/catalog:gitops")
}

// publish runs with those values in the config, writes the folder and applies it. It returns what the run printed.
func (g *gitOps) publish(t *testing.T, level, argument string) string {
	t.Helper()
	g.withConfig(t, g.config, map[string]string{"LEVEL": level, "ARGUMENT": argument})
	summary := g.recatalog(t, "run", "--workspace", t.TempDir())
	g.applyFolder(t, "git")
	return summary
}

func (e *testEnv) applyFolder(t *testing.T, name string, flags ...string) {
	t.Helper()
	command := e.command(t, append([]string{"manifests", "--out", e.path(name)}, flags...)...)
	command.Env = append(command.Env, "COSIGN_PASSWORD=")
	_, err := try(command)
	check(t, err)
	must(t, "kubectl", "apply", "-k", e.path(name))
}

func (g *gitOps) awaitPlain(t *testing.T, wanted func(corev1.Container) bool) appsv1.Deployment {
	t.Helper()
	return await(t, g.testEnv, collection("operators", "deployments")+"/plain", func(d appsv1.Deployment) bool {
		return wanted(d.Spec.Template.Spec.Containers[0]) && d.Status.ObservedGeneration == d.Generation && d.Status.UpdatedReplicas == 1 && d.Status.AvailableReplicas > 0
	})
}

func (g *gitOps) testInstall(t *testing.T) {
	suggesting := func(namespace string) map[string]string {
		return map[string]string{"operatorframework.io/suggested-namespace": namespace}
	}
	g.release(t,
		sandbox.Operator{Package: "keys", Version: "1.0.0", Annotations: suggesting("keys-system")},
		sandbox.Operator{Package: "ledger", Version: "1.0.0", Annotations: suggesting("ledger-system"), Requires: map[string]string{"keys": ">=1.0.0"}},
		sandbox.Operator{Package: "orphan", Version: "1.0.0", Requires: map[string]string{"absent": ">=1.0.0"}},
		sandbox.Operator{Package: "plain", Version: "1.0.0"})
	g.makeNamespace(t, "keys-system")
	g.createPullSecret(t, "operators", "mirror-pull-secret")
	wantIn(t, "the summary", g.publish(t, "1", "1"), "may not work, for reasons that recatalog manifests gives: orphan")

	g.awaitInstalled(t, "keys-system", "ledger.v1.0.0")
	g.awaitInstalled(t, "keys-system", "keys.v1.0.0")
	installed := must(t, "kubectl", "get", "deployments", "-A", "--field-selector", "metadata.name=keys", "-o", "name")
	if strings.Count(installed, "\n") != 1 {
		t.Errorf("the dependency is not installed once:\n%s", installed)
	}
	await(t, g.testEnv, collection("orphan", "subscriptions")+"/orphan", func(s olm.Subscription) bool {
		return strings.Contains(s.Status.GetCondition(olm.SubscriptionResolutionFailed).Message, "absent") && s.Labels["team"] == "platform"
	})
	g.awaitInstalled(t, "operators", "plain.v1.0.0")
	await(t, g.testEnv, collection("operators", "deployments")+"/plain", func(d appsv1.Deployment) bool {
		return d.Spec.Template.Spec.NodeSelector["kubernetes.io/os"] == "linux"
	})
}

func (g *gitOps) testOverrides(t *testing.T) {
	summary := g.publish(t, "2", "2")
	deployment := g.awaitPlain(t, func(c corev1.Container) bool { return slices.Contains(c.Env, corev1.EnvVar{Name: "LEVEL", Value: "2"}) })
	if args := deployment.Spec.Template.Spec.Containers[0].Args; !slices.Contains(args, "--level=1") {
		t.Errorf("OLM passed on the new flag by itself: %v", args)
	}
	fix := regexp.MustCompile(`(?m)^  plain.v1.0.0: kubectl (.*)$`).FindStringSubmatch(summary)
	if fix == nil {
		t.Fatalf("the run has no command to reinstall:\n%s", summary)
	}
	g.awaitCatalog(t)
	must(t, "kubectl", strings.Fields(fix[1])...)
	g.applyFolder(t, "git")
	g.awaitPlain(t, func(c corev1.Container) bool { return slices.Contains(c.Args, "--level=2") })
}

// awaitCatalog waits until only the catalog that the CatalogSource names is served.
func (g *gitOps) awaitCatalog(t *testing.T) {
	t.Helper()
	image := must(t, "kubectl", "-n", "olm", "get", "catalogsource", "gitops", "-o", "jsonpath={.spec.image}")
	awaitList(t, g.testEnv, collection("olm", "pods")+"?labelSelector=olm.catalogSource=gitops", func(pods []corev1.Pod) bool {
		return len(pods) == 1 && pods[0].Spec.Containers[0].Image == image && len(pods[0].Status.ContainerStatuses) > 0 && pods[0].Status.ContainerStatuses[0].Ready
	})
}

func (g *gitOps) testUpgrade(t *testing.T) {
	g.release(t, sandbox.Operator{Package: "plain", Version: "1.1.0", Replaces: "1.0.0"})
	g.publish(t, "2", "2")
	wantIn(t, "the operator's image", operatorImage(g.awaitInstalled(t, "operators", "plain.v1.1.0")), "gitops/operator:1.1.0@")

	// OLM would go on copying these to each new namespace, and retrying the orphan, at the other steps' expense.
	must(t, "kubectl", "delete", "-k", g.path("git"), "--wait=false")
	must(t, "kubectl", "-n", "operators", "delete", "csv/plain.v1.1.0", "secret/mirror-pull-secret")
}

func (e *testEnv) testExtensionFolder(t *testing.T) {
	e.releaseGadget(t, "1.2.0", "1.1.0")
	e.applyFolder(t, "git-v1", "--only", "clustercatalog,clusterextensions", "--package", "gadget")
	await(t, e, olmV1API+"clusterextensions/gadget", func(o olmV1Object) bool { return o.Status.Install.Bundle.Version == "1.2.0" })
}
