# Has a Task of yours, named scan, check the new images before they are published. See docs/guides/tekton.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Pipeline, name: recatalog}
    path: pipeline.yaml
