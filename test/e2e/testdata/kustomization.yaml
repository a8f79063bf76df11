# A user's overlay on the rendered manifests. The tests turn each CronJob on when its time comes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [overlays/site]
patches:
  - target: {kind: CronJob}
    patch: |
      - {op: add, path: /spec/suspend, value: true}
  - target: {kind: CronJob, name: recatalog-schedule}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/args/-, value: --keep=1}
