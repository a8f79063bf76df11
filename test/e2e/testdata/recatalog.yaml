source:
  catalog: ${UPSTREAM}/catalog:latest
destination:
  repository: ${MIRROR}/olm
onMissing: hold
packages:
  - name: widget
    namespace: widget
    admission: workloads # as Percona's recipe has it
    # Compiled into the operator, like Percona's earlier tags.
    images:
      - ${UPSTREAM}/widget/operator:0.9.0
      - ${UPSTREAM}/widget/helper:2.0
  - name: karmada-operator
    namespace: karmada
    # The built-in recipe references public hosts. These and pullThrough redirect it to the test's own.
    defaults: ${TARBALL_DEFAULTS}
network:
  pullThrough:
    docker.io: ${UPSTREAM}/docker.io
    registry.k8s.io: ${UPSTREAM}/registry.k8s.io
sign:
  key: cosign.key
  publicKeys: [cosign.pub]
cluster:
  name: rebuilt
  pullSecret: mirror-pull-secret
