apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: kubermatic-operator.v${VERSION}
  annotations:
    alm-examples: |
      [{"apiVersion": "kubermatic.k8c.io/v1", "kind": "KubermaticConfiguration", "metadata": {"name": "kubermatic"},
        "spec": {"ingress": {"domain": "kkp.corp.test", "disable": true}, "auth": {"serviceAccountKey": "a-key-of-thirty-two-bytes-or-more"}}}]
spec:
  displayName: kubermatic-operator
  version: ${VERSION}
  replaces: "${REPLACES}"
  installModes:
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - {name: kubermaticconfigurations.kubermatic.k8c.io, kind: KubermaticConfiguration, version: v1}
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
              matchLabels: {app.kubernetes.io/name: kubermatic-operator}
            template:
              metadata:
                labels: {app.kubernetes.io/name: kubermatic-operator}
              spec:
                serviceAccountName: operator
                containers:
                  - name: operator
                    image: quay.io/kubermatic/kubermatic:v${VERSION}
                    command: [kubermatic-operator, -namespace=kubermatic-operator]
