# The variables replace the images that a new Cluster or Pooler gets when it names none.
# Source: cloudnative-pg/cloudnative-pg, pkg/versions/versions.go at 1.28.1, and the release notes
# of 1.27.2, which added the second variable. Later operators may default to later minors of PostgreSQL 18.
- versions: ">=1.27.1 <1.31.0"
  env:
    POSTGRES_IMAGE_NAME: ${image ghcr.io/cloudnative-pg/postgresql:18.1-system-trixie}
- versions: ">=1.27.2 <1.31.0"
  env:
    PGBOUNCER_IMAGE_NAME: ${image ghcr.io/cloudnative-pg/pgbouncer:1.25.1}
- versions: ">=1.30.0 <1.31.0"
  env:
    POSTGRES_IMAGE_NAME: ${image ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie}

- versions: "<1.27.1 || >=1.31.0"
  warnings:
  - when: always
    why: the default PostgreSQL image is compiled in, and the recipe does not list it for this version
    next: set POSTGRES_IMAGE_NAME to ${image ghcr.io/cloudnative-pg/postgresql:TAG} under the package's env
