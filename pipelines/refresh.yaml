# Starts a run every week that resolves every tag again, and repairs the mirror. To turn it on, set suspend to false.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: recatalog-refresh
spec:
  suspend: true
  schedule: "47 0 * * 0"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 22500
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: recatalog-trigger
          restartPolicy: Never
          containers:
            - name: trigger
              image: recatalog.invalid/recatalog
              args:
                - trigger
                - --template=/etc/recatalog/run/run.yaml
                - --param=refresh=true
                - --wait=6h
                - --log-level=$(LOG_LEVEL)
                - --log-format=$(LOG_FORMAT)
              env:
                - {name: LOG_LEVEL, value: info} # error, warn, info or debug
                - {name: LOG_FORMAT, value: text} # text or json
              resources:
                requests: {cpu: 10m, memory: 64Mi}
                limits: {cpu: "1", memory: 256Mi}
              volumeMounts:
                - {name: run, mountPath: /etc/recatalog/run, readOnly: true}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: run, configMap: {name: recatalog-run}}
