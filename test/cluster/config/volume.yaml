---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-NUMBER
spec:
  accessModes: [ReadWriteOnce]
  capacity:
    storage: 100Gi
  # Unlike hostPath, a local volume is writable only through the pod's fsGroup, as real disks are.
  local:
    path: /var/lib/volumes/NUMBER
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/hostname, operator: Exists}
