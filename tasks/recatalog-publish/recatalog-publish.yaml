apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-publish
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog publish
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Verifies that every image is present and signed, then moves the catalog's tag.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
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
      description: Whether this run changed what is published, "true" or "false".
    - name: packages
      description: The number of packages in the catalog.
    - name: bundles
      description: The number of bundles in the catalog.
    - name: images
      description: The number of images that the bundles reference.
    - name: files
      description: The number of files that the bundles reference.
    - name: held
      description: The number of packages that were held back.
    - name: rolledBack
      description: Whether a rollback keeps runs from publishing, "true" or "false".
    - name: offline
      description: "The worst verdict of the packages: ready, redirect, unchecked or incomplete."
    - name: verdicts
      description: Each package as name=verdict, the worst first, up to 2,000 bytes.
    - name: IMAGE_URL
      description: The catalog's name, for Tekton Chains.
    - name: IMAGE_DIGEST
      description: The catalog's digest, for Tekton Chains.
  steps:
    - name: publish
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - publish
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --planned-config
        - --ca-dir=$(workspaces.ca-certs.path)
        - --allow-held
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=changed=$(results.changed.path)
        - --result=packages=$(results.packages.path)
        - --result=bundles=$(results.bundles.path)
        - --result=images=$(results.images.path)
        - --result=files=$(results.files.path)
        - --result=held=$(results.held.path)
        - --result=rolledBack=$(results.rolledBack.path)
        - --result=offline=$(results.offline.path)
        - --result=verdicts=$(results.verdicts.path)
        - --result=IMAGE_URL=$(results.IMAGE_URL.path)
        - --result=IMAGE_DIGEST=$(results.IMAGE_DIGEST.path)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
      envFrom:
        - secretRef:
            name: $(params.proxy-secret)
            optional: true
      computeResources:
        requests: {cpu: 100m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
