apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: prometheus.v${VERSION}
  annotations:
    alm-examples: |
      [{"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "example"}, "spec": {"version": "v2.34.0"}},
       {"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "defaults"}, "spec": {"thanos": {}}}]
spec:
  displayName: prometheus
  version: ${VERSION}
  replaces: "${REPLACES}"
  installModes:
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - {name: prometheuses.monitoring.coreos.com, kind: Prometheus, version: v1}
  install:
    strategy: deployment
    spec:
      clusterPermissions:
        - serviceAccountName: operator
          rules:
            - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
      deployments:
        - name: operator
          spec:
            selector:
              matchLabels: {app.kubernetes.io/name: prometheus-operator}
            template:
              metadata:
                labels: {app.kubernetes.io/name: prometheus-operator}
              spec:
                serviceAccountName: operator
                containers:
                  - name: operator
                    image: quay.io/prometheus-operator/prometheus-operator:v${VERSION}
                    args:
                      - --prometheus-config-reloader=quay.io/prometheus-operator/prometheus-config-reloader:v${VERSION}
