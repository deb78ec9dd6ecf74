apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scrimmage.metadata" (list . "beat") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "scrimmage.selector" (list . "beat") | nindent 6 }}
  template:
    metadata:
      {{- include "scrimmage.podMetadata" (list . "beat" .Values.beat) | nindent 6 }}
    spec:
      {{- include "scrimmage.podSpec" (list . "beat" .Values.beat) | nindent 6 }}
      containers:
        - name: beat
          {{- include "scrimmage.container" (list . "api") | nindent 10 }}
          command: [python, -m, scrimmage_api.beat, --alive-file, /tmp/alive]
          {{- include "scrimmage.env" (list (include "scrimmage.serviceVariables" .) .Values.beat) | nindent 10 }}
          {{- include "scrimmage.aliveProbes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.beat.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
