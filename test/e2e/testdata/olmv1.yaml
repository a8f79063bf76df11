source:
  catalog: ${UPSTREAM}/catalog:olmv1
destination:
  repository: ${MIRROR}/olmv1
packages:
  - name: gadget
    # As a recipe does, this gives each version's CRD another default.
    defaults:
      - {crd: gadgets.example.com, field: spec.image, value: "${image ${UPSTREAM}/gadget/operand:${version}}"}
  - name: dependent
  - name: served
  - name: single
  - name: hooked
sign:
  key: cosign.key
cluster:
  name: rebuilt
  pullSecret: mirror-pull-secret
