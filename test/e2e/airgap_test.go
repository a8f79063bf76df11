//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// testAirGap has one Task export to a volume, and another import from it with no way to upstream.
func (e *testEnv) testAirGap(t *testing.T) {
	files := net.JoinHostPort(e.nodeAddress(t), "18080")
	e.withConfig(t, "outside.yaml", nil)
	e = e.withConfig(t, "inside.yaml", map[string]string{"FILES": "http://" + files})
	const tarball = "/gizmo/1.0.0/crds.tar.gz"
	e.putPrograms(t, "gizmo/operator:1.0.0", "gizmo/operand:1.0.0")
	e.putFile(t, tarball, tarballAt(t, tarball))
	bundle := sandbox.Operator{Package: "gizmo", Version: "1.0.0"}.Files(t)
	csv := e.expand(t, "widget.yaml", map[string]string{"VERSION": "1.0.0", "REPLACES": ""})
	bundle["manifests/gizmo.clusterserviceversion.yaml"] = strings.ReplaceAll(csv, "widget", "gizmo")
	e.putBundle(t, bundle)
	e.putCatalog(t, e.upstream+"/carried/catalog:latest")

	create := func(args ...string) { must(t, "kubectl", append([]string{"-n", toolNamespace, "create"}, args...)...) }
	create("configmap", "export-config", "--from-file=recatalog.yaml="+e.path("outside.yaml"))
	create("secret", "generic", "export-key", "--from-file=cosign.key="+e.path("other.key"))
	create("configmap", "import-config", "--from-file=recatalog.yaml="+e.path("inside.yaml"), "--from-file=outside.pub="+e.path("other.pub"))
	create("secret", "generic", "import-key", "--from-file="+e.path("cosign.key"))
	apply(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, "-n", toolNamespace)
	wantIn(t, "the export's log", e.runGapTask(t, "export", "[{name: split, value: 1MiB}]"), "Export 1 carries every bundle")
	wantIn(t, "the import's log", e.runGapTask(t, "import", "[{name: proxy-secret, value: none}]"), "Published a new catalog")

	serve := e.command(t, "serve", "--listen", files)
	serve.Env = os.Environ()
	check(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // the test's context has ended it
	apply(t, e.recatalog(t, "manifests"))
	e.createPullSecret(t, "gizmo", "mirror-pull-secret")
	mirrored := func(name string) string { return strings.Replace(e.mirrored(name), "/olm/", "/carried/", 1) }
	if got, want := operatorImage(e.awaitInstalled(t, "gizmo", "gizmo.v1.0.0")), mirrored("gizmo/operator:1.0.0")+"@"+e.upstreamDigest(t, "gizmo/operator:1.0.0"); got != want {
		t.Errorf("the operator runs %s, want %s", got, want)
	}
	operand := await(t, e, collection("gizmo", "pods")+"/operand-1.0.0", running)
	wantIn(t, "the operand's image", operand.Spec.Containers[0].Image, mirrored("gizmo/operand:1.0.0"))
	wantIn(t, "the operand's log", e.logOf(t, "gizmo", operand.Name), downloaded(t, tarball))
	e.recatalog(t, "verify")
}

// runGapTask runs export or import as docs/guides/air-gap.md does, and returns its log.
func (e *testEnv) runGapTask(t *testing.T, command, params string) string {
	t.Helper()
	apply(t, fmt.Sprintf(`apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {name: %[1]s}
spec:
  taskRef: {name: recatalog-%[1]s}
  serviceAccountName: recatalog
  podTemplate: {securityContext: {fsGroup: 65532}}
  params: %s
  workspaces:
    - {name: disk, persistentVolumeClaim: {claimName: disk}}
    - {name: data, emptyDir: {}}
    - {name: config, configMap: {name: %[1]s-config}}
    - {name: signing-key, secret: {secretName: %[1]s-key}}
    - {name: registry-auth, secret: {secretName: recatalog-registry}}
    - {name: ca-certs, configMap: {name: recatalog-ca}}`, command, params), "-n", toolNamespace)
	run := await(t, e, collection(toolNamespace, "taskruns")+"/"+command, func(r tekton.TaskRun) bool { return r.IsDone() })
	log := e.logOf(t, toolNamespace, run.Status.PodName)
	if !run.IsSuccessful() {
		t.Fatalf("%s failed: %v\n%s", command, run.Status.Conditions, log)
	}
	return log
}
