# The tarball's URL and every component's image are compiled in, and only a Karmada resource overrides
# them: spec.privateRegistry has no effect. Schema defaults put the mirror's into each resource.
# Source: karmada-io/karmada, operator/pkg/apis/operator/v1alpha1/defaults.go and operator/pkg/constants.
# spec.crdTarball came with 1.11.0.
- versions: ">=1.11.0"
  defaults:
  - {crd: &crd karmadas.operator.karmada.io, field: spec, value: "{}"}

  # A default must hold the fields that its object requires: url here, and etcd below.
  - crd: *crd
    field: spec.crdTarball
    value: '{"httpSource": {"url": "${file https://github.com/karmada-io/karmada/releases/download/v${version}/crds.tar.gz}"}}'
  - crd: *crd
    field: spec.crdTarball.httpSource
    value: '{"url": "${file https://github.com/karmada-io/karmada/releases/download/v${version}/crds.tar.gz}"}'
  - crd: *crd
    field: spec.crdTarball.httpSource.url
    value: ${file https://github.com/karmada-io/karmada/releases/download/v${version}/crds.tar.gz}

  # A default applies only where its parent is present. The descheduler and search run only when their
  # block is, so those get none; and etcd.local must stay absent beside etcd.external.
  - {crd: *crd, field: spec.components, value: '{"etcd": {"local": {}}}'}
  - {crd: *crd, field: spec.components.etcd, value: '{"local": {}}'}
  - {crd: *crd, field: spec.components.karmadaAPIServer, value: "{}"}
  - {crd: *crd, field: spec.components.karmadaAggregatedAPIServer, value: "{}"}
  - {crd: *crd, field: spec.components.karmadaControllerManager, value: "{}"}
  - {crd: *crd, field: spec.components.karmadaMetricsAdapter, value: "{}"}
  - {crd: *crd, field: spec.components.karmadaScheduler, value: "{}"}
  - {crd: *crd, field: spec.components.karmadaWebhook, value: "{}"}
  - {crd: *crd, field: spec.components.kubeControllerManager, value: "{}"}

  - {crd: *crd, field: spec.components.karmadaAggregatedAPIServer.imageRepository, value: "${repository docker.io/karmada/karmada-aggregated-apiserver:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaAggregatedAPIServer.imageTag, value: "${tag docker.io/karmada/karmada-aggregated-apiserver:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaControllerManager.imageRepository, value: "${repository docker.io/karmada/karmada-controller-manager:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaControllerManager.imageTag, value: "${tag docker.io/karmada/karmada-controller-manager:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaDescheduler.imageRepository, value: "${repository docker.io/karmada/karmada-descheduler:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaDescheduler.imageTag, value: "${tag docker.io/karmada/karmada-descheduler:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaMetricsAdapter.imageRepository, value: "${repository docker.io/karmada/karmada-metrics-adapter:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaMetricsAdapter.imageTag, value: "${tag docker.io/karmada/karmada-metrics-adapter:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaScheduler.imageRepository, value: "${repository docker.io/karmada/karmada-scheduler:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaScheduler.imageTag, value: "${tag docker.io/karmada/karmada-scheduler:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaSearch.imageRepository, value: "${repository docker.io/karmada/karmada-search:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaSearch.imageTag, value: "${tag docker.io/karmada/karmada-search:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaWebhook.imageRepository, value: "${repository docker.io/karmada/karmada-webhook:v${version}}"}
  - {crd: *crd, field: spec.components.karmadaWebhook.imageTag, value: "${tag docker.io/karmada/karmada-webhook:v${version}}"}

  # With no default for imageTag, the operator adds the version of Kubernetes or etcd that it has compiled in.
  - {crd: *crd, field: spec.components.etcd.local.imageRepository, value: "${repository ${embedded registry.k8s.io/etcd}}"}
  - {crd: *crd, field: spec.components.karmadaAPIServer.imageRepository, value: "${repository ${embedded registry.k8s.io/kube-apiserver}}"}
  - {crd: *crd, field: spec.components.kubeControllerManager.imageRepository, value: "${repository ${embedded registry.k8s.io/kube-controller-manager}}"}
