//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func (e *testEnv) testNodeRules(t *testing.T) {
	dir := os.Getenv("E2E_CONTAINERD_HOSTS")
	if dir == "" {
		t.Skip("E2E_CONTAINERD_HOSTS is not set")
	}
	e.makeNamespace(t, "node-rules")
	const helper = "widget/helper:2.0"
	pull := func(name, image string) string {
		return startPod(t, "node-rules", name, corev1.Container{Image: image, ImagePullPolicy: corev1.PullAlways})
	}
	await(t, e, pull("before", e.upstream+"/"+helper), cannotPull)

	doctor := exec.CommandContext(t.Context(), e.path("recatalog"), "doctor", "-", "--config", e.path("recatalog.yaml"))
	doctor.Stdin = strings.NewReader(must(t, "kubectl", "get", "pods,catalogsources", "-A", "-o", "json"))
	diagnosis, err := try(doctor)
	check(t, err)
	failing, _, _ := strings.Cut(diagnosis, "are not failing now")
	wantIn(t, "the failing images", failing, "node-rules/before")
	wantIn(t, "the failing images", failing, "it is mirrored as "+e.pinned(t, helper))
	wantIn(t, "the diagnosis", diagnosis, "OLM runs it to unpack each bundle")

	e.recatalog(t, "node-config", "--runtime", "containerd", "--out", dir)
	hosts := filepath.Join(dir, e.upstream, "hosts.toml")
	defer os.RemoveAll(filepath.Dir(hosts))
	login := base64.StdEncoding.EncodeToString([]byte(e.mirrorCredentials))
	check(t, os.WriteFile(hosts, fmt.Appendf(read(t, hosts), "ca = %q\nheader = {authorization = \"Basic %s\"}\n", e.caFile, login), 0o600))

	await(t, e, pull("by-tag", e.upstream+"/"+helper), running)
	await(t, e, pull("by-digest", e.upstream+"/widget/helper@"+e.upstreamDigest(t, helper)), running)
}
