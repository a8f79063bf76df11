# A variable replaces a whole reference, so it gets the very digest or tag that the operator has compiled in.
# Source: argoproj-labs/argocd-operator, common/keys.go and common/defaults.go at each release.
- versions: ">=0.1.0"
  env:
    ARGOCD_IMAGE: ${image ${embedded quay.io/argoproj/argocd}}
- versions: ">=0.2.0"
  env:
    ARGOCD_DEX_IMAGE: ${image ${embedded ghcr.io/dexidp/dex}}
- versions: ">=0.1.0 <0.16.0"
  env:
    ARGOCD_REDIS_IMAGE: ${image ${embedded docker.io/library/redis}}
    ARGOCD_REDIS_HA_IMAGE: ${image ${embedded docker.io/library/redis}}
    ARGOCD_REDIS_HA_PROXY_IMAGE: ${image ${embedded docker.io/library/haproxy}}
- versions: ">=0.16.0"
  env:
    ARGOCD_REDIS_IMAGE: ${image ${embedded public.ecr.aws/docker/library/redis}}
    ARGOCD_REDIS_HA_IMAGE: ${image ${embedded public.ecr.aws/docker/library/redis}}
    ARGOCD_REDIS_HA_PROXY_IMAGE: ${image ${embedded public.ecr.aws/docker/library/haproxy}}
- versions: ">=0.13.0"
  env:
    ARGOCD_EXTENSION_IMAGE: ${image ${embedded quay.io/argoprojlabs/argocd-extension-installer}}
- versions: ">=0.15.0"
  env:
    ARGOCD_PRINCIPAL_IMAGE: ${image ${embedded quay.io/argoprojlabs/argocd-agent}}
- versions: ">=0.17.0"
  env:
    ARGOCD_AGENT_IMAGE: ${image ${embedded quay.io/argoprojlabs/argocd-agent}}
    ARGOCD_IMAGE_UPDATER_IMAGE: ${image ${embedded quay.io/argoprojlabs/argocd-image-updater}}
