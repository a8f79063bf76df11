//go:build e2e

// Package e2e proves the product on a real cluster with Tekton and OLM. See docs/development/cluster-tests.md.
package e2e

import "testing"

// TestCluster is one sequence, since each step needs what the ones before it left in the cluster.
func TestCluster(t *testing.T) {
	e := newTestEnv(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
		leaf bool // No later step needs it.
	}{
		{name: "upstream publishes a catalog", run: e.fillUpstream},
		{name: "the pipeline is installed", run: e.installPipeline},
		{name: "upstream and the mirror require credentials", run: e.testClosedNetwork, leaf: true},
		{name: "the upstream catalog cannot install", run: e.testUpstreamSubscription, leaf: true},
		{name: "a run with two shards publishes", run: e.testFirstRun},
		{name: "the operator installs and its operand runs", run: e.testInstall},
		{name: "a pod fetches its tarball from the rewritten URL", run: e.testTarball, leaf: true},
		{name: "cosign and opm accept the outputs", run: e.testOutputs, leaf: true},
		{name: "a Karmada resource gets the mirrored URL", run: e.testKarmada, leaf: true},
		{name: "the admission policy pins a derived init image", run: e.testDerivedImage, leaf: true},
		{name: "the admission policy redirects a hard-coded image", run: e.testHardCodedImage, leaf: true},
		{name: "the admission policy does not fight a controller that compares images", run: e.testComparingController, leaf: true},
		{name: "doctor names a failing image and containerd's rules redirect it", run: e.testNodeRules, leaf: true},
		{name: "the poll finds a new version and OLM upgrades", run: e.testUpgrade},
		{name: "a webhook needs the secret and finds no change", run: e.testWebhook, leaf: true},
		{name: "the schedule finds no change and prunes", run: e.testSchedule, leaf: true},
		{name: "a missing image fails or holds its package", run: e.testMissingImage, leaf: true},
	} {
		passed := t.Run(step.name, step.run)
		if !passed && !step.leaf {
			break
		}
	}
	if t.Failed() {
		logDiagnostics(t)
	}
}
