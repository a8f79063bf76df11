package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
)

func TestEachUnreachableCatalogSourceHasItsCommand(t *testing.T) {
	for _, c := range []struct{ namespace, name, ending string }{
		{"olm", "operatorhubio-catalog", "manifests --only default-catalogs, or delete it: kubectl -n olm delete catalogsource operatorhubio-catalog"},
		{"openshift-marketplace", "redhat-operators", `oc patch operatorhub cluster --type merge -p '{"spec": {"disableAllDefaultSources": true}}'`},
		{"openshift-marketplace", "vendor", "kubectl -n openshift-marketplace delete catalogsource vendor"},
		{"olm", "a; rm -r /", "delete the CatalogSource"},
	} {
		object := strings.Replace(catalogSource(c.name, "quay.io/a/catalog", "TRANSIENT_FAILURE"), `"olm"`, fmt.Sprintf("%q", c.namespace), 1)
		if next := diagnose(t, object).Catalogs[0].Next; !strings.HasSuffix(next, c.ending) {
			t.Errorf("%s/%s: %s", c.namespace, c.name, next)
		}
	}
}

func TestClusterCatalogsThatCannotBePulled(t *testing.T) {
	catalog := func(name, image, mode string, conditions ...string) string {
		return fmt.Sprintf(`{"kind": "ClusterCatalog", "metadata": {"name": %q}, "spec": {"availabilityMode": %q, "source": {"image": {"ref": %q}}},
			"status": {"conditions": [%s]}}`, name, mode, image, strings.Join(conditions, ","))
	}
	const serving = `{"type": "Serving", "status": "True"}`
	const done = `{"type": "Progressing", "status": "True", "reason": "Succeeded", "message": "unpacked"}`
	const retrying = `{"type": "Progressing", "status": "True", "reason": "Retrying", "message": "no\n route"}`
	d := diagnose(t, catalog("healthy", mirror+"catalog:latest", "Available", serving, done), catalog("off", "quay.io/a/b:1", "Unavailable", retrying),
		catalog("hub", "quay.io/a/b:1", "Available", retrying), catalog("ours", mirror+"catalog:latest", "Available", serving, retrying))

	expect.EqualFor(t, "catalogs", len(d.Catalogs), 2)
	expect.Contains(t, d.Catalogs[0].Next, "availabilityMode")
	expect.Contains(t, d.Catalogs[1].Next, "pull secret and CA")
	var text strings.Builder
	d.WriteText(&text)
	expect.Contains(t, text.String(), "Read 0 pods, 0 CatalogSources and 4 ClusterCatalogs.",
		"ClusterCatalogs that OLM cannot reach:\n  hub (not serving): quay.io/a/b:1\n    catalogd: no route\n", "  ours (serving an earlier image)")
}
