//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// testScan has a stand-in for the scanner, which always fails.
func (e *testEnv) testScan(t *testing.T) {
	sandbox.Files{"kustomization.yaml": "resources: [../overlays/site]\ncomponents: [../overlays/scan]\n"}.Write(t, e.path("with-scan"))
	for object := range strings.SplitSeq(must(t, "kubectl", "kustomize", e.path("with-scan")), "\n---\n") {
		var pipeline tekton.Pipeline
		if err := yaml.Unmarshal([]byte(object), &pipeline); err == nil && pipeline.Kind == "Pipeline" {
			pipeline.Name = "scanned"
			apply(t, toJSON(t, pipeline))
		}
	}
	step := await(t, e, collection(toolNamespace, "tasks")+"/recatalog-images", func(tekton.Task) bool { return true }).Spec.Steps[0]
	apply(t, fmt.Sprintf(`apiVersion: tekton.dev/v1
kind: Task
metadata: {name: scan}
spec:
  workspaces: [{name: data}, {name: registry-auth, optional: true}]
  steps: [{name: scan, image: %q, command: [/recatalog, doctor, $(workspaces.data.path)/pending-images.txt], securityContext: %s}]`,
		step.Image, toJSON(t, step.SecurityContext)), "-n", toolNamespace)

	e.startRun(t, "scanned", func(spec *tekton.PipelineRunSpec) {
		spec.PipelineRef.Name = "scanned"
		spec.Params = tekton.Params{{Name: "reset-lock", Value: *tekton.NewStructuredValues("true")}} // so that every image is new
	})
	o := e.outcomeOf(t, "scanned")
	if o.succeeded || slices.Contains(o.tasks, "publish") {
		t.Errorf("the scan failed, and the run went on; %v", o)
	}
	wantIn(t, "the list", o.logs["images"], e.mirror+"/olm/bundles/karmada-operator@sha256:")
	wantIn(t, "the scanner's log", o.logs["scan"], "pending-images.txt: it cannot be read as JSON")
	e.wantCatalogUnchanged(t)
}

func (e *testEnv) testPromoteAndPrune(t *testing.T) {
	run := e.runTask(t, "recatalog-promote", "[{name: tag, value: prod}]", "")
	log := e.logOf(t, toolNamespace, run.Status.PodName)
	prod, err := crane.Digest(e.mirror + "/olm/catalog:prod")
	if !run.IsSuccessful() || err != nil || prod != e.digest {
		t.Fatalf("prod is %s (%v), want %s:\n%s", prod, err, e.digest, log)
	}
	wantIn(t, "the log", log, "present and signed")
	wantIn(t, "the diff", e.recatalog(t, "diff", "1", "prod"), "+ widget.v1.1.0")

	sandbox.Files{"pods.json": must(t, "kubectl", "get", "pods", "-A", "-o", "json")}.Write(t, e.dir)
	wantIn(t, "prune's output", e.recatalog(t, "prune", "--keep", "1", "--stale-after", "0", "--in-use", e.path("pods.json"), "--apply"), "Deleted")
	e.recatalog(t, "verify", "--tag", "prod")
	e.recatalog(t, "verify")
}
