# This site's copy of pipelines/run.yaml, whole, since kustomize cannot patch a file in a ConfigMap.
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: recatalog-
  labels:
    # Runs with the same value wait for each other, and are pruned together.
    recatalog.io/series: recatalog
  annotations:
    # Tekton 1.11 and later delete the volume as the run ends. Otherwise the next trigger does.
    tekton.dev/auto-cleanup-pvc: "true"
spec:
  pipelineRef:
    name: recatalog
  params:
    - name: shards
      value: [1/1]
    - name: log-level
      value: info
    - name: log-format
      value: text
  # Without these, Tekton kills a run after an hour. The tasks time out first, so that the summary still runs.
  timeouts:
    pipeline: 24h
    tasks: 23h45m
    finally: 15m
  taskRunTemplate:
    serviceAccountName: recatalog
    podTemplate:
      # Makes the volume writable for the image's user. Remove it on OpenShift, which assigns its own.
      securityContext:
        fsGroup: 65532
  workspaces:
    - name: data
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          # storageClassName: fast
          resources:
            requests:
              storage: 10Gi
    - name: config
      configMap: {name: recatalog-config}
    - name: registry-auth
      secret: {secretName: recatalog-registry, optional: true}
    - name: ca-certs
      configMap: {name: recatalog-ca, optional: true}
    - name: signing-key
      secret: {secretName: recatalog-signing-key, optional: true}
