# When a cluster's spec.crVersion is not the operator's version, as after every upgrade, the
# init image is the operator's own, cut at the first colon, with :<crVersion> added.
# Source: percona/percona-xtradb-cluster-operator, pkg/k8s/utils.go. The init container came with 1.5.0.
- versions: ">=1.5.0"
  pin: declared
  admission: workloads # that init image has no digest, and a rule that demands one rejects the StatefulSet itself
  images:
  - ${operator}:${earlier 3}
  warnings:
  - when: mirrorHasPort
    offline: redirect
    why: >-
      the operator cuts its own image at the first colon to name the init image, and the mirror's
      host has a port, so a cluster whose spec.crVersion is not the operator's version gets a wrong image
    next: >-
      set spec.initContainer.image (spec.initImage in older versions) in each PerconaXtraDBCluster
      to the mirrored operator image, or give destination.pullAs a host with no port
  - when: operatorHasNoTag
    offline: redirect
    why: >-
      the operator cuts its own image at the first colon to name the init image, and this bundle names it by
      digest alone, so a cluster whose spec.crVersion is not the operator's version gets an invalid image
    next: >-
      set spec.initContainer.image (spec.initImage in older versions) in each PerconaXtraDBCluster
      to the mirrored operator image
