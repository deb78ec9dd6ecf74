{{- if .Values.disruptionBudgets.enabled }}
{{- $budgets := list }}
{{- range list "api" "worker" "env" }}
{{- $budgets = append $budgets (list . . (include "scrimmage.selector" (list $ .))) }}
{{- end }}
{{- range include "scrimmage.pools" . | fromJsonArray }}
{{- $budgets = append $budgets (list "sampler" .name (include "scrimmage.poolSelector" (list $ .))) }}
{{- end }}
{{- range $budgets }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "scrimmage.metadata" (prepend (initial .) $) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- last . | nindent 6 }}
{{- end }}
{{- end }}
