//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// These put an operator's images upstream under their real names, each program where its release has it.
// Every other image that the operator can run gets a stand-in, as the real registries have those too.

const nobody = "65534"

// putProgram is for an image that has one program of test/operators/<module>, and nothing else.
func (e *testEnv) putProgram(t *testing.T, name, module, program, path string) {
	t.Helper()
	e.pushAs(t, newRootfs(t).copy(tool(t, "program", module)+"/"+program, path).image(v1.Config{User: nobody, Entrypoint: []string{path}}), name)
}

// putStandIns puts one under prefix plus each name.
func (e *testEnv) putStandIns(t *testing.T, env []string, prefix string, names ...string) {
	t.Helper()
	image := newRootfs(t).copy(e.path("standin"), "/standin").
		link("/standin", "/bin/sh", "/bin/bash", "/usr/local/bin/etcd", "/usr/local/bin/kube-apiserver", "/bin/karmada-aggregated-apiserver", "/bin/kubermatic-api", "/bin/dashboard").
		image(v1.Config{User: "1001", Entrypoint: []string{"/standin"}, Env: env})
	for _, name := range names {
		e.pushAs(t, distinct(image, prefix+name), prefix+name)
	}
}

func tagged(tag string, repositories ...string) (names []string) {
	for _, repository := range repositories {
		names = append(names, repository+":"+tag)
	}
	return names
}

func (e *testEnv) putJaeger(t *testing.T, version string) {
	e.putProgram(t, "quay.io/jaegertracing/jaeger-operator:"+version, "jaeger-operator", "jaeger-operator", "/jaeger-operator")
	e.putProgram(t, "gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1", "kube-rbac-proxy", "kube-rbac-proxy", "/usr/local/bin/kube-rbac-proxy")
	e.putProgram(t, "docker.io/jaegertracing/all-in-one:"+version, "jaeger", "all-in-one", "/go/bin/all-in-one-linux")
	e.putStandIns(t, nil, "docker.io/jaegertracing/jaeger-",
		append(tagged(version, "query", "collector", "ingester", "cassandra-schema", "es-index-cleaner", "es-rollover"), "agent:1.62.0")...)
	e.putStandIns(t, nil, "", "quay.io/openshift/origin-oauth-proxy:4.14", "ghcr.io/jaegertracing/spark-dependencies/spark-dependencies:latest")
}

func (e *testEnv) putVictoriaMetrics(t *testing.T, version string) {
	e.putProgram(t, "quay.io/victoriametrics/operator:v"+version, "victoriametrics-operator", "cmd", "/app")
	const hub, metrics = "docker.io/victoriametrics/", "v1.148.0"
	e.putProgram(t, hub+"victoria-metrics:"+metrics, "victoriametrics", "victoria-metrics", "/victoria-metrics-prod")
	e.putStandIns(t, nil, hub, append(tagged(metrics, "vmagent", "vmalert", "vmauth"), tagged(metrics+"-cluster", "vminsert", "vmselect", "vmstorage")...)...)
	e.putStandIns(t, nil, hub, "vmbackupmanager:"+metrics+"-enterprise", "victoria-logs:v1.52.0", "vlagent:v1.52.0", "victoria-traces:v0.10.0",
		"vmanomaly:v1.30.0", "operator:v"+version, "operator:config-reloader-v"+version)
	e.putStandIns(t, nil, "", "docker.io/prom/alertmanager:v0.31.0")
	// Tags that could be taken for the right ones.
	e.putStandIns(t, nil, hub, "victoria-metrics:v1.52.0", "victoria-metrics:"+metrics+"-enterprise", "victoria-metrics:latest",
		"vminsert:"+metrics+"-enterprise-cluster", "vminsert:latest", "operator:config-reloader-v0.74.0")
}

func (e *testEnv) putPrometheus(t *testing.T, version string) {
	const operator = "quay.io/prometheus-operator/prometheus-"
	e.putProgram(t, operator+"operator:v"+version, "prometheus-operator", "operator", "/bin/operator")
	e.putProgram(t, operator+"config-reloader:v"+version, "prometheus-operator", "prometheus-config-reloader", "/bin/prometheus-config-reloader")
	program := tool(t, "prometheus") + "/prometheus"
	e.pushAs(t, newRootfs(t).copy(program, "/bin/prometheus").libraries(program).image(v1.Config{User: nobody, Entrypoint: []string{"/bin/prometheus"}}),
		"quay.io/prometheus/prometheus:v2.34.0")
	e.putStandIns(t, nil, "quay.io/", "prometheus/prometheus:v3.6.0", "prometheus/alertmanager:v0.28.1", "thanos/thanos:v0.39.2")
}

func (e *testEnv) putCloudNativePG(t *testing.T, version string) {
	const ghcr = "ghcr.io/cloudnative-pg/"
	manager := "manager_" + runtime.GOARCH
	e.pushAs(t, newRootfs(t).copy(tool(t, "program", "cloudnative-pg-"+version)+"/manager", "/operator/"+manager).link("operator/"+manager, "/manager").
		image(v1.Config{User: "65532:65532", WorkingDir: "/", Entrypoint: []string{"/manager"}}), ghcr+"cloudnative-pg:"+version)
	if version != cnpgBefore {
		e.putStandIns(t, nil, ghcr, "postgresql:18.7-system-trixie", "pgbouncer:1.26.1")
		return
	}
	bin := tool(t, "postgresql") // conda has written this path into the programs
	files := newRootfs(t).shell().libraries(bin+"/postgres", bin+"/psql", bin+"/initdb").write("etc/passwd", "postgres:x:26:26::/var/lib/postgresql:/bin/sh\n")
	for _, dir := range []string{"bin", "lib", "share"} {
		files.copy(filepath.Join(bin, "..", dir), filepath.Join(bin, "..", dir))
	}
	e.pushAs(t, files.image(v1.Config{User: "26", Env: []string{"PATH=" + bin + ":/bin"}}), ghcr+"postgresql:18.6-system-trixie")
	e.putStandIns(t, nil, ghcr, "pgbouncer:1.25.2")
}

func (e *testEnv) putECK(t *testing.T, version string) {
	files := newRootfs(t).copy(tool(t, "program", "eck-operator")+"/cmd", "/elastic-operator").copy(sourceOf(t, "eck-operator")+"/config/eck.yaml", "/conf/eck.yaml")
	e.pushAs(t, files.image(v1.Config{User: "65532", Entrypoint: []string{"/elastic-operator"}, Cmd: []string{"manager"}}), "docker.elastic.co/eck/eck-operator:"+version)
	e.putStandIns(t, []string{`STANDIN_EXITS=prepare-fs\.sh|suspend\.sh`}, "docker.elastic.co/", tagged("9.2.0",
		"elasticsearch/elasticsearch", "kibana/kibana", "apm/apm-server", "logstash/logstash", "elastic-agent/elastic-agent", "elastic-maps-service/elastic-maps-server",
		"beats/filebeat", "beats/metricbeat", "beats/heartbeat", "beats/auditbeat", "beats/packetbeat")...)
	// These two ended before the stack's version 9.
	e.putStandIns(t, nil, "docker.elastic.co/", "enterprise-search/enterprise-search:8.19.0", "beats/journalbeat:7.15.2", "beats/elastic-agent:8.19.0")
}

func (e *testEnv) putKarmada(t *testing.T, version string) {
	files := newRootfs(t).copy(tool(t, "program", "karmada-operator")+"/operator", "/bin/karmada-operator")
	e.pushAs(t, files.image(v1.Config{}), "docker.io/karmada/karmada-operator:v"+version)
	e.putStandIns(t, nil, "docker.io/karmada/karmada-",
		tagged("v"+version, "aggregated-apiserver", "controller-manager", "descheduler", "metrics-adapter", "scheduler", "search", "webhook")...)
	e.putStandIns(t, []string{"STANDIN_HTTPS=:5443"}, "registry.k8s.io/", "etcd:3.6.0-0", "kube-apiserver:v1.34.1", "kube-controller-manager:v1.34.1")

	crds := sandbox.Files{}
	for name, text := range sandbox.ReadFiles(t, os.DirFS(sourceOf(t, "karmada-operator")+"/charts/karmada/_crds")) {
		crds["crds/"+name] = text
	}
	e.putFile(t, karmadaTarball, crds.Tarball(t)) // the same server answers as github.com
}

func (e *testEnv) putKubermatic(t *testing.T, version string) {
	const quay = "quay.io/kubermatic/"
	// Two of its operands are other programs of the same image.
	files := newRootfs(t).copy(tool(t, "program", "kubermatic-operator")+"/kubermatic-operator", "/bin/kubermatic-operator").
		copy(e.path("standin"), "/standin").link("/standin", "/bin/master-controller-manager", "/bin/kubermatic-webhook")
	e.pushAs(t, files.image(v1.Config{User: nobody}), quay+"kubermatic:v"+version)
	e.putStandIns(t, nil, quay, append(tagged("v"+version, "addons", "dashboard", "etcd-launcher", "kubeletdnat-controller", "nodeport-proxy"),
		"application-catalog-manager:4aa5a55d02734ff672a9f018d55430a55e90ef1a")...)
	e.putStandIns(t, nil, "docker.io/envoyproxy/envoy:", "distroless-v1.37.0", "v1.35.5") // it also knows a Kubernetes of that version
	e.putStandIns(t, nil, "registry.k8s.io/autoscaling/vpa-", tagged("1.4.1", "admission-controller", "recommender", "updater")...)
}

func (e *testEnv) putPercona(t *testing.T, version string) {
	const name = "percona-xtradb-cluster-operator"
	files := newRootfs(t).shell().copy("/bin/bash", "/bin/bash").copy("/usr/bin/install", "/bin/install").libraries("/bin/bash", "/usr/bin/install").
		copy(tool(t, "program", name)+"/manager", "/usr/local/bin/"+name).
		// Its init containers install these scripts and helpers for the operands.
		copy(sourceOf(t, name)+"/build", "/").copy(e.path("standin"), "/peer-list").
		link("/peer-list", "/pitr", "/mysql-state-monitor", "/xtrabackup-server-sidecar", "/xtrabackup-run-backup")
	check(t, os.Remove(files.dir+"/Dockerfile"))
	image := files.image(v1.Config{User: "2"})
	e.pushAs(t, image, "docker.io/percona/"+name+":"+version)
	e.pushAs(t, distinct(image, perconaBefore), "docker.io/percona/"+name+":"+perconaBefore) // only its init scripts run
	e.putStandIns(t, nil, "docker.io/percona/", name+":1.18.0", name+":1.17.0", "percona-xtradb-cluster:8.4.8-8.1", "haproxy:2.8.18-1",
		"proxysql2:2.7.3-1.3", "fluentbit:5.0.6-1", "pmm-client:3.8.0", "percona-xtrabackup:8.4.0-5.1")
}
