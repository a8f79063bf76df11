# All that a user would write: the rest comes from the built-in recipes.
source:
  catalog: ${UPSTREAM}/catalog:latest
destination:
  repository: ${MIRROR}/olm
packages:
  - {name: cloudnative-pg, namespace: cloudnative-pg}
  - {name: elastic-cloud-eck, namespace: elastic-cloud-eck}
  - {name: jaeger, namespace: jaeger}
  - {name: karmada-operator, namespace: karmada-operator}
  - {name: kubermatic-operator, namespace: kubermatic-operator}
  - {name: percona-xtradb-cluster-operator, namespace: percona-xtradb-cluster-operator}
  - {name: prometheus, namespace: prometheus}
  - {name: victoriametrics-operator, namespace: victoriametrics-operator}
files:
  baseURL: http://${FILES}
sign:
  key: cosign.key
cluster:
  name: rebuilt
  pullSecret: mirror-pull-secret
