apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cloudnative-pg.v${VERSION}
  annotations:
    alm-examples: |
      [{"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "example"}, "spec": {"instances": 1, "storage": {"size": "1Gi"}}},
       {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Pooler", "metadata": {"name": "pooler"}, "spec": {"cluster": {"name": "example"}, "pgbouncer": {}}}]
spec:
  displayName: cloudnative-pg
  version: ${VERSION}
  replaces: "${REPLACES}"
  installModes:
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - {name: clusters.postgresql.cnpg.io, kind: Cluster, version: v1}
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
              matchLabels: {app.kubernetes.io/name: cloudnative-pg}
            template:
              metadata:
                labels: {app.kubernetes.io/name: cloudnative-pg}
              spec:
                serviceAccountName: operator
                containers:
                  - name: manager
                    image: ghcr.io/cloudnative-pg/cloudnative-pg:${VERSION}
                    command: [/manager, controller, --webhook-port=9443]
                    env:
                      - name: OPERATOR_IMAGE_NAME
                        value: ghcr.io/cloudnative-pg/cloudnative-pg:${VERSION}
                      - name: OPERATOR_NAMESPACE
                        valueFrom:
                          fieldRef: {fieldPath: metadata.namespace}
                      - name: WEBHOOK_CERT_DIR # where OLM mounts the certificate
                        value: /apiserver.local.config/certificates
                    readinessProbe:
                      httpGet: {scheme: HTTPS, port: 9443, path: /readyz}
  webhookdefinitions:
    - type: MutatingAdmissionWebhook
      generateName: mcluster.cnpg.io
      deploymentName: operator
      containerPort: 9443
      webhookPath: /mutate-postgresql-cnpg-io-v1-cluster
      admissionReviewVersions: [v1]
      sideEffects: None
      rules:
        - {apiGroups: [postgresql.cnpg.io], apiVersions: [v1], resources: [clusters], operations: [CREATE, UPDATE]}
