# Each flag takes a repository, to which the operator adds the resource's version, or else the one that is compiled in.
# Source: prometheus-operator/prometheus-operator, cmd/operator/main.go and pkg/operator/defaults.go at each release.
- versions: ">=0.36.0"
  args:
  - --prometheus-default-base-image=${repository ${embedded quay.io/prometheus/prometheus}}
  - --alertmanager-default-base-image=${repository ${embedded quay.io/prometheus/alertmanager}}
  - --thanos-default-base-image=${repository ${embedded quay.io/thanos/thanos}}
  images:
  - quay.io/prometheus/prometheus:${sample Prometheus spec.version}
  - quay.io/prometheus/alertmanager:${sample Alertmanager spec.version}
