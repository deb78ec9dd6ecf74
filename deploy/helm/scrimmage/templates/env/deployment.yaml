apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scrimmage.metadata" (list . "env") | nindent 2 }}
spec:
  {{- if not .Values.env.autoscaling.enabled }}
  replicas: {{ .Values.env.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "scrimmage.selector" (list . "env") | nindent 6 }}
  template:
    metadata:
      {{- include "scrimmage.podMetadata" (list . "env" .Values.env) | nindent 6 }}
    spec:
      {{- include "scrimmage.podSpec" (list . "env" .Values.env) | nindent 6 }}
      containers:
        - name: env
          {{- include "scrimmage.container" (list . "env") | nindent 10 }}
          command: [python, -m, scrimmage_env, --host, 0.0.0.0, --port, "8001"]
          {{- $workers := printf `- {name: SCRIMMAGE_ENV_WORKERS, value: "%d"}` (int .Values.env.workers) }}
          {{- include "scrimmage.env" (list $workers .Values.env) | nindent 10 }}
          ports:
            - {name: http, containerPort: 8001}
          {{- include "scrimmage.httpProbes" (list "/readyz" "/healthz" 300) | nindent 10 }}
          {{- include "scrimmage.drain" . | nindent 10 }}
          resources:
            {{- toYaml .Values.env.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
