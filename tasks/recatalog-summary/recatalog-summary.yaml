apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-summary
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog summary
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Prints the run's summary, or every failure that its stages recorded.
  params:
    - name: log-level
      description: "The log level: error, warn, info or debug. Debug logs every request."
      default: info
    - name: log-format
      description: "The log format: text or json."
      default: text
  workspaces:
    - name: data
      description: The working directory that the stages share.
  results:
    - name: metrics
      description: What each catalog's run came to, for the metrics of recatalog serve.
  steps:
    - name: summary
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - summary
        - --workspace=$(workspaces.data.path)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=metrics=$(results.metrics.path)
      computeResources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {cpu: "1", memory: 256Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
