version: "2"
run:
  build-tags: [e2e]
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        stages:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny:
            - pkg: github.com/recatalog/recatalog/internal/pipeline/discover
              desc: only cli imports a stage
  exclusions:
    presets: [std-error-handling]
    rules:
      # It cannot see that transport.Discard and transport.StatusError close a body.
      - {path: internal/oci/registry/, linters: [bodyclose]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/recatalog/recatalog]
