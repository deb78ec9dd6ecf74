{{- if not .Values.auth.existingSecret }}
{{- $current := lookup "v1" "Secret" .Release.Namespace (include "scrimmage.secret" .) | dig "data" dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "scrimmage.metadata" (list . "keys") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{- range list "api-key" "sampler-api-key" "redis-password" }}
  {{ . }}: {{ get $current . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
