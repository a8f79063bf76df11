source:
  catalog: ${UPSTREAM}/cached/catalog:latest
destination:
  repository: ${MIRROR}/cached
packages:
  - name: sprocket
    namespace: sprocket
    images: ["${UPSTREAM}/sprocket/helper:2.0"]
network:
  pullThrough: {"*": "${CACHE}"}
  plainHTTP: ["${FILE_CACHE_HOST}"] # the operand trusts no CA
images:
  copy: false
files:
  copy: false
  pullThrough: {"${DOWNLOADS}/": "${FILE_CACHE}/"}
sign:
  key: cosign.key
cluster:
  name: cached
  pullSecret: mirror-pull-secret
