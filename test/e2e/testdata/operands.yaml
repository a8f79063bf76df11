# The namespace stands in for the custom resource that owns them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${NAME}
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: "${OWNER}", uid: "${OWNER_UID}", controller: true}]
spec:
  selector:
    matchLabels: {app: "${NAME}"}
  template:
    metadata:
      labels: {app: "${NAME}"}
    spec:
      imagePullSecrets: [{name: mirror-pull-secret}]
      containers: [{name: main, image: "${IMAGE}"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: ${NAME}
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: "${OWNER}", uid: "${OWNER_UID}", controller: true}]
spec:
  imagePullSecrets: [{name: mirror-pull-secret}]
  containers: [{name: main, image: "${IMAGE}"}]
