apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-copy
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog copy
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Copies the planned images and files to the mirror.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: shard
      description: The shard to copy, as I/N with I from 1 to N.
      default: 1/1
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
    - name: images
      description: The number of images in this shard.
    - name: bytes
      description: The number of bytes that this shard copied.
  steps:
    - name: copy
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - copy
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --planned-config
        - --ca-dir=$(workspaces.ca-certs.path)
        - --shard=$(params.shard)
        - --keep-going=$(params.keep-going)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=images=$(results.images.path)
        - --result=bytes=$(results.bytes.path)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      computeResources:
        requests: {cpu: 250m, memory: 256Mi}
        limits: {cpu: "2", memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
