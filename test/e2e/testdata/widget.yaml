apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: widget.v${VERSION}
spec:
  displayName: Widget
  version: ${VERSION}
  replaces: "${REPLACES}"
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: false}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: widget
          rules:
            - {apiGroups: [""], resources: [pods], verbs: [create]}
      deployments:
        - name: widget
          spec:
            selector:
              matchLabels: {app: widget}
            template:
              metadata:
                labels: {app: widget}
              spec:
                serviceAccountName: widget
                containers:
                  - name: operator
                    image: ${UPSTREAM}/widget/operator:${VERSION}
                    env:
                      - name: OPERAND_NAME
                        value: operand-${VERSION}
                      - name: OPERAND_IMAGE
                        value: ${UPSTREAM}/widget/operand:${VERSION}
                      - name: CRDS_URL
                        value: ${DOWNLOADS}/widget/${VERSION}/crds.tar.gz
