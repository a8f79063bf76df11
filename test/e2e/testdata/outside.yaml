source:
  catalog: ${UPSTREAM}/carried/catalog:latest
sign:
  key: cosign.key
