# All the operators and their examples share one small node, so no pod reserves anything. It touches no image.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: no-requests}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.containers.transformList(i, c,
            JSONPatch{op: 'add', path: '/spec/containers/' + string(i) + '/resources', value: {'requests': {'cpu': '0'}}})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.initContainers) ? object.spec.initContainers : []).transformList(i, c,
            JSONPatch{op: 'add', path: '/spec/initContainers/' + string(i) + '/resources', value: {'requests': {'cpu': '0'}}})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: no-requests}
spec: {policyName: no-requests}
