apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: require-digest}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: strict}
    resourceRules:
      - {apiGroups: ["", apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, statefulsets]}
  variables:
    - name: pod
      expression: "has(object.spec.template) ? object.spec.template.spec : object.spec"
  validations:
    - expression: (variables.pod.containers + variables.pod.?initContainers.orValue([])).all(c, c.image.contains('@sha256:'))
      message: every image needs a digest
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: require-digest}
spec:
  policyName: require-digest
  validationActions: [Deny]
