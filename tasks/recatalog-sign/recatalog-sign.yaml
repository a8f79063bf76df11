apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: recatalog-sign
  labels:
    app.kubernetes.io/version: "0.1"
  annotations:
    tekton.dev/displayName: recatalog sign
    tekton.dev/categories: Publishing
    tekton.dev/tags: olm, mirror, air-gap
    tekton.dev/platforms: linux/amd64,linux/arm64
    tekton.dev/pipelines.minVersion: "1.0.0"
spec:
  description: Signs the new catalog and everything that it references, with a cosign key.
  params:
    - name: config-file
      description: The config's file name in the config workspace.
      default: recatalog.yaml
    - name: password-secret
      description: A Secret with the key's password under cosign.password. Optional.
      default: recatalog-signing-key
    - name: kms-secret
      description: A Secret whose keys, such as VAULT_ADDR and VAULT_TOKEN, become environment variables, for a key in a KMS. Optional.
      default: recatalog-kms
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
    - name: signing-key
      description: The private key, as cosign.key. Not needed with a KMS, or if signing is disabled.
      readOnly: true
      optional: true
  results:
    - name: signatures
      description: The number of signatures that were made.
  steps:
    - name: sign
      image: recatalog.invalid/recatalog
      command: [/recatalog]
      args:
        - sign
        - --workspace=$(workspaces.data.path)
        - --config=$(workspaces.config.path)/$(params.config-file)
        - --planned-config
        - --ca-dir=$(workspaces.ca-certs.path)
        - --mounted-key=$(workspaces.signing-key.path)/cosign.key
        - --keep-going=$(params.keep-going)
        - --timeout=$(params.timeout)
        - --log-level=$(params.log-level)
        - --log-format=$(params.log-format)
        - --result=signatures=$(results.signatures.path)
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
        requests: {cpu: 250m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
