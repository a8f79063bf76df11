//go:build e2e

package e2e

import (
	"slices"
	"testing"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

func (e *testEnv) testClosedNetwork(t *testing.T) {
	upstream := "https://" + e.upstream + "/v2/"
	anonymous := *e.proxy
	anonymous.User = nil
	via := func(proxy string) map[string]string { return map[string]string{"HTTPS_PROXY": proxy} }

	wantIn(t, "upstream, directly", e.probe(t, "get", upstream, nil), "dial tcp")
	wantIn(t, "upstream, without proxy credentials", e.probe(t, "get", upstream, via(anonymous.String())), "Proxy Authentication Required")
	wantIn(t, "upstream, with proxy credentials", e.probe(t, "get", upstream, via(e.proxy.String())), "200 OK")
	wantIn(t, "the mirror, without credentials", e.probe(t, "get", "https://"+e.mirror+"/v2/", nil), "401 Unauthorized")
}

func (e *testEnv) testUpstreamSubscription(t *testing.T) {
	e.makeNamespace(t, "direct")
	apply(t, e.expand(t, "upstream-subscription.yaml", nil), "-n", "direct")
	awaitList(t, e, collection("direct", "pods"), func(pods []corev1.Pod) bool { return slices.ContainsFunc(pods, cannotPull) })
	subscription := await(t, e, collection("direct", "subscriptions")+"/widget", func(s olm.Subscription) bool {
		return s.Status.GetCondition(olm.SubscriptionResolutionFailed).Status == corev1.ConditionTrue
	})
	if plan := subscription.Status.InstallPlanRef; plan != nil {
		t.Errorf("OLM made the InstallPlan %s", plan.Name)
	}
	// OLM would go on retrying, at the other steps' expense.
	must(t, "kubectl", "delete", "namespace", "direct", "--wait=false")
}
