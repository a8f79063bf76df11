# Several versions use RELATED_IMAGE_GRAFANA only if it contains "@sha256:", and else a built-in name.
# Source: grafana/grafana-operator, controllers/grafana_controller.go.
- versions: ">=5.0.0"
  pin: declared

- versions: ">=5.0.0 <=5.4.2"
  warnings:
  - when: clusterHasProxy
    why: >-
      this version calls each Grafana at <service>.<namespace>, which goes to the proxy
      unless NO_PROXY names that namespace
    next: list every namespace that holds a Grafana under cluster.proxy.namespaces
