# Only a DNS name: the server, its credentials and the signing key stay in the namespace recatalog.
apiVersion: v1
kind: Service
metadata:
  name: recatalog-files
  namespace: olm # as in files.baseURL's default, wherever OLM itself runs
spec:
  type: ExternalName
  externalName: recatalog-files.recatalog.svc.cluster.local
