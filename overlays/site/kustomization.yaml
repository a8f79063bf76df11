# The few values that a site sets. After `make image`, edit this and run.yaml, then: kubectl apply -k overlays/site
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recatalog
resources:
  - ../../dist/pipelines

# run.yaml has the volume's size and class, the shards, and fsGroup, which OpenShift does not allow.
configMapGenerator:
  - {name: recatalog-run, namespace: recatalog, behavior: replace, files: [run.yaml]}

patches:
  - target: {kind: CronJob}
    patch: |
      - {op: replace, path: /spec/timeZone, value: Etc/UTC}
  # How often to look for a change upstream.
  - target: {kind: CronJob, name: recatalog-poll}
    patch: |
      - {op: replace, path: /spec/schedule, value: "*/15 * * * *"}
  # When to verify the mirror.
  - target: {kind: CronJob, name: recatalog-schedule}
    patch: |
      - {op: replace, path: /spec/schedule, value: "17 2 * * *"}
  # With false, a run with --refresh every Sunday picks up the tags that upstream has moved.
  - target: {kind: CronJob, name: recatalog-refresh}
    patch: |
      - {op: replace, path: /spec/suspend, value: true}
