# Runs the check without a volume, and starts a run only on a change.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: recatalog-poll
spec:
  schedule: "*/15 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900
      backoffLimit: 2
      template:
        metadata:
          labels:
            # Tekton's operator gives pods with this label the cluster's proxy and CAs.
            app.kubernetes.io/managed-by: tekton-pipelines
        spec:
          serviceAccountName: recatalog-trigger
          restartPolicy: Never
          containers:
            - name: trigger
              image: recatalog.invalid/recatalog
              args:
                - trigger
                - --template=/etc/recatalog/run/run.yaml
                - --if-changed
                - --timeout=10m
                - --config=/etc/recatalog/config/recatalog.yaml
                - --ca-dir=/etc/recatalog/ca-certs
                - --log-level=$(LOG_LEVEL)
                - --log-format=$(LOG_FORMAT)
              env:
                - {name: LOG_LEVEL, value: info} # error, warn, info or debug
                - {name: LOG_FORMAT, value: text} # text or json
                - {name: DOCKER_CONFIG, value: /etc/recatalog/registry-auth}
              envFrom:
                - secretRef: {name: recatalog-proxy, optional: true}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {cpu: "2", memory: 1Gi}
              volumeMounts:
                - {name: run, mountPath: /etc/recatalog/run, readOnly: true}
                - {name: config, mountPath: /etc/recatalog/config, readOnly: true}
                - {name: registry-auth, mountPath: /etc/recatalog/registry-auth, readOnly: true}
                - {name: ca-certs, mountPath: /etc/recatalog/ca-certs, readOnly: true}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: run, configMap: {name: recatalog-run}}
            - {name: config, configMap: {name: recatalog-config}}
            - {name: registry-auth, secret: {secretName: recatalog-registry, optional: true}}
            - {name: ca-certs, configMap: {name: recatalog-ca, optional: true}}
