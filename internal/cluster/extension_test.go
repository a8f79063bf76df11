package cluster

import (
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
)

func extensionOf(t *testing.T, c *config.Config, pkg model.Package, change func(head *model.Bundle)) Manifest {
	t.Helper()
	pkg.Head().Install.Complete = true
	change(pkg.Head())
	manifests := render(t, &model.Publication{Packages: []model.Package{pkg, {Name: "not-published"}}}, c, Options{}, ClusterExtensions)
	expect.EqualFor(t, "files", len(manifests), 1)
	return manifests[0]
}

func asItIs(*model.Bundle) {}

func TestClusterExtension(t *testing.T) {
	m := extensionOf(t, testConfig(), operator("db", "", allNamespaces), asItIs)
	expect.Equal(t, m.Path, "clusterextensions/db.yaml")
	expect.Equal(t, m.Warning, "")
	expect.Equal(t, string(m.YAML), `# The ServiceAccount db-installer is cluster-admin, since OLM v1 before 1.11 installs with its rights.
apiVersion: v1
kind: Namespace
metadata:
  name: db
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: db-installer
  namespace: db
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: recatalog-db-installer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: db-installer
    namespace: db
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: db
spec:
  namespace: db
  serviceAccount:
    name: db-installer
  source:
    sourceType: Catalog
    catalog:
      packageName: db
      channels:
        - "1.0"
      selector:
        matchLabels:
          olm.operatorframework.io/metadata.name: catalog
`)
}

func TestClusterExtensionHasANamespaceOfItsOwn(t *testing.T) {
	for _, c := range []struct{ pkg, suggested, configured, want string }{
		{"db", "db-system", "", "db-system"},
		{"db", "db-system", "data", "data"},
		{"db", "operators", "", "db"},
		{"db", "olmv1-system", "", "db"},
		{"db", "kube-system", "", "db"},
		{"default", "", "", hashed("operator-default")},
	} {
		conf := testConfig()
		conf.Packages = []config.Package{{Name: c.pkg, Namespace: c.configured}}
		m := extensionOf(t, conf, operator(c.pkg, c.suggested, allNamespaces), asItIs)
		expect.Equal(t, decode[corev1.ServiceAccount](t, m, "v1", "ServiceAccount")[0].Namespace, c.want)
	}
}

func TestPackageThatOLMv1RefusesHasOnlyTheReason(t *testing.T) {
	for want, m := range map[string]Manifest{
		"db has no ClusterExtension: it lacks the install mode": extensionOf(t, testConfig(), operator("db", "", ownNamespace), asItIs),
		"is a DNS subdomain": extensionOf(t, testConfig(), operator("db\nkind: Pod", "", allNamespaces), asItIs),
	} {
		expect.Contains(t, m.Warning, want)
		list, err := List(m.YAML)
		expect.NoError(t, err)
		expect.EqualFor(t, "objects", len(list.Items), 0)
	}
}

func TestClusterExtensionSaysWhatItNeeds(t *testing.T) {
	db := func() model.Package { return operator("db", "", allNamespaces) }
	c := testConfig()
	c.Cluster.PullSecret, c.Cluster.Proxy.HTTPS = "pull", "http://proxy.corp.example"
	expect.Contains(t, string(extensionOf(t, c, db(), asItIs).YAML), "Needs the Secret pull in the namespace db,", "cluster.proxy does not apply")

	webhooks := extensionOf(t, testConfig(), db(), func(b *model.Bundle) { b.Install.Webhooks = true })
	expect.Contains(t, webhooks.Warning, "OLM v1 may refuse db: it has webhooks")
	expect.Contains(t, string(webhooks.YAML), "kind: ClusterExtension")

	odd := db()
	odd.DefaultChannel, odd.Channels[0].Name = "Stable_1", "Stable_1"
	expect.Contains(t, string(extensionOf(t, testConfig(), odd, asItIs).YAML), "follows every channel", "packageName: db\n      selector:")
}

func TestCRDSafetyIsOffOnlyWhereDefaultsAreAdded(t *testing.T) {
	added := extensionOf(t, testConfig(), operator("db", "", allNamespaces), func(b *model.Bundle) { b.Settings = []model.Setting{{Kind: "default"}} })
	expect.Contains(t, string(added.YAML), "safety check is off", "  install:\n    preflight:\n      crdUpgradeSafety:\n        enforcement: None\n")

	rewritten := extensionOf(t, testConfig(), operator("db", "", allNamespaces), func(b *model.Bundle) {
		b.References = []model.Reference{{Uses: []model.Use{{Field: "spec.versions[0].schema.openAPIV3Schema.properties.image.default", After: "mirror/db"}}}}
	})
	expect.Contains(t, string(rewritten.YAML), "set "+model.CRDSafetySetting)
	expect.Equal(t, string(rewritten.YAML[len(rewritten.YAML)-len("name: catalog\n"):]), "name: catalog\n")
}

func TestDefaultCatalogIsRepointed(t *testing.T) {
	c := testConfig()
	c.Cluster.PullSecret = "pull"
	m := render(t, &model.Publication{}, c, Options{}, DefaultCatalogs)[0]
	source := decode[v1alpha1.CatalogSource](t, m, "operators.coreos.com/v1alpha1", "CatalogSource")[0]
	expect.Equal(t, []string{source.Namespace, source.Name, source.Spec.Image, source.Spec.Secrets[0]},
		[]string{"olm", "operatorhubio-catalog", "mirror.corp.example:5000/olm/catalog:latest", "pull"})
	account := decode[corev1.ServiceAccount](t, m, "v1", "ServiceAccount")[0]
	expect.Equal(t, []string{account.Namespace, account.Name, account.ImagePullSecrets[0].Name}, []string{"olm", "operatorhubio-catalog", "pull"})
}

func TestOpenShiftsDefaultCatalogsAreTurnedOff(t *testing.T) {
	c := testConfig()
	c.Cluster.Namespace = "openshift-marketplace"
	expect.Contains(t, string(render(t, &model.Publication{}, c, Options{}, DefaultCatalogs)[0].YAML),
		"\napiVersion: config.openshift.io/v1\nkind: OperatorHub\nmetadata:\n  name: cluster\nspec:\n  disableAllDefaultSources: true\n")
}
