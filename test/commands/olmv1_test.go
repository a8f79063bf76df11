package commands

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const crdWithImage = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              image: {type: string, default: "quay.io/plain/operator:v1.0.0"}
`

func TestReportAndManifestsSayWhatOLMv1CanInstall(t *testing.T) {
	w := newWorld(t)
	put := func(o sandbox.Operator, moreSpec string) sandbox.Bundle {
		o.Version = "1.0.0"
		files := w.Upstream.PutOperator(o).Files
		csv := "manifests/" + o.Package + ".clusterserviceversion.yaml"
		files[csv] = strings.Replace(files[csv], "\nspec:\n", "\nspec:\n"+moreSpec, 1)
		return w.Upstream.PutBundle(files)
	}
	w.offer(
		put(sandbox.Operator{Package: "plain"}, "  webhookdefinitions: []\n  apiservicedefinitions: {}\n"),
		put(sandbox.Operator{Package: "schema", Extra: sandbox.Files{"manifests/crd.yaml": crdWithImage}}, ""),
		put(sandbox.Operator{Package: "hooked"}, "  webhookdefinitions: [{type: ValidatingAdmissionWebhook}]\n"),
		put(sandbox.Operator{Package: "served"}, "  apiservicedefinitions: {owned: [{kind: Metric}]}\n"),
		put(sandbox.Operator{Package: "dependent", Requires: map[string]string{"plain": ">=1.0.0"}}, ""),
		put(sandbox.Operator{Package: "local", Modes: []string{"OwnNamespace"}}, ""),
	)
	w.run().ok()

	got := map[string]report.OLMv1{}
	for _, p := range w.report().Packages {
		got[p.Name] = p.Bundles[0].OLMv1
	}
	expect.Equal(t, got["plain"], report.OLMv1{Support: model.Supported})
	for name, want := range map[string]struct {
		support model.Support
		says    string
	}{
		"schema": {model.Supported, model.CRDSafetySetting}, "hooked": {model.Conditional, "webhooks"}, "served": {model.Unsupported, "APIService"},
		"dependent": {model.Unsupported, "dependencies"}, "local": {model.Unsupported, "AllNamespaces"},
	} {
		expect.EqualFor(t, name, got[name].Support, want.support)
		expect.Contains(t, strings.Join(got[name].Why, "")+got[name].Upgrade, want.says)
	}

	manifests := w.command("manifests", "--only", "clustercatalog,clusterextensions").ok()
	expect.EqualFor(t, "ClusterExtensions", strings.Count(manifests.stdout, "kind: ClusterExtension\n"), 3)
	expect.Contains(t, manifests.stderr, "served has no ClusterExtension", "OLM v1 may refuse hooked", "cluster-admin")
	lacks(t, manifests.stderr, "default-catalogs")
}

func TestManifestsLeaveOLMsOwnCatalogAloneUnlessAsked(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()

	for name, text := range sandbox.ReadFiles(t, os.DirFS(filepath.Join(w.workspace, "publish"))) {
		if strings.Contains(text, "operatorhubio-catalog") || strings.Contains(text, "cluster-admin") {
			t.Errorf("applying publish/%s would change more than was asked", name)
		}
	}
	usual := w.command("manifests").ok()
	lacks(t, usual.stdout, "operatorhubio-catalog")
	expect.Contains(t, usual.stderr, "manifests --only default-catalogs")

	asked := w.command("manifests", "--only", "default-catalogs,catalogsource").ok("name: operatorhubio-catalog")
	lacks(t, asked.stderr, "default-catalogs")
}
