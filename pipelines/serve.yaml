# Serves mirrored files to operators that download them, and /metrics to Prometheus. The config's files.baseURL points at this Service, by default through default-url/.
apiVersion: v1
kind: Service
metadata:
  name: recatalog-files
  labels:
    app.kubernetes.io/name: recatalog-files
spec:
  selector:
    app.kubernetes.io/name: recatalog-files
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recatalog-files
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: recatalog-files
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recatalog-files
        # Tekton's operator gives pods with this label the cluster's proxy and CAs.
        app.kubernetes.io/managed-by: tekton-pipelines
    spec:
      serviceAccountName: recatalog
      automountServiceAccountToken: true
      containers:
        - name: serve
          image: recatalog.invalid/recatalog
          args:
            - serve
            - --listen=:8080
            - --pipeline-runs=recatalog
            - --config=/etc/recatalog/config/recatalog.yaml
            - --ca-dir=/etc/recatalog/ca-certs
            - --log-level=$(LOG_LEVEL)
            - --log-format=$(LOG_FORMAT)
          env:
            - {name: LOG_LEVEL, value: info} # error, warn, info or debug
            - {name: LOG_FORMAT, value: text} # text or json
            - {name: DOCKER_CONFIG, value: /etc/recatalog/registry-auth}
          envFrom:
            - secretRef: {name: recatalog-proxy, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/recatalog/config, readOnly: true}
            - {name: registry-auth, mountPath: /etc/recatalog/registry-auth, readOnly: true}
            - {name: ca-certs, mountPath: /etc/recatalog/ca-certs, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: recatalog-config}}
        - {name: registry-auth, secret: {secretName: recatalog-registry, optional: true}}
        - {name: ca-certs, configMap: {name: recatalog-ca, optional: true}}
