//go:build e2e

// Package e2e proves the product on a real cluster with Tekton and OLM. See docs/development/cluster-tests.md.
package e2e

import "testing"

type step struct {
	name string
	run  func(*testing.T)
	leaf bool // No later step needs it.
}

// runSteps runs one sequence, since each step needs what the ones before it left in the cluster.
func runSteps(t *testing.T, steps []step) {
	for _, s := range steps {
		passed := t.Run(s.name, s.run)
		if !passed && !s.leaf {
			break
		}
	}
	if t.Failed() {
		logDiagnostics(t)
	}
}

func TestCluster(t *testing.T) {
	e := newTestEnv(t)
	v1 := e.withConfig(t, "olmv1.yaml", nil)
	git := &gitOps{e.withConfig(t, "gitops.yaml", nil)}
	runSteps(t, []step{
		{name: "upstream publishes a catalog", run: e.fillUpstream},
		{name: "the pipeline is installed", run: e.installPipeline},
		{name: "upstream and the mirror require credentials", run: e.testClosedNetwork, leaf: true},
		{name: "the upstream catalog cannot install", run: e.testUpstreamSubscription, leaf: true},
		{name: "a run with two shards publishes", run: e.testFirstRun},
		{name: "once OLM's own catalog is gone, the operator installs and its operand runs", run: e.testInstall},
		{name: "a pod fetches its tarball from the rewritten URL", run: e.testTarball, leaf: true},
		{name: "cosign and opm accept the outputs", run: e.testOutputs, leaf: true},
		{name: "a Karmada resource gets the mirrored URL", run: e.testKarmada, leaf: true},
		{name: "the admission policy pins a derived init image", run: e.testDerivedImage, leaf: true},
		{name: "the admission policy redirects a hard-coded image", run: e.testHardCodedImage, leaf: true},
		{name: "the admission policy does not fight a controller that compares images", run: e.testComparingController, leaf: true},
		{name: "doctor names a failing image and containerd's rules redirect it", run: e.testNodeRules, leaf: true},
		{name: "the poll finds a new version and OLM upgrades", run: e.testUpgrade},
		{name: "a webhook needs the secret and finds no change", run: e.testWebhook, leaf: true},
		{name: "a Task that times out keeps its log", run: e.testTaskTimeout, leaf: true},
		{name: "a Task writes the folder and the report", run: e.testManifestsTask, leaf: true},
		{name: "a run that cannot be scheduled is cancelled", run: e.testUnschedulable, leaf: true},
		{name: "the schedule verifies the mirror, frees volumes and prunes", run: e.testSchedule, leaf: true},
		{name: "a missing image fails or holds its package", run: e.testMissingImage, leaf: true},
		{name: "a scan that fails keeps the catalog as it is", run: e.testScan, leaf: true},
		{name: "a Task promotes, and prune leaves both tags whole", run: e.testPromoteAndPrune, leaf: true},
		{name: "of two catalogs one fails alone, and the metrics say which", run: e.testCatalogs, leaf: true},
		{name: "under copy: false, an operator installs and fetches its tarball from the cache", run: e.testCache, leaf: true},
		{name: "an operator installs from a catalog that came by disk", run: e.testAirGap, leaf: true},
		{name: "the pipeline signs with a key in Vault", run: e.testKMS, leaf: true},
		{name: "the folder installs a dependency once, and an unmet one stops no other", run: git.testInstall},
		{name: "a changed variable reaches the operator, and a flag once it is reinstalled", run: git.testOverrides, leaf: true},
		{name: "applying the folder again upgrades", run: git.testUpgrade, leaf: true},
		{name: "the tutorial's commands work on a stock cluster", run: e.testTutorial, leaf: true},
		{name: "OLM v1 installs from the generated manifests", run: v1.testExtension},
		{name: "OLM v1 refuses what the report says", run: v1.testRefusedExtensions, leaf: true},
		{name: "OLM v1 upgrades across a changed CRD default", run: v1.testExtensionUpgrade},
		{name: "OLM v1 upgrades from the folder", run: v1.testExtensionFolder, leaf: true},
	})
}
