//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// realOperator is one row of the table. Its namespace has its package's name.
type realOperator struct {
	pkg, version string
	putImages    func(t *testing.T, version string)

	// For a bundle of our own, in testdata/operators: a folder of test/operators, and the CRDs in its source.
	module string
	crds   []string

	sample   string                                   // the kind to take from the bundle's examples
	operands string                                   // a label selector for the pods that it must start
	pods     int                                      // how many of those
	operand  string                                   // for the table
	ask      func(t *testing.T, pod corev1.Pod) error // nil for stand-ins

	otherImages []string // that the bundle's other examples must pull

	// What the test has found.
	bundle, csv                 string
	verdict                     model.Offline
	plain, withPolicy, withRule string
	missing                     string // the image that failed to pull
}

const (
	cnpgBefore, cnpgAfter = "1.30.1", "1.30.2"
	perconaBefore         = "1.19.0"
)

func (e *testEnv) realOperators() []*realOperator {
	return []*realOperator{{
		pkg: "cloudnative-pg", version: cnpgBefore, putImages: e.putCloudNativePG,
		module: "cloudnative-pg-" + cnpgBefore, crds: []string{"config/crd/bases/*.yaml"},
		sample: "Cluster", operands: "cnpg.io/podRole=instance", pods: 1,
		operand: "PostgreSQL 18.6 answers a query", ask: querySQL("select 6 * 7", "42"),
		otherImages: []string{"/pgbouncer:"},
	}, {
		pkg: "elastic-cloud-eck", version: "3.2.0", putImages: e.putECK,
		sample: "Elasticsearch", operands: "common.k8s.elastic.co/type=elasticsearch", pods: 3, operand: "Stand-ins for Elasticsearch",
		otherImages: []string{"/apm-server:", "/elastic-agent:", "/heartbeat:", "/logstash:"},
	}, {
		pkg: "jaeger", version: "1.65.0", putImages: e.putJaeger,
		sample: "Jaeger", operands: "app.kubernetes.io/component=all-in-one", pods: 1,
		operand: "Jaeger 1.65.0 lists its services", ask: get("16686", "/api/services", `"errors":null`),
	}, {
		pkg: "karmada-operator", version: "1.16.0", putImages: e.putKarmada,
		module: "karmada-operator", crds: []string{"operator/config/crds/*.yaml"},
		sample: "Karmada", operands: "app.kubernetes.io/instance=fleet", pods: 3, operand: "Stand-ins for etcd and two API servers, once it has its CRD tarball",
	}, {
		pkg: "kubermatic-operator", version: "2.30.5", putImages: e.putKubermatic,
		module: "kubermatic-operator", crds: []string{"pkg/crd/k8c.io/*.yaml"},
		sample: "KubermaticConfiguration", operands: "app.kubernetes.io/name!=kubermatic-operator", pods: 4, operand: "Stand-ins for its API, dashboard, controller and webhook",
	}, {
		pkg: "percona-xtradb-cluster-operator", version: "1.20.0", putImages: e.putPercona,
		sample: "PerconaXtraDBCluster", operands: "app.kubernetes.io/instance=cluster1", pods: 2, operand: "Stand-ins for MySQL and HAProxy, after its real init containers",
	}, {
		pkg: "prometheus", version: "0.86.1", putImages: e.putPrometheus,
		module: "prometheus-operator", crds: []string{"example/prometheus-operator-crd/*_p*[^t]s.yaml", "example/prometheus-operator-crd/*_servicemonitors.yaml"},
		sample: "Prometheus", operands: "app.kubernetes.io/name=prometheus", pods: 1,
		operand: "Prometheus 2.34.0 answers a query", ask: get("9090", "/api/v1/query?query=6*7", `"42"`),
		otherImages: []string{"/prometheus:v3.6.0", "/thanos:"},
	}, {
		pkg: "victoriametrics-operator", version: "0.74.1", putImages: e.putVictoriaMetrics,
		sample: "VMSingle", operands: "app.kubernetes.io/name=vmsingle", pods: 1,
		operand: "VictoriaMetrics 1.148.0 answers a query", ask: get("8429", "/api/v1/query?query=6*7", `"42"`),
		otherImages: []string{":config-reloader-v0.74.1", "/vmstorage:v1.148.0-cluster", "/victoria-logs:"},
	}}
}

// release puts a version's images and bundle upstream.
func (e *testEnv) release(t *testing.T, o *realOperator, version, replaces string) {
	t.Helper()
	o.putImages(t, version)
	files, err := e.givenBundle(t, o.pkg, version)
	o.bundle = "upstream's"
	switch {
	case errors.Is(err, os.ErrNotExist) && o.module != "":
		files, o.bundle = e.ownBundle(t, o, version, replaces), "ours"
	case err != nil:
		t.Fatalf("%v; BUNDLES must have %s/%s, with manifests/ and metadata/", err, o.pkg, version)
	}
	e.putBundle(t, files)
	o.csv = e.bundles[len(e.bundles)-1].Name
}

var byDigest = regexp.MustCompile(`([\w./-]+)@sha256:[0-9a-f]{64}`)

// givenBundle is unchanged, except that a digest has to be that of the image that was built here.
func (e *testEnv) givenBundle(t *testing.T, pkg, version string) (sandbox.Files, error) {
	t.Helper()
	dir := os.Getenv("E2E_BUNDLES")
	if _, err := os.Stat(filepath.Join(dir, "bundles")); err == nil {
		dir = filepath.Join(dir, "bundles")
	}
	dir = filepath.Join(dir, pkg, version)
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	files := sandbox.Files{}
	for name, text := range sandbox.ReadFiles(t, os.DirFS(dir)) {
		if strings.HasPrefix(name, "manifests/") || strings.HasPrefix(name, "metadata/") {
			files[name] = byDigest.ReplaceAllStringFunc(text, func(image string) string {
				repository, _, _ := strings.Cut(image, "@")
				digest, err := crane.Digest(repository+":v"+version, crane.WithTransport(e.proxied))
				check(t, err)
				return repository + "@" + digest
			})
		}
	}
	return files, nil
}

func (e *testEnv) ownBundle(t *testing.T, o *realOperator, version, replaces string) sandbox.Files {
	t.Helper()
	files := sandbox.Operator{Package: o.pkg, Version: version}.Files(t)
	files["manifests/"+o.pkg+".clusterserviceversion.yaml"] = e.expand(t, "operators/"+o.pkg+".yaml", map[string]string{"VERSION": version, "REPLACES": replaces})
	if o.pkg == "kubermatic-operator" { // its chart has this, and its operands mount it
		files["manifests/ca-bundle.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ca-bundle}\n"
	}
	for _, pattern := range o.crds {
		paths, err := filepath.Glob(filepath.Join(sourceOf(t, o.module), pattern))
		check(t, err)
		for _, path := range paths {
			files["manifests/"+filepath.Base(path)] = string(read(t, path))
		}
	}
	return files
}

func get(port, path, want string) func(*testing.T, corev1.Pod) error {
	return func(t *testing.T, pod corev1.Pod) error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(pod.Status.PodIP, port)+path, nil)
		check(t, err)
		response, err := (&http.Client{Timeout: timeout}).Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return errors.Join(err, wantAnswer(pod, string(body), want))
	}
}

func querySQL(query, want string) func(*testing.T, corev1.Pod) error {
	return func(t *testing.T, pod corev1.Pod) error {
		rows, err := kubectl(t, "", "-n", pod.Namespace, "exec", pod.Name, "-c", "postgres", "--", "psql", "-At", "-c", query)
		return errors.Join(err, wantAnswer(pod, rows, want))
	}
}

func wantAnswer(pod corev1.Pod, answer, want string) error {
	if !strings.Contains(answer, want) {
		return fmt.Errorf("%s answered %q, without %s", pod.Name, answer, want)
	}
	return nil
}
