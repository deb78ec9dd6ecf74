{{/* The worker adds each attempt's name, command and GPUs to this, and creates it. */}}
{{- define "scrimmage.trainerJob" -}}
{{- $trainer := .Values.trainer -}}
metadata:
  labels:
    {{- merge (include "scrimmage.selector" (list . "trainer") | fromYaml) $trainer.jobLabels | toYaml | nindent 4 }}
  annotations:
    {{- toYaml $trainer.jobAnnotations | nindent 4 }}
spec:
  template:
    metadata:
      {{- include "scrimmage.podMetadata" (list . "trainer" $trainer) | nindent 6 }}
    spec:
      {{- include "scrimmage.podSpec" (list . "trainer" $trainer) | nindent 6 }}
      containers:
        - name: trainer
          {{- include "scrimmage.container" (list . "trainer") | nindent 10 }}
          {{- $variables := list (include "scrimmage.modelVariables" .) (include "scrimmage.threadsVariable" .) }}
          {{- include "scrimmage.env" (list (join "\n" $variables) $trainer) | nindent 10 }}
          resources:
            {{- toYaml $trainer.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- include "scrimmage.modelMounts" . | nindent 12 }}
      volumes:
        {{- include "scrimmage.modelVolumes" (list . $trainer) | nindent 8 }}
{{- end }}
