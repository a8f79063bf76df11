# Starts a run every night, unless one is still running.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: recatalog-schedule
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900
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
                - --log-level=$(LOG_LEVEL)
                - --log-format=$(LOG_FORMAT)
              env:
                - {name: LOG_LEVEL, value: info} # error, warn, info or debug
                - {name: LOG_FORMAT, value: text} # text or json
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
