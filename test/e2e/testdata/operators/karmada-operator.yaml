apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: karmada-operator.v${VERSION}
  annotations:
    alm-examples: |
      [{"apiVersion": "operator.karmada.io/v1alpha1", "kind": "Karmada", "metadata": {"name": "fleet"}}]
spec:
  displayName: karmada-operator
  version: ${VERSION}
  replaces: "${REPLACES}"
  installModes:
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - {name: karmadas.operator.karmada.io, kind: Karmada, version: v1alpha1}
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
              matchLabels: {app.kubernetes.io/name: karmada-operator}
            template:
              metadata:
                labels: {app.kubernetes.io/name: karmada-operator}
              spec:
                serviceAccountName: operator
                containers:
                  - name: operator
                    image: docker.io/karmada/karmada-operator:v${VERSION}
                    command: [/bin/karmada-operator, --leader-elect=false]
