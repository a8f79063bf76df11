apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-promote
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog promote
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Points another tag of the catalog at a verified publication.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: tag
      description: The tag to move, such as prod.
    - name: publication
      description: The publication's number, or a tag that names it, such as staging. Empty for what the catalog's own tag names.
      default: ""
    - name: dry-run
      description: With "true", verify the publication and count who would be stranded, and move nothing.
      default: "false"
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
      description: Whether the tag named another publication before, "true" or "false".
    - name: publication
      description: The publication's number.
    - name: strandedCount
      description: The number of versions and channels that lose their upgrade path.
    - name: IMAGE_URL
      description: The catalog's name with that tag, for Tekton Chains.
    - name: IMAGE_DIGEST
      description: The catalog's digest, for Tekton Chains.
  steps:
    - name: promote
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - promote
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --publication=$(params.publication)
        - --dry-run=$(params.dry-run)
        - --catalog=$(params.catalog)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=changed=$(results.changed.path)
        - --result=publication=$(results.publication.path)
        - --result=strandedCount=$(results.strandedCount.path)
        - --result=IMAGE_URL=$(results.IMAGE_URL.path)
        - --result=IMAGE_DIGEST=$(results.IMAGE_DIGEST.path)
        - --
        - $(params.tag)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
      computeResources:
        requests: {cpu: 500m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: tmp, emptyDir: {}} # for the catalog's files
