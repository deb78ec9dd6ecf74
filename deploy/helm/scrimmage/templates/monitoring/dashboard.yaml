{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scrimmage.monitoringMetadata" (list . "dashboard" .Values.monitoring.dashboard.labels) | nindent 2 }}
data:
  scrimmage.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
