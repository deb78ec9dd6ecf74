apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "scrimmage.metadata" (list . "worker") | nindent 2 }}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  # Deleting is for a trainer's pod that has lost its Job or its node.
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  # Events alone say why a pod was never created.
  - {apiGroups: [""], resources: [events], verbs: [list]}
