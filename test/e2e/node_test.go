//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

func containerdHosts() string { return os.Getenv("E2E_CONTAINERD_HOSTS") }

// addNodeRules follows docs/guides/install.md. The rules last until t ends.
func (e *testEnv) addNodeRules(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	e.recatalog(t, "node-config", "--runtime", "containerd", "--out", dir)
	for name, rules := range sandbox.ReadFiles(t, os.DirFS(dir)) {
		e.writeHosts(t, filepath.Dir(name), rules)
	}
}

// writeHosts gives the node a hosts.toml, with the mirror's CA and credentials, until t ends.
func (e *testEnv) writeHosts(t *testing.T, host, rules string) {
	t.Helper()
	login := base64.StdEncoding.EncodeToString([]byte(e.mirrorCredentials))
	dir := filepath.Join(containerdHosts(), host)
	sandbox.Files{"hosts.toml": fmt.Sprintf("%sca = %q\nheader = {authorization = \"Basic %s\"}\n", rules, e.caFile, login)}.Write(t, dir)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
}

func (e *testEnv) testNodeRules(t *testing.T) {
	if containerdHosts() == "" {
		t.Skip("E2E_CONTAINERD_HOSTS is not set")
	}
	e.makeNamespace(t, "node-rules")
	const helper = "widget/helper:2.0"
	pull := func(name, image string) string {
		return startPod(t, "node-rules", name, corev1.Container{Image: image, ImagePullPolicy: corev1.PullAlways})
	}
	await(t, e, pull("before", e.upstream+"/"+helper), cannotPull)

	diagnosis := e.doctor(t, "pods,catalogsources")
	failing, _, _ := strings.Cut(diagnosis, "are not failing now")
	wantIn(t, "the failing images", failing, "node-rules/before")
	wantIn(t, "the failing images", failing, "it is mirrored as "+e.pinned(t, helper))
	wantIn(t, "the diagnosis", diagnosis, "OLM runs it to unpack each bundle")

	e.addNodeRules(t)
	await(t, e, pull("by-tag", e.upstream+"/"+helper), running)
	await(t, e, pull("by-digest", e.upstream+"/widget/helper@"+e.upstreamDigest(t, helper)), running)
}
