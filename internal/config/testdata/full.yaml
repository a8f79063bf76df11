source:
  catalog: quay.io/operatorhubio/catalog:latest
destination:
  repository: registry.example.com/olm
  catalog: community:v1
  pullAs: cache.example.com/operators
  useProxy: true
  maxDepth: 4
versions: heads
packages:
- name: cert-manager
- name: ledger-operator
  channels: [stable]
  versions: ">=1.1.0"
  namespace: ledger
  images:
  - docker.io/library/postgres:17.2
  files:
  - url: https://example.com/v1/crds.tar.gz
    sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
  env:
    LOG_LEVEL: debug
  args:
  - --workers=2
  defaults:
  - crd: ledgers.ledger.example.com
    field: spec.size
    value: small
  pin: all
onMissing: hold
images:
  pin: declared
  extra:
  - quay.io/operator-framework/opm:v1.73.0
  ignore:
  - registry.redhat.io
  platforms:
  - linux/amd64
  substitute:
  - from: gcr.io/kubebuilder/kube-rbac-proxy
    to: quay.io/brancz/kube-rbac-proxy
files:
  baseURL: http://files.example.com
  copy: false
  pullThrough:
    https://github.com/: https://artifactory.example.com/artifactory/github/
network:
  proxy: http://proxy.example.com:3128
  noProxy: [.corp.example, 10.0.0.0/8]
  pullThrough:
    quay.io: artifactory.example.com/quay-remote
    "*": artifactory.example.com/docker-virtual
  plainHTTP:
  - legacy.example.com:5000
  allowHosts:
  - 10.1.2.3
  concurrency: 8
  retries: 5
sign:
  key: cosign.key
  publicKeys:
  - old.pub
cluster:
  name: community
  namespace: olm
  domain: cluster.local
  pullSecret: mirror
  proxy:
    https: http://proxy.example.com:3128
    namespaces:
    - monitoring
    apiServer: 10.96.0.1
