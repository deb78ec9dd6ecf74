{{- if .Values.monitoring.serviceMonitors.enabled }}
{{- range list "api" "env" "sampler" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "scrimmage.monitoringMetadata" (list $ . $.Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "scrimmage.selector" (list $ .) | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ $.Values.monitoring.serviceMonitors.interval }}}
{{- end }}
{{- end }}
