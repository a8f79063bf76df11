# Several versions use RELATED_IMAGE_GRAFANA only if it contains "@sha256:", and else a built-in name.
# Source: grafana/grafana-operator, controllers/grafana_controller.go.
- versions: ">=5.0.0"
  pin: declared

# These take Grafana from their own code: up to 5.4.2 there is no such variable, and from 5.9.0 to 5.14 it is ignored.
- versions: ">=5.0.0 <=5.4.2 || >=5.9.0 <5.15.0"
  images:
  - ${embedded docker.io/grafana/grafana}

- versions: ">=5.0.0 <=5.4.2"
  warnings:
  - when: clusterHasProxy
    why: >-
      this version calls each Grafana at <service>.<namespace>, which goes to the proxy
      unless NO_PROXY names that namespace
    next: list every namespace that holds a Grafana under cluster.proxy.namespaces
