# Has every run commit the manifests and the report to Git. See docs/guides/gitops.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Pipeline, name: recatalog}
    path: pipeline.yaml
  # As it comes, git-cli runs as root, which the namespace forbids.
  - target: {kind: Task, name: git-cli}
    patch: |
      - op: add
        path: /spec/steps/0/securityContext
        value:
          runAsUser: 65532 # Remove this line on OpenShift.
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
