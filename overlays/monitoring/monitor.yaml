apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: recatalog
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: recatalog-files
  endpoints:
    - {port: http, interval: 1m}
