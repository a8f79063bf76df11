apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-export
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog export
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Downloads the catalog into a directory, to carry it across an air gap.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: directory
      description: The directory to write, below the disk workspace.
      default: export
    - name: since
      description: A receipt below the disk workspace. What it lists is left out. Optional.
      default: ""
    - name: split
      description: Keep every file under this size, such as 4GiB for FAT32. Optional.
      default: ""
    - name: refresh
      description: With "true", resolve the bundles that the receipt lists again too.
      default: "false"
    - name: password-secret
      description: A Secret with the key's password under cosign.password. Optional.
      default: recatalog-signing-key
    - name: kms-secret
      description: A Secret whose keys, such as VAULT_ADDR and VAULT_TOKEN, become environment variables, for a key in a KMS. Optional.
      default: recatalog-kms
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
      description: The working directory. No image passes through it.
    - name: disk
      description: Where the export goes.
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
      description: This side's private key, as cosign.key. Not needed with a KMS.
      readOnly: true
      optional: true
  results:
    - name: number
      description: The export's number.
    - name: packages
      description: The number of packages that it carries bundles of.
    - name: bundles
      description: The number of bundles that it carries.
    - name: images
      description: The number of images that those and the config reference.
    - name: files
      description: The number of files that those reference.
    - name: held
      description: The number of packages that were held back.
    - name: bytes
      description: The export's size.
  steps:
    - name: export
      image: recatalog.invalid/recatalog
      workingDir: $(workspaces.disk.path)
      command: [/recatalog]
      args:
        - export
        - --out=$(params.directory)
        - --since=$(params.since)
        - --split=$(params.split)
        - --refresh=$(params.refresh)
        - --allow-held
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --ca-dir=$(workspaces.ca-certs.path)
        - --mounted-key=$(workspaces.signing-key.path)/cosign.key
        - --catalog=$(params.catalog)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=number=$(results.number.path)
        - --result=packages=$(results.packages.path)
        - --result=bundles=$(results.bundles.path)
        - --result=images=$(results.images.path)
        - --result=files=$(results.files.path)
        - --result=held=$(results.held.path)
        - --result=bytes=$(results.bytes.path)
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
