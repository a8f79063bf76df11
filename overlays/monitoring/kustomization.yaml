# For the Prometheus Operator. See docs/guides/monitor.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: recatalog
resources:
  - monitor.yaml
  - rules.yaml
