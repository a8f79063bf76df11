apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: widget}
spec:
  targetNamespaces: [direct]
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: upstream}
spec:
  sourceType: grpc
  image: ${UPSTREAM}/catalog:latest
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: widget}
spec: {name: widget, channel: stable, source: upstream, sourceNamespace: direct}
