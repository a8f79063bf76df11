version: "2"
run:
  build-tags: [e2e]
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [rela] # ELF's word for a relocation with an addend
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
