source: {catalog: catalog}
destination:
  repository: mirror.example.com/olm
  pullAs: inner.example.com/olm
  maxDepth: 4
packages:
  - name: etcd
    env: {LOG_LEVEL: debug}
    files: [{url: "https://example.com/rules.txt"}]
images:
  pin: all
  platforms: [linux/amd64, linux/arm64]
  ignore: [ghcr.io/etcd/operand]
  substitute: [{from: quay.io/etcd/operator, to: ghcr.io/fork/operator}]
files: {baseURL: "http://files.example.com"}
cluster: {pullSecret: mirror-credentials}
