//go:build e2e

// Package e2e proves the product on a real cluster with Tekton and OLM. See docs/cluster-tests.md.
package e2e

import "testing"

// TestCluster tells one story, since each step needs what the ones before it left in the cluster.
func TestCluster(t *testing.T) {
	w := newWorld(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
		leaf bool // No later step needs it.
	}{
		{name: "upstream publishes a catalog", run: w.fillUpstream},
		{name: "the pipeline is installed", run: w.installPipeline},
		{name: "upstream and the mirror demand logins", run: w.testClosedNetwork, leaf: true},
		{name: "the upstream catalog cannot install", run: w.testUpstreamSubscription, leaf: true},
		{name: "a run with two shards publishes", run: w.testFirstRun},
		{name: "the operator installs and its operand runs", run: w.testInstall},
		{name: "a pod fetches its tarball from the rewritten URL", run: w.testTarball, leaf: true},
		{name: "cosign and opm accept the outputs", run: w.testOutputs, leaf: true},
		{name: "a Karmada resource gets the mirrored URL", run: w.testKarmada, leaf: true},
		{name: "the safety net pins a derived init image", run: w.testDerivedImage, leaf: true},
		{name: "the safety net redirects a hard-coded image", run: w.testHardCodedImage, leaf: true},
		{name: "the poll finds a new version and OLM upgrades", run: w.testUpgrade},
		{name: "a webhook needs the secret and finds no change", run: w.testWebhook, leaf: true},
		{name: "the schedule finds no change and prunes", run: w.testSchedule, leaf: true},
		{name: "a missing image fails or holds its package", run: w.testMissingImage, leaf: true},
	} {
		passed := t.Run(step.name, step.run)
		if !passed && !step.leaf {
			break
		}
	}
	if t.Failed() {
		describe(t)
	}
}
