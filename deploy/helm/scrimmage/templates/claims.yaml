{{- $needed := dict "data" true "modelCache" .Values.storage.modelCache.enabled "redis" (not .Values.redis.externalUrlSecret) }}
{{- range $key, $claim := .Values.storage }}
{{- if and (get $needed $key) (not $claim.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "scrimmage.metadata" (list $ "storage" (kebabcase $key)) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ $claim.accessMode }}]
  {{- with $claim.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $claim.size }}}
{{- end }}
{{- end }}
