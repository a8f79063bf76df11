# The stages never call the Kubernetes API, and get no token. The file server lists the runs, for its metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: recatalog
automountServiceAccountToken: false
imagePullSecrets:
  - name: recatalog-registry
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: recatalog-metrics
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: recatalog-metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: recatalog-metrics}
subjects:
  - {kind: ServiceAccount, name: recatalog}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: recatalog-trigger
imagePullSecrets:
  - name: recatalog-registry
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: recatalog-trigger
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns]
    verbs: [list, create, delete, patch] # patch cancels one that cannot be scheduled
  - apiGroups: [tekton.dev]
    resources: [taskruns]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, delete, patch] # those of finished runs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: recatalog-trigger
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: recatalog-trigger}
subjects:
  - {kind: ServiceAccount, name: recatalog-trigger}
