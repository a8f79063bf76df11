# Makes the default files.baseURL reach the file server.
#
# It is apart from ../ because the namespace olm is not ours. Where it is missing, a Service in it would
# fail the whole install. With a Namespace to create it, `kubectl delete -k` would delete OLM.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
