apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "scrimmage.metadata" (list . "worker") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "scrimmage.name" . }}-worker}
subjects:
  - kind: ServiceAccount
    name: {{ include "scrimmage.name" . }}-worker
    namespace: {{ quote .Release.Namespace }}
