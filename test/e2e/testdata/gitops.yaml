source:
  catalog: ${UPSTREAM}/catalog:gitops
destination:
  repository: ${MIRROR}/gitops
packages:
  - ledger
  - orphan
  - name: plain
    env: {LEVEL: "${LEVEL}"}
    args: ["--level=${ARGUMENT}"]
sign:
  key: cosign.key
cluster:
  name: gitops
  pullSecret: mirror-pull-secret
  subscription:
    labels: {team: platform}
    config: {nodeSelector: {kubernetes.io/os: linux}}
