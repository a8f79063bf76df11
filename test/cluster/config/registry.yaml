# Shared by all the registries; the address, directory and credentials come from the environment.
version: 0.1
log:
  level: warn
storage:
  filesystem: {}
  delete:
    enabled: true
http:
  tls:
    certificate: /run/cluster/tls.crt
    key: /run/cluster/tls.key
