package commands

import (
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/diff"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestDiffReadsTheMirrorAlone(t *testing.T) {
	w := newWorld(t)
	crd := func(field string) string {
		return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: apps.acme.io}, spec: {group: acme.io, scope: Namespaced, names: {kind: App, plural: apps}," +
			" versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {" + field + ": {type: string}}}}}]}}"
	}
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '<script>'}, rules: [{apiGroups: [''], resources: [secrets], verbs: [list]}]}"
	old := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Extra: sandbox.Files{"manifests/crd.yaml": crd("size")}})
	w.offer(old)
	w.run().ok()
	w.command("diff").ok("From an empty catalog", "+ app.v1.0.0: apps.acme.io: Namespaced, v1")
	w.offer(old, w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0", Extra: sandbox.Files{"manifests/crd.yaml": crd("zone"), "manifests/role.yaml": role}}))
	w.run().ok()
	expect.Contains(t, w.output("report.html"), "ClusterRole &lt;script&gt;, cluster-wide: list on secrets", "apps.acme.io v1 size")
	expect.Equal(t, w.command("report", "--out", "-").ok().stdout, w.output("report.html"))

	w.Upstream.ResetStats()
	w.Mirror.ResetStats()
	text := w.command("diff").ok("+ app.v1.1.0\n", "app, channel stable: app.v1.1.0, was app.v1.0.0", "- app.v1.1.0: apps.acme.io v1 size", "+ app.v1.1.0: apps.acme.io v1 zone",
		"+ quay.io/app/operator:v1.1.0@sha256:", "No change to: files.").stdout
	expect.Equal(t, w.command("diff", "1", "latest").ok().stdout, text)
	markdown := w.command("diff", "1", "--output", "markdown").ok("### RBAC rules\n\n```diff\n+ app.v1.1.0: ClusterRole <script>").stdout
	expect.EqualFor(t, "fences", strings.Count(markdown, "\n```diff\n"), strings.Count(markdown, "\n```\n"))
	back := decode[diff.Diff](t, w.command("diff", "2", "1", "--output", "json").ok().stdout)
	expect.Equal(t, back.RBAC, []diff.Rule{{Change: diff.Removed, Package: "app", Bundle: "app.v1.0.0", Verbs: []string{"list"},
		Grant: diff.Grant{Subject: "ClusterRole <script>", Cluster: true, Resource: "secrets"}}})
	expect.EqualFor(t, "stranded", len(back.Stranded), 1)
	expect.EqualFor(t, "requests upstream", w.Upstream.Stats().Requests, 0)
	w.wroteNothing()

	w.command("diff", "3").exits(2, `no publication "3"`)
	w.command("history", "--output", "markdown").exits(2, "text or json")
	w.Mirror.Delete(w.Mirror.Catalog(sandbox.Published).Bundles[0].Image)
	lacks(t, w.command("diff").ok("Not compared for RBAC rules and CRDs:\n  ! app.v1.1.0").stdout, "No change to: RBAC")
}
