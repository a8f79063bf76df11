- {op: test, path: /spec/tasks/5/name, value: publish}
- {op: replace, path: /spec/tasks/5/runAfter, value: [scan]}
- op: add
  path: /spec/tasks/-
  value:
    name: images
    taskRef: {name: recatalog-images}
    runAfter: [sign]
    when:
      - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
    timeout: 15m
    retries: 2
    params:
      - {name: config-file, value: $(params.config-file)}
      - {name: keep-going, value: "true"}
      - {name: proxy-secret, value: $(params.proxy-secret)}
      - {name: timeout, value: 10m}
      - {name: log-level, value: $(params.log-level)}
      - {name: log-format, value: $(params.log-format)}
    workspaces:
      - name: data
      - name: config
      - name: registry-auth
      - name: ca-certs
- op: add
  path: /spec/tasks/-
  value:
    name: scan
    taskRef: {name: scan}
    runAfter: [images]
    when:
      - {input: $(tasks.check.results.changed), operator: in, values: ["true"]}
    timeout: 2h
    workspaces:
      - name: data
      - name: registry-auth
