# The variables replace the images that a new Cluster or Pooler gets when it names none.
# Source: cloudnative-pg/cloudnative-pg, internal/configuration/configuration.go and pkg/versions/versions.go at each release.
- versions: ">=1.15.0"
  env:
    POSTGRES_IMAGE_NAME: ${image ${embedded ghcr.io/cloudnative-pg/postgresql}}
- versions: ">=1.27.2"
  env:
    PGBOUNCER_IMAGE_NAME: ${image ${embedded ghcr.io/cloudnative-pg/pgbouncer}}
