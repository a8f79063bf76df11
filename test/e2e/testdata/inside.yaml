destination:
  repository: ${MIRROR}/carried
packages:
  - name: gizmo
    namespace: gizmo
files:
  baseURL: ${FILES}
sign:
  key: cosign.key
cluster:
  name: carried
  pullSecret: mirror-pull-secret
