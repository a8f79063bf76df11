apiVersion: v1
kind: Namespace
metadata:
  name: recatalog
  labels:
    pod-security.kubernetes.io/enforce: restricted
