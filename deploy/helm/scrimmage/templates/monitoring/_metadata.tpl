{{/* (list $ NAME LABELS): metadata with the labels by which Prometheus or Grafana finds a resource. */}}
{{- define "scrimmage.monitoringMetadata" -}}
{{- $ours := include "scrimmage.metadata" (list (first .) "monitoring" (index . 1)) | fromYaml -}}
{{ mergeOverwrite $ours (dict "labels" (last .)) | toYaml }}
{{- end }}
