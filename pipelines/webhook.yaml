# Starts a run when a registry reports a push, or on a plain POST. Needs Tekton Triggers.
apiVersion: triggers.tekton.dev/v1beta1
kind: EventListener
metadata:
  name: recatalog
  annotations:
    # Lets a plain POST come with no body.
    tekton.dev/payload-validation: "false"
spec:
  serviceAccountName: recatalog-webhook
  triggers:
    # There are no bindings, so nothing in a request reaches the run.
    - name: push
      interceptors:
        # Quay cannot send a header, so the secret may also come in the URL.
        - name: has-the-secret
          ref: {name: cel}
          params:
            - name: filter
              value: >-
                [
                  header.canonical('Authorization').replace('Bearer ', '', 1),
                  'token' in requestURL.parseURL().query ? requestURL.parseURL().query['token'] : ''
                ].exists(offered, offered != '' && offered.compareSecret('token', 'recatalog-webhook'))
        # distribution (events) and Harbor (type) also report pulls, such as a run's own.
        - name: is-a-push
          ref: {name: cel}
          params:
            - name: filter
              value: >-
                has(body.events) ? body.events.exists(e, e.action == 'push' && has(e.target.tag)) :
                has(body.type) ? body.type in ['PUSH_ARTIFACT', 'harbor.artifact.pushed'] :
                true
      template:
        ref: recatalog
---
# A Job rather than a PipelineRun, so that a burst of pushes starts one run, from the one template.
apiVersion: triggers.tekton.dev/v1beta1
kind: TriggerTemplate
metadata:
  name: recatalog
spec:
  resourcetemplates:
    - apiVersion: batch/v1
      kind: Job
      metadata:
        generateName: recatalog-webhook-
      spec:
        ttlSecondsAfterFinished: 3600
        activeDeadlineSeconds: 900
        backoffLimit: 2
        template:
          spec:
            serviceAccountName: recatalog-trigger
            restartPolicy: Never
            containers:
              - name: trigger
                image: recatalog.invalid/recatalog
                args:
                  - trigger
                  - --template=/etc/recatalog/run/run.yaml
                  - --log-level=$(LOG_LEVEL)
                  - --log-format=$(LOG_FORMAT)
                env:
                  - {name: LOG_LEVEL, value: info} # error, warn, info or debug
                  - {name: LOG_FORMAT, value: text} # text or json
                resources:
                  requests: {cpu: 10m, memory: 64Mi}
                  limits: {cpu: "1", memory: 256Mi}
                volumeMounts:
                  - {name: run, mountPath: /etc/recatalog/run, readOnly: true}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  readOnlyRootFilesystem: true
                  runAsNonRoot: true
                  seccompProfile: {type: RuntimeDefault}
            volumes:
              - {name: run, configMap: {name: recatalog-run}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: recatalog-webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: recatalog-webhook
rules:
  - apiGroups: [triggers.tekton.dev]
    resources: [eventlisteners, interceptors, triggerbindings, triggers, triggertemplates]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: recatalog-webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: recatalog-webhook}
subjects:
  - {kind: ServiceAccount, name: recatalog-webhook}
---
# The role that Triggers ships for this would also let the listener read every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: recatalog-webhook
rules:
  - apiGroups: [triggers.tekton.dev]
    resources: [clusterinterceptors, clustertriggerbindings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: recatalog-webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: recatalog-webhook}
subjects:
  - {kind: ServiceAccount, name: recatalog-webhook}
