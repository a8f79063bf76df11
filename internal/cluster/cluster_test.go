package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

func testConfig() *config.Config {
	c := config.Defaults()
	c.Destination.Repository = "push.corp.example/olm"
	c.Destination.PullAs = "mirror.corp.example:5000/olm"
	return c
}

func operator(name, suggests string, modes ...string) model.Package {
	return model.Package{
		Name: name, DefaultChannel: "1.0",
		Channels: []model.Channel{{Name: "1.0", Head: "head"}, {Name: "beta", Head: "newer"}},
		Bundles: []*model.Bundle{
			{Name: "head", Install: model.Install{Modes: modes, Namespace: suggests}},
			{Name: "newer", Install: model.Install{Modes: []string{multiNamespace}, Namespace: "beta"}},
		},
	}
}

func render(t testing.TB, pub *model.Publication, c *config.Config, o Options, kind Kind) []Manifest {
	t.Helper()
	manifests, err := Manifests(pub, c, o)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(manifests, func(m Manifest) bool { return m.Kind != kind })
}

// decode reads a manifest's objects of one kind as an API server does: an unknown, repeated or miscased field is an error.
func decode[T any](t testing.TB, m Manifest, apiVersion, kind string) []T {
	t.Helper()
	var objects []T
	for document := range bytes.SplitSeq(m.YAML, []byte("\n---\n")) {
		data, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			t.Fatal(err)
		}
		var meta metav1.TypeMeta
		if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &meta); err != nil {
			t.Fatal(err)
		}
		if meta.Kind != kind || meta.APIVersion != apiVersion {
			continue
		}
		var o T
		if strict, err := strictjson.UnmarshalStrict(data, &o); err != nil || len(strict) > 0 {
			t.Fatalf("%s: %v %v", m.Path, err, strict)
		}
		objects = append(objects, o)
	}
	return objects
}

func subscriptionOf(t *testing.T, m Manifest) v1alpha1.Subscription {
	t.Helper()
	return decode[v1alpha1.Subscription](t, m, "operators.coreos.com/v1alpha1", "Subscription")[0]
}

func TestCatalogSourceFollowsTheTag(t *testing.T) {
	for _, dataOnly := range []bool{false, true} {
		c := testConfig()
		c.Destination.Catalog = "team/catalog:v4.16"
		c.Cluster.PullSecret = "pull-secret"
		pub := &model.Publication{Catalog: model.Catalog{ConfigsDir: "/catalog", DataOnly: dataOnly}}
		got := decode[v1alpha1.CatalogSource](t, render(t, pub, c, Options{}, CatalogSource)[0], "operators.coreos.com/v1alpha1", "CatalogSource")[0]
		if got.Name != "team-catalog-v4-16" || got.Namespace != "olm" || got.Spec.Image != "mirror.corp.example:5000/olm/team/catalog:v4.16" ||
			!got.Poll() || !slices.Equal(got.Spec.Secrets, []string{"pull-secret"}) {
			t.Errorf("got %+v", got)
		}
		want := &v1alpha1.GrpcPodConfig{SecurityContextConfig: v1alpha1.Restricted}
		if dataOnly {
			want.ExtractContent = &v1alpha1.ExtractContentConfig{CatalogDir: "/catalog"}
		}
		if diff := cmp.Diff(want, got.Spec.GrpcPodConfig); diff != "" {
			t.Error(diff)
		}
	}
}

// ClusterCatalog's Go type lives in OLM v1's controller, which is too much to depend on for one object.
func TestClusterCatalogFollowsTheTag(t *testing.T) {
	_, got, _ := strings.Cut(string(render(t, &model.Publication{}, testConfig(), Options{}, ClusterCatalog)[0].YAML), "\n")
	want := `apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: catalog
spec:
  source:
    type: Image
    image:
      ref: mirror.corp.example:5000/olm/catalog:latest
      pollIntervalMinutes: 10
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachNamespaceGetsOneGroupThatSuitsItsOperators(t *testing.T) {
	pub := &model.Publication{Packages: []model.Package{
		operator("anywhere", "", allNamespaces, ownNamespace),
		operator("both", "", allNamespaces, ownNamespace),
		operator("cluster-wide", "metrics", allNamespaces),
		{Name: "dropped"},
		operator("local", "", ownNamespace),
		operator("metrics", "metrics", ownNamespace),
		operator("multi", "", multiNamespace),
		operator("own", "", ownNamespace, singleNamespace),
		operator("system", "kube-system", ownNamespace),
		operator("single", "operators", singleNamespace),
	}}
	c := testConfig()
	c.Cluster.PullSecret = "pull-secret"
	c.Packages = []config.Package{{Name: "both", Namespace: "team"}, {Name: "local", Namespace: "team"}}
	got := map[string]string{}
	groups := map[string]operatorsv1.OperatorGroup{"operators": {}}
	for _, m := range render(t, pub, c, Options{}, Subscriptions) {
		sub := subscriptionOf(t, m)
		got[m.Package] = sub.Namespace
		want := &v1alpha1.SubscriptionSpec{Package: m.Package, Channel: "1.0", CatalogSource: "catalog", CatalogSourceNamespace: "olm"}
		if diff := cmp.Diff(want, sub.Spec); diff != "" || m.Path != "subscriptions/"+m.Package+".yaml" {
			t.Error(m.Path, diff)
		}
		for _, g := range decode[operatorsv1.OperatorGroup](t, m, "operators.coreos.com/v1", "OperatorGroup") {
			if earlier, ok := groups[g.Namespace]; ok && !cmp.Equal(earlier, g) {
				t.Errorf("%s gets a second OperatorGroup", g.Namespace)
			}
			groups[g.Namespace] = g
			made := decode[corev1.Namespace](t, m, "v1", "Namespace")
			for _, name := range append([]string{g.Namespace}, g.Spec.TargetNamespaces...) {
				if !slices.ContainsFunc(made, func(n corev1.Namespace) bool { return n.Name == name }) {
					t.Errorf("%s does not create the namespace %s", m.Path, name)
				}
			}
		}
		g, ok := groups[sub.Namespace]
		targets := g.Spec.TargetNamespaces
		if len(targets) == 0 {
			targets = []string{metav1.NamespaceAll}
		}
		modes := v1alpha1.InstallModeSet{}
		for _, mode := range pub.Packages[slices.IndexFunc(pub.Packages, func(p model.Package) bool { return p.Name == m.Package })].Bundles[0].Install.Modes {
			modes[v1alpha1.InstallModeType(mode)] = true
		}
		if err := modes.Supports(sub.Namespace, targets); err != nil || !ok {
			t.Errorf("OLM would not install %s (has a group: %t): %v", m.Package, ok, err)
		}
	}
	want := map[string]string{"anywhere": "operators", "both": "team", "local": "team", "cluster-wide": "metrics",
		"metrics": hashed("operator-metrics"), "multi": "multi", "own": "own", "system": "system", "single": "single"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	secrets := []string{"metrics", "multi", "olm", want["metrics"], "operators", "own", "single", "system", "team"}
	if diff := cmp.Diff(secrets, SecretNamespaces(pub, c)); diff != "" {
		t.Error(diff)
	}
	if got := SecretNamespaces(pub, testConfig()); got != nil {
		t.Errorf("no Secret is configured, yet %v need it", got)
	}
}

func TestOpenShiftHasItsOwnDefaultNamespace(t *testing.T) {
	c := testConfig()
	c.Cluster.Namespace = "openshift-marketplace"
	m := render(t, &model.Publication{Packages: []model.Package{operator("a", "", allNamespaces)}}, c, Options{}, Subscriptions)[0]
	if subscriptionOf(t, m).Namespace != "openshift-operators" || bytes.Contains(m.YAML, []byte("kind: OperatorGroup")) {
		t.Errorf("got\n%s", m.YAML)
	}
}

func TestInvalidSettingsAreUsageErrors(t *testing.T) {
	pub := &model.Publication{Packages: []model.Package{operator("local", "", ownNamespace)}}
	for want, change := range map[string]func(*config.Config, *Options){
		"another namespace": func(c *config.Config, _ *Options) {
			c.Packages = []config.Package{{Name: "local", Namespace: "operators"}}
		},
		`"My Team"`: func(c *config.Config, _ *Options) {
			c.Packages = []config.Package{{Name: "local", Namespace: "My Team"}}
		},
		"cluster.name":       func(c *config.Config, _ *Options) { c.Cluster.Name = "4-16" },
		"cluster.pullSecret": func(c *config.Config, _ *Options) { c.Cluster.PullSecret = "a\nb" },
		"v1beta1":            func(_ *config.Config, o *Options) { o.AdmissionAPI = "v2" },
	} {
		c, o := testConfig(), Options{}
		change(c, &o)
		_, err := Manifests(pub, c, o)
		if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), want) {
			t.Errorf("want a usage error with %s, got %v", want, err)
		}
	}
}

func TestInvalidNamesAreSanitized(t *testing.T) {
	names := []string{"../../etc/passwd", "..", "a\n---\nkind: Secret", "A", "a", "a.", "on", "0755", "null", "é", "default", strings.Repeat("long", 99)}
	pub := &model.Publication{}
	for _, name := range names {
		pkg := operator(name, name, ownNamespace)
		pkg.DefaultChannel, pkg.Channels[0].Name = name, name
		pub.Packages = append(pub.Packages, pkg)
	}
	paths := map[string]bool{}
	for _, m := range render(t, pub, testConfig(), Options{}, Subscriptions) {
		sub := subscriptionOf(t, m)
		paths[strings.ToLower(m.Path)] = true
		problems := append(validation.IsDNS1123Label(sub.Name), validation.IsDNS1123Label(sub.Namespace)...)
		if filepath.Dir(m.Path) != "subscriptions" || sub.Spec.Package != m.Package || sub.Spec.Channel != m.Package || len(problems) > 0 || sub.Namespace == "default" {
			t.Errorf("%q: %v in %s:\n%s", m.Package, problems, m.Path, m.YAML)
		}
	}
	if len(paths) != len(names) {
		t.Errorf("%d packages share %d files", len(names), len(paths))
	}
}

func TestListSkipsEmptyDocuments(t *testing.T) {
	list, err := List([]byte("# a note\n---\n# another\nkind: A\nspec: {port: 80, text: \"1.0\"}\n---\nnull\n---\nkind: B\n"))
	want := []json.RawMessage{[]byte(`{"kind":"A","spec":{"port":80,"text":"1.0"}}`), []byte(`{"kind":"B"}`)}
	if diff := cmp.Diff(want, list.Items); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func proxyVariables(t *testing.T, c *config.Config) (map[string]corev1.EnvVar, []byte) {
	t.Helper()
	pub := &model.Publication{Packages: []model.Package{operator("grafana", "monitoring", allNamespaces), operator("other", "", singleNamespace)}}
	m := render(t, pub, c, Options{}, Subscriptions)[0]
	env := map[string]corev1.EnvVar{}
	for _, v := range subscriptionOf(t, m).Spec.Config.Env {
		env[v.Name] = v
	}
	return env, m.YAML
}

func TestClusterTrafficBypassesTheProxy(t *testing.T) {
	for apiServer, address := range map[string]string{
		"10.96.0.0/12": "10.96.0.1", "https://api.corp.example:6443": "api.corp.example", "10.0.0.9:6443": "10.0.0.9",
		"fd00::/108": "[fd00::1]", "fd00::1": "[fd00::1]", "": "172.30.0.1",
	} {
		c := testConfig()
		c.Cluster.Domain = "corp.internal"
		c.Files.BaseURL = "https://files.corp.example:8443/olm"
		c.Cluster.Proxy = config.ClusterProxy{HTTP: "http://proxy:3128", HTTPS: "http://proxy:3129", NoProxy: []string{"git.example"}, Namespaces: []string{"apps"}, APIServer: apiServer}
		env, _ := proxyVariables(t, c)
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
			if env[name].Value == "" || env[name].Value != env[strings.ToLower(name)].Value {
				t.Errorf("%s is not the same in both cases: %v", name, env)
			}
		}
		asKubeletExpands := strings.ReplaceAll(env["NO_PROXY"].Value, "$(KUBERNETES_SERVICE_HOST)", "172.30.0.1")
		proxyFor := (&httpproxy.Config{HTTPProxy: env["HTTP_PROXY"].Value, HTTPSProxy: env["HTTPS_PROXY"].Value, NoProxy: asKubeletExpands}).ProxyFunc()
		for host, direct := range map[string]bool{
			"service.monitoring:3000": true, "service.other-watched": true, "service.apps": true, "catalog.olm:50051": true,
			"service.anywhere.svc": true, "service.anywhere.svc.corp.internal": true, "kubernetes.default": true, address + ":443": true,
			"mirror.corp.example:5000": true, "push.corp.example": true, "files.corp.example:8443": true, "git.example": true,
			"grafana.com": false, "www.corp.example": false, "service.unlisted": false, "8.8.8.8": false,
		} {
			for _, scheme := range []string{"http", "https"} {
				if proxy, err := proxyFor(&url.URL{Scheme: scheme, Host: host}); err != nil || (proxy == nil) != direct {
					t.Errorf("%s://%s goes through %v (%v) under NO_PROXY=%s", scheme, host, proxy, err, asKubeletExpands)
				}
			}
		}
	}
}

func TestProxyCredentialsStayOutOfManifests(t *testing.T) {
	c := testConfig()
	c.Cluster.Proxy.HTTPS = "http://user:hunter2@proxy:3128"
	env, text := proxyVariables(t, c)
	if from := env["https_proxy"].ValueFrom; bytes.Contains(text, []byte("hunter2")) || from == nil ||
		from.SecretKeyRef.Name != "recatalog-proxy" || from.SecretKeyRef.Key != "HTTPS_PROXY" {
		t.Errorf("got\n%s", text)
	}
}
