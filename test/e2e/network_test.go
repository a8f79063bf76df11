//go:build e2e

package e2e

import (
	"slices"
	"testing"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

func (w *world) testClosedNetwork(t *testing.T) {
	upstream := "https://" + w.upstream + "/v2/"
	anonymous := *w.proxy
	anonymous.User = nil
	via := func(proxy string) map[string]string { return map[string]string{"HTTPS_PROXY": proxy} }

	wantIn(t, "upstream, directly", w.probe(t, "get", upstream, nil), "dial tcp")
	wantIn(t, "upstream, with no proxy login", w.probe(t, "get", upstream, via(anonymous.String())), "Proxy Authentication Required")
	wantIn(t, "upstream, with the proxy login", w.probe(t, "get", upstream, via(w.proxy.String())), "200 OK")
	wantIn(t, "the mirror, with no login", w.probe(t, "get", "https://"+w.mirror+"/v2/", nil), "401 Unauthorized")
}

func (w *world) testUpstreamSubscription(t *testing.T) {
	w.makeNamespace(t, "direct")
	apply(t, w.expand(t, "upstream-subscription.yaml", nil), "-n", "direct")
	awaitList(t, w, collection("direct", "pods"), func(pods []corev1.Pod) bool { return slices.ContainsFunc(pods, cannotPull) })
	subscription := await(t, w, collection("direct", "subscriptions")+"/widget", func(s olm.Subscription) bool {
		return s.Status.GetCondition(olm.SubscriptionResolutionFailed).Status == corev1.ConditionTrue
	})
	if plan := subscription.Status.InstallPlanRef; plan != nil {
		t.Errorf("OLM made the InstallPlan %s", plan.Name)
	}
	// OLM would go on retrying, at the other steps' expense.
	must(t, "kubectl", "delete", "namespace", "direct", "--wait=false")
}
