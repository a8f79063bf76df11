//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
)

// testCatalogs lists a catalog that upstream lacks, and then the one that the file server knows.
func (e *testEnv) testCatalogs(t *testing.T) {
	config := fmt.Sprintf(`catalogs:
- {source: %[1]s/no-such/catalog:v1, catalog: absent:v1}
- {source: %[2]s, catalog: catalog:latest, packages: [{name: widget, versions: 1.0.0}]}
destination: {repository: %[3]s/several}
onMissing: hold
sign: {publicKeys: [cosign.pub]}
`, e.upstream, regexp.MustCompile(`(?m)^ +catalog: (\S+)`).FindStringSubmatch(string(read(t, e.path("recatalog.yaml"))))[1], e.mirror)
	must(t, "kubectl", "-n", toolNamespace, "create", "configmap", "several", "--from-literal=recatalog.yaml="+config, "--from-file="+e.path("cosign.pub"))
	e.startRun(t, "several", func(spec *tekton.PipelineRunSpec) {
		spec.Workspaces[slices.IndexFunc(spec.Workspaces, func(w tekton.WorkspaceBinding) bool { return w.Name == "config" })].ConfigMap.Name = "several"
	})
	o := e.outcomeOf(t, "several")
	if o.succeeded || !slices.Contains(o.tasks, "publish") {
		t.Fatalf("the run should have reached publish, and failed there; %v", o)
	}
	wantIn(t, "the summary", o.logs["summary"], "# absent:v1\nThe discover stage failed")
	wantIn(t, "the summary", o.logs["summary"], "# catalog:latest\nPublished a new catalog")
	wantIn(t, "the result", o.results["metrics"], "absent:v1 false ")
	wantIn(t, "the result", o.results["metrics"], ",catalog:latest true ")
	must(t, "cosign", "verify", "--insecure-ignore-tlog", "--key", e.path("cosign.pub"), e.mirror+"/several/catalog:latest")

	downloaded := strings.Fields(strings.Split(o.results["metrics"], ",")[1])[2]
	server := list[corev1.Pod](t, e, collection(toolNamespace, "pods")+"?labelSelector=app.kubernetes.io/name=recatalog-files")[0]
	text, err := e.fetch(t, collection(toolNamespace, "pods")+"/"+server.Name+":8080/proxy/metrics")
	check(t, err)
	label := `{catalog="` + e.catalog() + `"} `
	for _, line := range []string{"metrics_read_errors 0", "last_run_failed" + label + "0", "rolled_back" + label + "0", "last_run_downloaded_bytes" + label + downloaded} {
		wantIn(t, "the metrics", string(text), "recatalog_"+line+"\n")
	}
}
