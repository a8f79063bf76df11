# Each flag takes a repository, to which the operator adds the resource's version, or else one that is
# compiled in. The schema defaults make that version the mirrored one, whichever is compiled in.
# Source: prometheus-operator/prometheus-operator, cmd/operator/main.go and pkg/operator/defaults.go.
- versions: ">=0.56.0 <0.71.0"
  images:
  - quay.io/prometheus/prometheus:${sample Prometheus spec.version}
  - quay.io/prometheus/alertmanager:${sample Alertmanager spec.version}

- versions: ">=0.56.0 <0.65.0"
  args:
  - --prometheus-default-base-image=${repository quay.io/prometheus/prometheus:v2.34.0}
  - --alertmanager-default-base-image=${repository quay.io/prometheus/alertmanager:v0.24.0}
  - --thanos-default-base-image=${repository quay.io/thanos/thanos:v0.25.2}
  defaults:
  - {crd: prometheuses.monitoring.coreos.com, field: spec.version, value: "${tag quay.io/prometheus/prometheus:v2.34.0}"}
  - {crd: prometheuses.monitoring.coreos.com, field: spec.thanos.version, value: "${tag quay.io/thanos/thanos:v0.25.2}"}
  - {crd: alertmanagers.monitoring.coreos.com, field: spec.version, value: "${tag quay.io/prometheus/alertmanager:v0.24.0}"}

- versions: ">=0.65.0 <0.71.0"
  args:
  - --prometheus-default-base-image=${repository quay.io/prometheus/prometheus:v2.44.0}
  - --alertmanager-default-base-image=${repository quay.io/prometheus/alertmanager:v0.25.0}
  - --thanos-default-base-image=${repository quay.io/thanos/thanos:v0.31.0}
  defaults:
  - {crd: prometheuses.monitoring.coreos.com, field: spec.version, value: "${tag quay.io/prometheus/prometheus:v2.44.0}"}
  - {crd: prometheuses.monitoring.coreos.com, field: spec.thanos.version, value: "${tag quay.io/thanos/thanos:v0.31.0}"}
  - {crd: alertmanagers.monitoring.coreos.com, field: spec.version, value: "${tag quay.io/prometheus/alertmanager:v0.25.0}"}

- versions: "<0.56.0 || >=0.71.0"
  warnings:
  - when: always
    why: the images of Prometheus, Alertmanager and Thanos are compiled in, and the recipe does not list them for this version
    next: set --prometheus-default-base-image, --alertmanager-default-base-image and --thanos-default-base-image to ${repository NAME:TAG} under the package's args
