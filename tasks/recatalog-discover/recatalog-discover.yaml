apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-discover
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog discover
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Selects bundles and resolves their images and files to digests.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: refresh
      description: With "true", resolve every reference again and restore what is missing from the mirror.
      default: "false"
    - name: reset-lock
      description: With "true", ignore the published lock file and start from scratch.
      default: "false"
    - name: trust-lock
      description: The digest of a lock to accept though no trusted key has signed it. Optional.
      default: ""
    - name: resume
      description: With "true", publish again after a rollback.
      default: "false"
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
    - name: changed
      description: Whether the plan differs from what is published, "true" or "false".
    - name: packages
      description: The number of packages in the catalog.
    - name: bundles
      description: The number of bundles in the catalog.
    - name: images
      description: The number of images that the bundles reference.
    - name: files
      description: The number of files that the bundles reference.
  steps:
    - name: discover
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - discover
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --refresh=$(params.refresh)
        - --reset-lock=$(params.reset-lock)
        - --trust-lock=$(params.trust-lock)
        - --resume=$(params.resume)
        - --keep-going=$(params.keep-going)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=changed=$(results.changed.path)
        - --result=packages=$(results.packages.path)
        - --result=bundles=$(results.bundles.path)
        - --result=images=$(results.images.path)
        - --result=files=$(results.files.path)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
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
