apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - recatalog-check/recatalog-check.yaml
  - recatalog-discover/recatalog-discover.yaml
  - recatalog-copy/recatalog-copy.yaml
  - recatalog-rewrite/recatalog-rewrite.yaml
  - recatalog-sign/recatalog-sign.yaml
  - recatalog-publish/recatalog-publish.yaml
  - recatalog-verify/recatalog-verify.yaml
  - recatalog-manifests/recatalog-manifests.yaml
  - recatalog-summary/recatalog-summary.yaml
  - recatalog-export/recatalog-export.yaml
  - recatalog-import/recatalog-import.yaml
  - recatalog-images/recatalog-images.yaml
  - recatalog-promote/recatalog-promote.yaml
