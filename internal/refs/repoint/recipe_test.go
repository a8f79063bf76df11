package repoint

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const (
	crdPath  = "manifests/crd.yaml"
	thingCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.a.io}
spec:
  versions:
  - schema:
      openAPIV3Schema:
        properties:
          spec:
            type: object
            default: {size: 1}
            properties:
              image: {type: string, default: "a.io/old:1"}
              short: {type: string, maxLength: 3}
              word: {type: string, pattern: "^[a-z]+$"}
              mode: {type: string, enum: [a]}
              size: {type: integer}
              source: {type: object, required: [url], properties: {url: {type: string}}}
`
)

func configured(r config.Recipe) Bundle {
	s := testBundle("op", "1.0.0")
	s.Config.Packages = []config.Package{{Name: "op", Recipe: r}}
	return s
}

func TestConfigSetsEnvAndArgs(t *testing.T) {
	r := runCSV(t, configured(config.Recipe{
		Env:  map[string]string{"OLD": "${repository a.io/x:1}", "NEW": "true", "FROM": "x", "LOST": "${image a.io/gone:1}"},
		Args: []string{"--joined=2", "--apart=2", "--in-command=2", "--new=$${HOME}"},
	}), csv("a.io/op:1", "command: [op, -in-command=1]", "args: [--joined=1, --apart, '1']",
		"env:", "- {name: OLD, value: 'a.io/old:1'}", "- {name: FROM, valueFrom: {}}"))
	r.contains(csvPath, "[op, --in-command=2]", `[--joined=2, --apart, "2", "--new=${HOME}"]`, "{name: OLD, value: m.test/olm/a.io/x}", "- name: NEW\n                  value: \"true\"\n")
	r.reports("env LOST  LOST was not set, because a.io/gone:1 was not mirrored", "env FROM  FROM was not set, because the bundle fills")
	if want := (model.Setting{By: "config", Kind: "env", Target: "op/manager", Name: "NEW", Value: "true"}); len(r.bundle.Settings) != 6 || r.bundle.Settings[0] != want {
		t.Errorf("settings: %v", r.bundle.Settings)
	}
}

func TestUnsetVariableSaysThatUpstreamLacksItsImage(t *testing.T) {
	s := configured(config.Recipe{Env: map[string]string{"A": "${repository a.io/gone:1}:${tag a.io/gone:1}"}})
	r := runCSV(t, s, csv("a.io/op:1"), func(b *model.Bundle) {
		b.Findings = []model.Finding{{Kind: model.NotFound, Value: "a.io/gone:1"}}
	})
	if got := r.bundle.Findings[1].Why; got != "A was not set, because a.io/gone:1 was not found upstream" {
		t.Error(got)
	}
}

// embedding adds what inspecting the operator's image would.
func embedding(isGuessed bool, names ...string) func(*model.Bundle) {
	return func(b *model.Bundle) {
		b.Inspected = 1
		for _, name := range names {
			image, _ := ref.Parse(name)
			b.References = append(b.References, model.Reference{Source: image, Upstream: image, Kind: model.Embedded, Path: image.Name(), Tag: image.Tag, Digest: digest,
				Uses: []model.Use{{Image: "a.io/op:1", File: "/manager", Before: name, Guessed: isGuessed}}})
		}
	}
}

func TestASettingNeverGuessesTheOperatorsVersion(t *testing.T) {
	const image, repository = "${image ${embedded a.io/db}}", "${repository ${embedded a.io/db}}"
	for _, c := range []struct {
		value         string
		found         func(*model.Bundle)
		want, because string
	}{
		{image, embedding(false, "a.io/db:18.4"), "m.test/olm/a.io/db:18.4@D", ""},
		{repository + ":${tag ${embedded a.io/db}}", embedding(false, "a.io/db:18.4"), "m.test/olm/a.io/db:18.4", ""},
		{repository, embedding(true, "a.io/db:18.4", "a.io/db:17.1"), "m.test/olm/a.io/db", ""},
		{image, embedding(false, "a.io/db:18.4", "a.io/db:17.1"), "", "does not show which version"},
		{image, embedding(true, "a.io/db:18.4"), "", "does not show which version"},
		{image, embedding(false), "", "no version of a.io/db was found"},
	} {
		r := runCSV(t, configured(config.Recipe{Env: map[string]string{"DB": c.value}}), csv("a.io/op:1"), c.found)
		expect.Equal(t, r.env("DB"), c.want)
		expect.EqualFor(t, c.value+" is ready", r.bundle.Offline() == model.Ready, c.because == "")
		if c.because != "" {
			r.reports(c.because)
		}
	}
}

func TestSettingsGoToTheOperatorsContainerOrTheNamedOne(t *testing.T) {
	text := strings.Replace(csv("a.io/op:1"), "- name: manager", "- {name: side, image: 'a.io/side:1'}\n              - name: manager", 1)
	recipe := config.Recipe{Env: map[string]string{"A": "b"}}
	if got := runCSV(t, configured(recipe), text).env("A"); got != "b" {
		t.Errorf("the operator has A=%q", got)
	}
	recipe.Container = "side"
	runCSV(t, configured(recipe), text).contains(csvPath, "side:1@D', env: [{name: A, value: b}]}")
	recipe.Container = "typo"
	runCSV(t, configured(recipe), text).reports(`no container "typo"`)
}

func TestDefaultIsSetOnlyWhereTheSchemaTakesIt(t *testing.T) {
	for _, c := range []struct{ field, value, contains, reports string }{
		{"spec.image", "${image a.io/x:1}", "default: m.test/olm/a.io/x:1@D}", ""},
		{"spec.size", "3", "{type: integer, default: 3}", ""},
		{"spec", `{"word": "a"}`, "default: {size: 1, word: a}", ""},
		{"spec.size", "many", "", "is not JSON"},
		{"spec.size", "1.5", "", "not of type integer"},
		{"spec.short", "long", "", "maxLength"},
		{"spec.word", "a/b", "", "pattern"},
		{"spec.mode", "b", "", "enum"},
		{"spec.source", "{}", "", "required field url"},
		{"spec", `{"other": 1}`, "", "no field other"},
		{"spec.absent", "a", "", "no such field"},
	} {
		s := configured(config.Recipe{Defaults: []config.Default{{CRD: "things.a.io", Field: c.field, Value: c.value}}})
		r := run(t, s, map[string]string{csvPath: csv("a.io/op:1"), crdPath: thingCRD})
		if c.reports == "" {
			r.contains(crdPath, c.contains)
			r.reports()
		} else {
			r.contains(crdPath, strings.Replace(thingCRD, "a.io/old", "m.test/olm/a.io/old", 1))
			r.reports(c.reports)
		}
	}
}

func TestECKTakesItsStackFromTheMirror(t *testing.T) {
	s := testBundle("elastic-cloud-eck", "3.2.0")
	s.Config.Packages = []config.Package{{Name: s.Package, Recipe: config.Recipe{Images: []string{"docker.elastic.co/kibana/kibana:8.19.0"}}}}
	text := withSamples(csv("a.io/op:1", "args: [manager]"), `[{"kind": "Kibana", "spec": {"version": "9.2.0"}}, {"kind": "Agent", "spec": {"version": "9.2.0"}}]`)
	r := runCSV(t, s, text)
	images := []string{"declared a.io/op:1", "guessed docker.elastic.co/elastic-agent/elastic-agent:9.2.0 unpinned",
		"declared docker.elastic.co/kibana/kibana:8.19.0 unpinned", "guessed docker.elastic.co/kibana/kibana:9.2.0 unpinned"}
	r.needsImages(images...)
	r.contains(csvPath, "[manager, --container-registry=m.test/olm/docker.elastic.co]")

	s.Config.Destination.MaxDepth = 2
	r = runCSV(t, s, text)
	r.needsImages(images...)
	r.contains(csvPath, "args: [manager]")
	r.reports("recipe elastic-cloud-eck   the recipe's images are mirrored, but its settings were not applied, because it sets a registry prefix")

	s.Config.Packages[0].Args = []string{"--a=b", "--container-registry=c"}
	runCSV(t, s, text).contains(csvPath, "args: [manager, --a=b, --container-registry=c]")
}

func TestScanDoesNotDependOnTheDestinationOrTheCluster(t *testing.T) {
	files := asBytes(map[string]string{csvPath: withSamples(csv("a.io/op:1"),
		`[{"kind": "Kibana", "spec": {"version": "9.2.0"}}, {"crdTarball": {"httpSource": {"url": "https://a.io/crds.tar.gz"}}}]`)})
	own := config.Package{Name: "op", Recipe: config.Recipe{Env: map[string]string{"A": "${prefix a.io} ${image a.io/x:1} ${file https://a.io/x}"}}}
	for pkg, version := range map[string]string{
		"op": "1.0.0", "elastic-cloud-eck": "3.2.0", "percona-xtradb-cluster-operator": "1.18.1", "grafana-operator": "5.4.2", "karmada-operator": "1.16.0",
	} {
		scan := func(c config.Config) *Needs {
			c.Packages = []config.Package{own}
			needs, err := Bundle{Config: &c, Package: pkg, Name: pkg + ".v" + version, Version: version}.Scan(t.Context(), files, nil)
			if err != nil {
				t.Fatal(err)
			}
			return needs
		}
		want := scan(config.Config{})
		for _, depth := range []int{0, 2} {
			c := config.Config{Destination: config.Destination{Repository: "m.test/olm", PullAs: "node.test:5000/x", MaxDepth: depth}}
			c.Files.BaseURL = "http://files.test"
			c.Cluster.PullSecret = "creds"
			c.Cluster.Proxy.HTTPS = "http://proxy.test"
			c.Sign.Disabled = true
			if diff := cmp.Diff(want, scan(c)); diff != "" {
				t.Errorf("%s with maxDepth %d (-zero +set):\n%s", pkg, depth, diff)
			}
		}
	}
}

func TestPerconasDerivedInitImageIsInTheMirror(t *testing.T) {
	s := testBundle("percona-xtradb-cluster-operator", "1.18.1")
	s.Config.Images.Pin = config.PinNone
	r := runCSV(t, s, csv("percona/op:1.18.1"))
	const operator = "m.test/olm/docker.io/percona/op:1.18.1@D"
	r.contains(csvPath, "                image: "+operator+"\n")
	r.reports()
	repository, _, _ := strings.Cut(operator, ":")
	for _, crVersion := range []string{"1.18.0", "1.17.0", "1.16.1", "1.15.0"} {
		if !slices.ContainsFunc(r.bundle.References, func(r model.Reference) bool {
			return "m.test/olm/"+r.Path == repository && r.Tag == crVersion && r.Unpinned && r.Kind == model.FromRecipe
		}) {
			t.Errorf("%s:%s is not mirrored", repository, crVersion)
		}
	}
	runCSV(t, s, csv("percona/op@"+digest)).reports("digest alone")
	s.Config.Destination.PullAs = "m.test:5000/olm"
	runCSV(t, s, csv("percona/op:1.18.1")).reports("has a port")
}

func TestGrafanasOperandKeepsADigest(t *testing.T) {
	s := testBundle("grafana-operator", "5.4.2")
	s.Config.Images.Pin, s.Config.Cluster.Proxy.HTTPS = config.PinNone, "http://proxy.test"
	r := runCSV(t, s, csv("a.io/op:1", "env: [{name: RELATED_IMAGE_GRAFANA, value: 'grafana/grafana:9'}]"))
	if got := r.env("RELATED_IMAGE_GRAFANA"); got != "m.test/olm/docker.io/grafana/grafana:9@D" {
		t.Error(got)
	}
	r.reports("goes to the proxy")
}

// defaulted does what an API server does: it accepts a CRD, and fills in a resource.
func defaulted(t *testing.T, crd []byte, resource string) map[string]any {
	t.Helper()
	var external apiextensionsv1.CustomResourceDefinition
	var internal apiextensions.CustomResourceDefinition
	var object map[string]any
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(yaml.UnmarshalStrict(crd, &external))
	must(yaml.Unmarshal([]byte(resource), &object))
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&external)
	must(apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&external, &internal, nil))
	must(validation.ValidateCustomResourceDefinition(t.Context(), &internal).ToAggregate())
	structural, err := schema.NewStructural(internal.Spec.Validation.OpenAPIV3Schema)
	must(err)
	defaulting.Default(object, structural)
	return object
}

func TestKarmadaThatSetsNothingGetsTheMirror(t *testing.T) {
	const dir = "../../../fixtures/bundles/karmada-operator/1.16.0/manifests/"
	texts := map[string]string{}
	for path, name := range map[string]string{csvPath: "karmada-operator.clusterserviceversion.yaml", crdPath: "operator.karmada.io_karmadas.yaml"} {
		data, err := os.ReadFile(dir + name)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(data)
	}
	// Karmada's own API marks etcd as required.
	texts[crdPath] = strings.Replace(texts[crdPath], "components:\n", "components:\n                required: [etcd]\n", 1)
	r := run(t, testBundle("karmada-operator", "1.16.0"), texts,
		embedding(false, "registry.k8s.io/etcd:3.6.0-0", "registry.k8s.io/kube-apiserver:v1.34.1", "registry.k8s.io/kube-controller-manager:v1.34.1"))
	r.reports()
	if f := r.needs.Files; len(f) != 1 || f[0].URL != "https://github.com/karmada-io/karmada/releases/download/v1.16.0/crds.tar.gz" || f[0].Kind != model.FromRecipe {
		t.Errorf("files: %+v", f)
	}
	const filled = `spec:
  crdTarball: {crdDownloadPolicy: IfNotPresent, httpSource: {url: "http://files.test/f00/crds.tar.gz"}}
  components:
    karmadaAPIServer: {imageRepository: m.test/olm/registry.k8s.io/kube-apiserver, serviceType: ClusterIP}
    kubeControllerManager: {imageRepository: m.test/olm/registry.k8s.io/kube-controller-manager}
    karmadaAggregatedAPIServer: {imageRepository: m.test/olm/docker.io/karmada/karmada-aggregated-apiserver, imageTag: v1.16.0}
    karmadaControllerManager: {imageRepository: m.test/olm/docker.io/karmada/karmada-controller-manager, imageTag: v1.16.0}
    karmadaMetricsAdapter: {imageRepository: m.test/olm/docker.io/karmada/karmada-metrics-adapter, imageTag: v1.16.0}
    karmadaScheduler: {imageRepository: m.test/olm/docker.io/karmada/karmada-scheduler, imageTag: v1.16.0}
    karmadaWebhook: {imageRepository: m.test/olm/docker.io/karmada/karmada-webhook, imageTag: v1.16.0}
`
	for resource, rest := range map[string]string{
		"{}": "    etcd: {local: {imageRepository: m.test/olm/registry.k8s.io/etcd}}",
		"spec: {crdTarball: {}, components: {etcd: {external: {}}, karmadaSearch: {}}}": "    etcd: {external: {}}\n" +
			"    karmadaSearch: {imageRepository: m.test/olm/docker.io/karmada/karmada-search, imageTag: v1.16.0}",
	} {
		var want map[string]any
		if err := yaml.Unmarshal([]byte(filled+rest), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, defaulted(t, r.files[crdPath], resource)); diff != "" {
			t.Errorf("%s: %s", resource, diff)
		}
	}
}
