apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-rewrite
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog rewrite
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Builds the bundle and catalog images that point at the mirror.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: keep-going
      description: With "true", succeed if only some of several catalogs fail, so that the others are published.
      default: "false"
    - name: proxy-secret
      description: A Secret whose keys, such as HTTPS_PROXY, become environment variables. Optional.
      default: recatalog-proxy
    - name: timeout
      description: Stop after this long, such as 50m, and say what was in progress. Keep it below Tekton's own timeout, which deletes the pod and its log.
      default: "0"
    - name: log-level
      description: "The log level: error, warn, info or debug. Debug logs every request."
      default: info
    - name: log-format
      description: "The log format: text or json."
      default: text
  workspaces:
    - name: data
      description: The working directory that the stages share.
    - name: config
      description: The config, and the files that it references, such as the public key.
      readOnly: true
    - name: registry-auth
      description: Registry credentials, as config.json or .dockerconfigjson.
      readOnly: true
      optional: true
    - name: ca-certs
      description: Extra certificate authorities, as PEM files.
      readOnly: true
      optional: true
  results:
    - name: bundles
      description: The number of bundles that were rebuilt.
  steps:
    - name: rewrite
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - rewrite
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --planned-config
        - --ca-dir=$(workspaces.ca-certs.path)
        - --keep-going=$(params.keep-going)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=bundles=$(results.bundles.path)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
        - name: TMPDIR # for destination.prebuildCache
          value: $(workspaces.data.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      computeResources:
        requests: {cpu: 500m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
