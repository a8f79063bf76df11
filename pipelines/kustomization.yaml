# Everything that docs/guides/tekton.md describes. `make image` renders a copy with the image filled in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recatalog
resources:
  - namespace.yaml
  - rbac.yaml
  - ../tasks
  - pipeline.yaml
  - schedule.yaml
  - refresh.yaml
  - poll.yaml
  - serve.yaml
  - webhook.yaml # Leave this out on a cluster without Tekton Triggers.
configMapGenerator:
  - name: recatalog-run
    files: [run.yaml]
    options:
      # Kustomize would not find the name inside the TriggerTemplate.
      disableNameSuffixHash: true
