source:
  catalog: ${UPSTREAM}/carried/catalog:latest
destination:
  repository: ${MIRROR}/kms
sign:
  key: hashivault://olm
  publicKeys: [kms.pub]
