# OLM's quickstart manifest, with our images, current flags, and no public catalog or package server.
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
      kind: CatalogSource|ClusterServiceVersion
    patch: |
      $patch: delete
      kind: any
      metadata: {name: any}
  - target:
      kind: Deployment
    patch: |
      # A busy machine answers probes late.
      - op: remove
        path: /spec/template/spec/containers/0/livenessProbe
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
