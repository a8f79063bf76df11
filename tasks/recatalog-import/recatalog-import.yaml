apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-import
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog import
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Publishes the catalog from an export, or from another mirror.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: source
      description: The export's directory below the disk workspace, or another mirror's catalog.
      default: export
    - name: signed-by
      description: The other side's public key, as a file name in the config workspace.
      default: outside.pub
    - name: refresh
      description: With "true", rebuild every bundle, and repair the mirror from what is imported.
      default: "false"
    - name: password-secret
      description: A Secret with the key's password under cosign.password. Optional.
      default: recatalog-signing-key
    - name: kms-secret
      description: A Secret whose keys, such as VAULT_ADDR and VAULT_TOKEN, become environment variables, for a key in a KMS. Optional.
      default: recatalog-kms
    - name: resume
      description: With "true", publish again after a rollback.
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
    - name: data
      description: The working directory, which gets the manifests and the report under publish/.
    - name: disk
      description: Where the export is. Not needed for a catalog.
      readOnly: true
      optional: true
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
    - name: signing-key
      description: This side's private key, as cosign.key. Not needed with a KMS, or if signing is disabled.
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
    - name: import
      image: recatalog.invalid/recatalog
      workingDir: $(workspaces.disk.path)
      command: [/recatalog]
      args:
        - import
        - --signed-by=$(workspaces.config.path)/$(params.signed-by)
        - --refresh=$(params.refresh)
        - --allow-held
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --mounted-key=$(workspaces.signing-key.path)/cosign.key
        - --resume=$(params.resume)
        - --catalog=$(params.catalog)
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
        - --
        - $(params.source)
      env:
        - name: DOCKER_CONFIG
          value: $(workspaces.registry-auth.path)
        - name: COSIGN_PASSWORD
          valueFrom:
            secretKeyRef:
              name: $(params.password-secret)
              key: cosign.password
              optional: true
      envFrom:
        - secretRef:
            name: $(params.kms-secret)
            optional: true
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
