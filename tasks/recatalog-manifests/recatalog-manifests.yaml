apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-manifests
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog manifests
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Writes the cluster's manifests as a folder for Git, and the report, from the published catalog.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: directory
      description: The folder's path in the output workspace.
      default: manifests
    - name: only
      description: The kinds to write, with commas. For OLM v1, clustercatalog,clusterextensions.
      default: catalogsource,subscriptions
    - name: admission-api
      description: The admission policy's version, v1 or v1beta1.
      default: v1
    - name: report-file
      description: The report's path in the output workspace.
      default: report.html
    - name: tag
      description: The catalog's tag to read, such as a promoted one. Empty for that in the config.
      default: ""
    - name: catalog
      description: One of the config's catalogs, by its name. Empty for all.
      default: ""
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
    - name: output
      description: Where to write, such as a clone of a Git repository.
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
    - name: digest
      description: The digest of the catalog that the folder names.
  steps:
    - name: manifests
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - manifests
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --out=$(workspaces.output.path)/$(params.directory)
        - --only=$(params.only)
        - --admission-api=$(params.admission-api)
        - --tag=$(params.tag)
        - --catalog=$(params.catalog)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=digest=$(results.digest.path)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      computeResources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: "2", memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
    - name: report
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - report
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --out=$(workspaces.output.path)/$(params.report-file)
        - --tag=$(params.tag)
        - --catalog=$(params.catalog)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      computeResources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: "2", memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
