# OLM's quickstart manifest, with our images and current flags. Its public catalog stays, unreachable.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - olm.yaml
images:
  - name: quay.io/operator-framework/olm
    newName: addons.corp.test/olm
    newTag: test
patches:
  - target:
      kind: Deployment
    patch: |
      # A busy machine answers probes late.
      - op: remove
        path: /spec/template/spec/containers/0/livenessProbe
  - target:
      kind: ClusterServiceVersion
    patch: |
      - op: remove
        path: /spec/install/spec/deployments/0/spec/template/spec/containers/0/livenessProbe
  - target:
      kind: Deployment
      name: catalog-operator
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args
        value:
          - --namespace=olm
          - --util-image=addons.corp.test/olm:test
          - --opmImage=addons.corp.test/opm:test
          - --set-workload-user-id=true
