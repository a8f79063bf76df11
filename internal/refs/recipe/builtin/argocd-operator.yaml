# The variables apply to an ArgoCD that sets neither image nor version for the component.
# Source: argoproj-labs/argocd-operator, common/keys.go and common/defaults.go. The tags are those
# of the source while 0.18 was in development, so the release itself may default to later patches.
- versions: ">=0.18.0 <0.19.0"
  env:
    ARGOCD_IMAGE: ${image quay.io/argoproj/argocd:v3.2.1}
    ARGOCD_DEX_IMAGE: ${image ghcr.io/dexidp/dex:v2.43.0}
    ARGOCD_REDIS_IMAGE: ${image public.ecr.aws/docker/library/redis:8.2.2-alpine}
    ARGOCD_REDIS_HA_IMAGE: ${image public.ecr.aws/docker/library/redis:8.2.2-alpine}
    ARGOCD_REDIS_HA_PROXY_IMAGE: ${image public.ecr.aws/docker/library/haproxy:3.0.8-alpine}
  warnings:
  - when: always
    why: the recipe chooses Argo CD v3.2.1, which may be older than the patch that this operator would choose
    next: to run another, set ARGOCD_IMAGE to ${image quay.io/argoproj/argocd:TAG} under the package's env

- versions: "<0.18.0 || >=0.19.0"
  warnings:
  - when: always
    why: the images of Argo CD, Dex, Redis and HAProxy are compiled in, and the recipe does not list them for this version
    next: >-
      set ARGOCD_IMAGE, ARGOCD_DEX_IMAGE, ARGOCD_REDIS_IMAGE, ARGOCD_REDIS_HA_IMAGE and
      ARGOCD_REDIS_HA_PROXY_IMAGE to ${image NAME:TAG} under the package's env
