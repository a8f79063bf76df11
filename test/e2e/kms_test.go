//go:build e2e

package e2e

import (
	"net"
	"os/exec"
	"slices"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

// testKMS rebuilds the catalog of testAirGap, with a key in a real Vault on the node and no Secret for a key.
func (e *testEnv) testKMS(t *testing.T) {
	const token = "vault-root-token"
	address := net.JoinHostPort(e.nodeAddress(t), "18200")
	vault := exec.CommandContext(t.Context(), "vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id", token, "-dev-listen-address", address)
	check(t, vault.Start())
	t.Cleanup(func() { _ = vault.Wait() }) // the test's context has ended it
	t.Setenv("VAULT_ADDR", "http://"+address)
	t.Setenv("VAULT_TOKEN", token)
	eventually(t, func() error {
		_, err := try(exec.CommandContext(t.Context(), "vault", "secrets", "enable", "transit"))
		return err
	})
	must(t, "cosign", "generate-key-pair", "--kms", "hashivault://olm", "--output-key-prefix", e.path("kms"))

	e = e.withConfig(t, "kms.yaml", nil)
	create := func(args ...string) { must(t, "kubectl", append([]string{"-n", toolNamespace, "create"}, args...)...) }
	create("configmap", "kms-config", "--from-file=recatalog.yaml="+e.path("kms.yaml"), "--from-file="+e.path("kms.pub"))
	create("secret", "generic", "recatalog-kms", "--from-literal=VAULT_ADDR=http://"+address, "--from-literal=VAULT_TOKEN="+token)
	e.startRun(t, "kms", func(spec *tekton.PipelineRunSpec) {
		spec.Workspaces = slices.DeleteFunc(spec.Workspaces, func(w tekton.WorkspaceBinding) bool { return w.Name == "signing-key" })
		spec.Workspaces[slices.IndexFunc(spec.Workspaces, func(w tekton.WorkspaceBinding) bool { return w.Name == "config" })].ConfigMap.Name = "kms-config"
	})
	if o := e.outcomeOf(t, "kms"); !o.succeeded {
		t.Fatalf("the run failed: %v", o)
	}
	must(t, "cosign", "verify-attestation", "--insecure-ignore-tlog", "--key", e.path("kms.pub"), "--type", "slsaprovenance1", e.mirror+"/kms/catalog:latest")
	e.recatalog(t, "verify")
}
