apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      imagePullSecrets: [{name: mirror-pull-secret}]
      initContainers:
        - {name: init, image: "${INIT_IMAGE}", args: [exit]}
      containers:
        - {name: database, image: "${IMAGE}"}
