package commands

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func (w *world) folder(dir string, flags ...string) sandbox.Files {
	w.t.Helper()
	w.command(append([]string{"manifests", "--out", dir}, flags...)...).ok()
	return sandbox.ReadFiles(w.t, os.DirFS(dir))
}

func changedFiles(before, after sandbox.Files) (names []string) {
	for _, files := range []sandbox.Files{before, after} {
		for name := range files {
			if before[name] != after[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestFolderFollowsTheCatalogAndLeavesOtherFilesAlone(t *testing.T) {
	w := newWorld(t)
	others := slices.Concat(w.Upstream.PutPackage("queue", "1.0.0"), w.Upstream.PutPackage("web", "1.0.0"))
	w.offer(append(w.Upstream.PutPackage("db", "1.0.0"), others...)...)
	const shared = unsigned + "packages: [{name: db, namespace: data}, {name: queue, namespace: data}"
	w.configure(shared + ", web]")
	w.run().ok()
	dir := filepath.Join(t.TempDir(), "git")
	first := w.folder(dir)
	expect.Equal(t, changedFiles(first, nil), []string{"catalogsource.yaml", "kustomization.yaml", "namespaces/data.yaml", "subscriptions/db.yaml", "subscriptions/queue.yaml", "subscriptions/web.yaml"})
	expect.Contains(t, first["catalogsource.yaml"], "image: "+w.Mirror.Repository+"/catalog@"+w.published())
	expect.Contains(t, first["namespaces/data.yaml"], "Prune=false", "kind: OperatorGroup")
	expect.Equal(t, w.folder(t.TempDir()), first)
	stream := w.command("manifests").ok("catalog:latest").stdout
	expect.EqualFor(t, "OperatorGroups in the stream", strings.Count(stream, "kind: OperatorGroup"), 1)

	w.offer(append(w.Upstream.PutPackage("db", "1.0.0", "1.1.0"), others...)...)
	w.run().ok()
	second := w.folder(dir)
	expect.Equal(t, changedFiles(first, second), []string{"catalogsource.yaml"})

	// A checkout on Windows, the user's own files, and a copy of one of ours.
	mine := sandbox.Files{"NOTES.md": "mine", "subscriptions/copy.yaml": second["subscriptions/web.yaml"], "own.yaml": "kind: ConfigMap\n",
		"kustomization.yaml": strings.ReplaceAll(second["kustomization.yaml"]+"  - own.yaml\n  - ../outside.yaml\n", "\n", "\r\n"), "../outside.yaml": second["catalogsource.yaml"]}
	mine.Write(t, dir)
	before := sandbox.ReadFiles(t, os.DirFS(dir))
	w.configure(shared + "]")
	w.run().ok()
	expect.Equal(t, changedFiles(before, w.folder(dir)), []string{"catalogsource.yaml", "kustomization.yaml", "subscriptions/web.yaml"})
	_, err := os.Stat(filepath.Join(dir, "../outside.yaml"))
	expect.NoError(t, err)

	v1 := w.folder(dir, "--only", "clustercatalog,clusterextensions")
	expect.Equal(t, changedFiles(v1, nil), []string{"NOTES.md", "clustercatalog.yaml", "clusterextensions/db.yaml", "clusterextensions/queue.yaml",
		"kustomization.yaml", "namespaces/data.yaml", "own.yaml", "subscriptions/copy.yaml"})
	expect.Contains(t, v1["clustercatalog.yaml"], "catalog@"+w.published())
	lacks(t, v1["clustercatalog.yaml"]+second["catalogsource.yaml"], "pollInterval", "registryPoll")

	taken := sandbox.Files{"kustomization.yaml": "resources: [mine.yaml]\n"}
	dir = taken.Write(t, t.TempDir())
	w.command("manifests", "--out", dir).exits(2, "kustomization.yaml exists, and recatalog did not write it")
	expect.Equal(t, sandbox.ReadFiles(t, os.DirFS(dir)), taken)
}

func TestSubscriptionHasTheConfigsFieldsAndVariables(t *testing.T) {
	w := newWorld(t)
	w.putImages(embeddedAgent)
	w.offerOne(sandbox.Operator{})
	w.configure(unsigned + `cluster:
  proxy: {https: "http://proxy.corp:3128"}
  subscription:
    installPlanApproval: manual
    labels: {team: platform, tier: shared}
    config: {nodeSelector: {os: linux, pool: any}, env: [{name: LOG, value: info}, {name: TZ, value: UTC}], tolerations: [{key: a}, {key: b}]}
packages:
- name: app
  env: {LOG: debug, AGENT: "${image ` + embeddedAgent + `}", VERSION: "${version}"}
  subscription:
    startingCSV: app.v1.0.0
    labels: {tier: null}
    annotations: {argocd.argoproj.io/sync-wave: 1}
    config: {nodeSelector: {pool: data}, env: [{name: TZ, value: CET}], tolerations: [{value: c}], resources: {limits: {cpu: 1, memory: 1Gi}}}`)
	w.run().ok()
	var got, want olm.Subscription
	expect.NoError(t, yaml.UnmarshalStrict([]byte(w.folder(t.TempDir())["subscriptions/app.yaml"]), &got))
	expect.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: app, namespace: operators, labels: {team: platform}, annotations: {argocd.argoproj.io/sync-wave: "1"}}
spec:
  name: app
  channel: stable
  source: catalog
  sourceNamespace: olm
  installPlanApproval: Manual
  startingCSV: app.v1.0.0
  config:
    nodeSelector: {os: linux, pool: data}
    tolerations: [{value: c}]
    resources: {limits: {cpu: 1, memory: 1Gi}}
    env: [{name: LOG, value: debug}, {name: TZ, value: CET}, {name: AGENT, value: "`+w.pinned(embeddedAgent)+`"}]`), &want))
	expect.Equal(t, got.Spec.Config.Env[0].Name, "HTTPS_PROXY")
	got.Spec.Config.Env = got.Spec.Config.Env[4:]
	expect.Equal(t, got.ObjectMeta, want.ObjectMeta)
	expect.Equal(t, got.Spec, want.Spec)

	for settings, warning := range map[string]string{"{startingCSV: app.v0.9.0}": `lacks its startingCSV "app.v0.9.0"`, "{channel: fast}": `has no published channel "fast"`} {
		w.configure(unsigned + "packages: [{name: app, subscription: " + settings + "}]")
		w.command("manifests").ok(warning)
	}
	w.run().ok("These Subscriptions may not work, for reasons that recatalog manifests gives: app")
}

func TestRunSaysWhichInstalledVersionsMissAChange(t *testing.T) {
	w := newWorld(t)
	w.putImages(embeddedAgent, operandImage)
	w.offerOne(sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"OPERAND": operandImage}})
	w.run().ok()
	const command = "app.v1.0.0: kubectl -n operators delete subscriptions.operators.coreos.com/app csv/app.v1.0.0"
	for _, step := range []struct {
		entry     string
		reinstall bool
	}{
		{"env: {LOG: debug}", false},
		{"env: {LOG: info}, images: ['" + embeddedAgent + "']", false},
		{"env: {LOG: info, OPERAND: '${image " + embeddedAgent + "}'}", false},
		{"env: {LOG: info}", true}, // the installed version still has the override
		{"env: {LOG: info, VERSION: '${version}'}", true},
		{"env: {LOG: info, VERSION: '${version}'}, args: [--v=2]", true},
		{"env: {LOG: info, VERSION: '${version}'}, args: [--v=2], pin: all", true},
	} {
		w.configure(unsigned + "packages: [{name: app, " + step.entry + "}]")
		r := w.run().ok("1 rebuilt")
		expect.EqualFor(t, step.entry, strings.Contains(r.stdout, command), step.reinstall)
		expect.EqualFor(t, step.entry+" in the report", len(w.report().Changes.Reinstall) == 1, step.reinstall)
	}
	expect.Contains(t, w.output("report.html"), "v1.0.0 (reinstall)")
	lacks(t, w.run().ok("has not changed").stdout, command)
}

func TestCommandsThatOnlyReadNeedNoPassword(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure("")
	w.run().ok()
	w.env["COSIGN_PASSWORD"] = ""
	w.command("check").ok("No change")
	w.command("plan").ok("No change")
	w.command("manifests").ok("kind: Subscription")
	w.command("verify").ok()
	w.run().exits(2, "COSIGN_PASSWORD")
	expect.NoError(t, os.Remove(w.Key().Public))
	w.command("manifests").exits(2, "put the .pub file beside sign.key")
}

func TestStagesKeepTheConfigThatDiscoverRead(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.Proxy.RequireCredentials(sandbox.Credentials{User: "me", Password: sandbox.Secret})
	w.env = map[string]string{"HTTPS_PROXY": "", "HTTP_PROXY": ""}
	access := unsigned + "network: {proxy: '" + w.Proxy.URL().String() + "'}\n"
	w.configure(access + "cluster: {proxy: {https: '" + w.Proxy.URL().String() + "'}, subscription: {labels: {a: 1.10}}}")
	w.stage("discover").ok()
	noSecretIn(t, w.workspace)

	w.configure(access + "packages: [{name: app, env: {EDITED: in mid-run}}]")
	w.stage("copy").exits(1, "another config")
	w.stage("copy", "--planned-config").ok()
	expect.NoError(t, os.WriteFile(w.config, []byte("half: [saved"), 0o644))
	for _, stage := range []string{"rewrite", "sign", "publish"} {
		w.stage(stage, "--planned-config").ok("going on with the config as discover read it")
	}
	lacks(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "EDITED")
	expect.Contains(t, w.output("subscriptions/app.yaml"), "name: recatalog-proxy")
}

func TestTimeoutSaysWhatWasInProgress(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure(unsigned + "images: {inspect: false}")
	w.stage("discover").ok()
	var isStalled atomic.Bool
	undo := w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if sandbox.BlobOf(r) != "" {
			isStalled.Store(true)
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(rw, r)
	})
	var r result
	for timeout := time.Second; !isStalled.Load(); timeout *= 4 { // a busy machine may not get that far
		r = w.stage("copy", "--timeout", timeout.String()).exits(1, "the timeout of "+timeout.String()+" ran out")
	}
	says := []string{"copy had done 0/1 images", "was on quay.io/app/operator", "requests were open to "}
	r.exits(1, says...)
	w.stage("summary").ok(says...)
	undo()
	w.stage("copy", "--timeout", "1h").ok()
}
