apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
authentication:
  webhook: {enabled: false}
  x509: {clientCAFile: /run/cluster/ca.crt}
authorization: {mode: AlwaysAllow}
serializeImagePulls: false
volumePluginDir: /var/lib/volume-plugins

# The machine is not the kubelet's to manage: it may not tune it, and its disk and swap are others' business.
featureGates: {KubeletInUserNamespace: true}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
