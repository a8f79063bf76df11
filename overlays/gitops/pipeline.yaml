# These tasks also run when nothing has changed, so that the nightly run makes up for a push that failed.
- op: add
  path: /spec/params/-
  value: {name: git-url, description: The repository that Argo CD or Flux reads.}
- op: add
  path: /spec/params/-
  value: {name: git-branch, description: The branch to commit to., default: main}
- op: add
  path: /spec/params/-
  value: {name: git-directory, description: The folder's path in the repository., default: operators}
- op: add
  path: /spec/params/-
  value: {name: only, description: The kinds of manifest to write., default: "catalogsource,subscriptions"}
- op: add
  path: /spec/workspaces/-
  value: {name: git-auth, description: A Secret with .gitconfig and .git-credentials.}
- op: add
  path: /spec/tasks/-
  value:
    name: clone
    taskRef: {name: git-cli}
    runAfter: [publish]
    timeout: 10m
    retries: 2
    params:
      - {name: USER_HOME, value: /tekton/home}
      - name: GIT_SCRIPT
        value: |
          git config --global safe.directory "$PWD"
          git init --quiet
          git fetch --depth 1 -- "$(params.git-url)" "$(params.git-branch)"
          git reset --hard FETCH_HEAD
    workspaces:
      - {name: source, workspace: data, subPath: git}
      - {name: basic-auth, workspace: git-auth}
- op: add
  path: /spec/tasks/-
  value:
    name: manifests
    taskRef: {name: recatalog-manifests}
    runAfter: [clone]
    timeout: 15m
    retries: 2
    params:
      - {name: config-file, value: $(params.config-file)}
      - {name: directory, value: $(params.git-directory)}
      - {name: only, value: $(params.only)}
      - {name: report-file, value: $(params.git-directory)/report.html}
      - {name: proxy-secret, value: $(params.proxy-secret)}
      - {name: timeout, value: 5m}
      - {name: log-level, value: $(params.log-level)}
      - {name: log-format, value: $(params.log-format)}
    workspaces:
      - {name: output, workspace: data, subPath: git}
      - name: config
      - name: registry-auth
      - name: ca-certs
- op: add
  path: /spec/tasks/-
  value:
    name: commit
    taskRef: {name: git-cli}
    runAfter: [manifests]
    timeout: 10m
    retries: 2
    params:
      - {name: USER_HOME, value: /tekton/home}
      - {name: GIT_USER_NAME, value: recatalog}
      - {name: GIT_USER_EMAIL, value: recatalog@localhost}
      - name: GIT_SCRIPT
        value: |
          git config --global safe.directory "$PWD"
          git add --all -- "$(params.git-directory)"
          git diff --cached --quiet || git commit --message "Publish the catalog $(tasks.manifests.results.digest)"
          git pull --rebase -- "$(params.git-url)" "$(params.git-branch)"
          git push -- "$(params.git-url)" "HEAD:refs/heads/$(params.git-branch)"
    workspaces:
      - {name: source, workspace: data, subPath: git}
      - {name: basic-auth, workspace: git-auth}
