# OLM v1's standard manifest, with our images, and the node's certificate in place of cert-manager's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - standard.yaml
images:
  - {name: quay.io/operator-framework/catalogd, newName: addons.corp.test/catalogd, newTag: test}
  - {name: quay.io/operator-framework/operator-controller, newName: addons.corp.test/operator-controller, newTag: test}
generatorOptions:
  disableNameSuffixHash: true
secretGenerator:
  - {name: catalogd-service-cert-git-version, namespace: olmv1-system, files: [tls.crt, tls.key, ca.crt]}
  - {name: olmv1-cert, namespace: olmv1-system, files: [tls.crt, tls.key, ca.crt]}
patches:
  - target:
      group: cert-manager.io
    patch: |
      $patch: delete
      kind: any
      metadata: {name: any}
  - target:
      kind: MutatingWebhookConfiguration
    patch: |
      - {op: add, path: /webhooks/0/clientConfig/caBundle, value: CA_BUNDLE}
  - target:
      kind: Deployment
    patch: |
      # A busy machine answers probes late.
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
