apiVersion: tekton.dev/v1
kind: Pipeline
metadata:
  name: recatalog
spec:
  description: >-
    Rebuilds an operator catalog in a mirror, if anything has changed.
    Give a run timeouts, as the ConfigMap recatalog-run does: Tekton kills one that has none after an hour.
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
    - name: verify
      description: With "true", verify the mirror at the end, whether or not anything has changed.
      default: "false"
    - name: verify-quick
      description: With "false", verify reads every blob, and does not only look for it.
      default: "true"
    - name: proxy-secret
      description: A Secret whose keys, such as HTTPS_PROXY, become environment variables. Optional.
      default: recatalog-proxy
    - name: password-secret
      description: A Secret with the key's password under cosign.password. Optional.
      default: recatalog-signing-key
    - name: kms-secret
      description: A Secret whose keys, such as VAULT_ADDR and VAULT_TOKEN, become environment variables, for a key in a KMS. Optional.
      default: recatalog-kms
    - name: shards
      description: One copy task runs for each entry, so list every shard, such as 1/2 and 2/2.
      type: array
      default: [1/1]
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
    - name: registry-auth
      description: Registry credentials, as config.json or .dockerconfigjson.
      optional: true
    - name: ca-certs
      description: Extra certificate authorities, as PEM files.
      optional: true
    - name: signing-key
      description: The private key, as cosign.key. Not needed with a KMS, or if signing is disabled.
      optional: true
  # A run that finds no change has only the first three results.
  results:
    - name: changed
      description: Whether there was anything to do, "true" or "false".
      value: $(tasks.check.results.changed)
    - name: held-before
      description: The number of packages that were held back when the run began.
      value: $(tasks.check.results.held)
    - name: rolled-back
      description: Whether a rollback keeps runs from publishing, "true" or "false".
      value: $(tasks.check.results.rolledBack)
    - name: packages
      description: The number of packages in the catalog.
      value: $(tasks.publish.results.packages)
    - name: bundles
      description: The number of bundles in the catalog.
      value: $(tasks.publish.results.bundles)
    - name: images
      description: The number of images that the bundles reference.
      value: $(tasks.publish.results.images)
    - name: files
      description: The number of files that the bundles reference.
      value: $(tasks.publish.results.files)
    - name: held
      description: The number of packages that were held back.
      value: $(tasks.publish.results.held)
    - name: offline
      description: "The worst verdict of the packages: ready, redirect, unchecked or incomplete."
      value: $(tasks.publish.results.offline)
    - name: verdicts
      description: Each package as name=verdict, the worst first, up to 2,000 bytes.
      value: $(tasks.publish.results.verdicts)
    - name: IMAGE_URL
      description: The catalog's name, for Tekton Chains.
      value: $(tasks.publish.results.IMAGE_URL)
    - name: IMAGE_DIGEST
      description: The catalog's digest, for Tekton Chains.
      value: $(tasks.publish.results.IMAGE_DIGEST)
    - name: metrics
      description: What each catalog's run came to, for the metrics of recatalog serve.
      value: $(finally.summary.results.metrics)
  # Every stage can be run again, and a timeout applies to each attempt.
  # Tekton's timeout deletes the pod and its log, so the param ends each command some minutes earlier.
  # Of several catalogs, one that fails stops no other: only publish fails for it.
  # Each stage has its own when expression, because Tekton does not skip what runs after a skipped task.
  tasks:
    - name: check
      taskRef: {name: recatalog-check}
      timeout: 15m
      retries: 2
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: refresh, value: $(params.refresh)}
        - {name: reset-lock, value: $(params.reset-lock)}
        - {name: trust-lock, value: $(params.trust-lock)}
        - {name: resume, value: $(params.resume)}
        - {name: keep-going, value: "true"}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 10m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: config
        - name: registry-auth
        - name: ca-certs
    - name: discover
      taskRef: {name: recatalog-discover}
      runAfter: [check]
      when:
        - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
      timeout: 2h
      retries: 1
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: refresh, value: $(params.refresh)}
        - {name: reset-lock, value: $(params.reset-lock)}
        - {name: trust-lock, value: $(params.trust-lock)}
        - {name: resume, value: $(params.resume)}
        - {name: keep-going, value: "true"}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 1h50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
        - name: config
        - name: registry-auth
        - name: ca-certs
    - name: copy
      taskRef: {name: recatalog-copy}
      runAfter: [discover]
      when:
        - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
      timeout: 6h
      retries: 3
      matrix:
        params:
          - {name: shard, value: "$(params.shards[*])"}
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: keep-going, value: "true"}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 5h50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
        - name: config
        - name: registry-auth
        - name: ca-certs
    - name: rewrite
      taskRef: {name: recatalog-rewrite}
      runAfter: [copy]
      when:
        - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
      timeout: 2h
      retries: 2
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: keep-going, value: "true"}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 1h50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
        - name: config
        - name: registry-auth
        - name: ca-certs
    - name: sign
      taskRef: {name: recatalog-sign}
      runAfter: [rewrite]
      when:
        - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
      timeout: 2h
      retries: 2
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: password-secret, value: $(params.password-secret)}
        - {name: kms-secret, value: $(params.kms-secret)}
        - {name: keep-going, value: "true"}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 1h50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
        - name: config
        - name: registry-auth
        - name: ca-certs
        - name: signing-key
    - name: publish
      taskRef: {name: recatalog-publish}
      runAfter: [sign]
      when:
        - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
      timeout: 1h
      retries: 2
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
        - name: config
        - name: registry-auth
        - name: ca-certs
    - name: verify
      taskRef: {name: recatalog-verify}
      runAfter: [publish]
      when:
        - {input: $(params.verify), operator: in, values: ["true"]}
      timeout: 4h
      retries: 1
      params:
        - {name: config-file, value: $(params.config-file)}
        - {name: quick, value: $(params.verify-quick)}
        - {name: proxy-secret, value: $(params.proxy-secret)}
        - {name: timeout, value: 3h50m}
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: config
        - name: registry-auth
        - name: ca-certs
  finally:
    - name: summary
      taskRef: {name: recatalog-summary}
      timeout: 10m
      params:
        - {name: log-level, value: $(params.log-level)}
        - {name: log-format, value: $(params.log-format)}
      workspaces:
        - name: data
