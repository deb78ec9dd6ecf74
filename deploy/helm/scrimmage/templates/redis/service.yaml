{{- if not .Values.redis.externalUrlSecret }}
apiVersion: v1
kind: Service
metadata:
  {{- include "scrimmage.metadata" (list . "redis") | nindent 2 }}
spec:
  selector:
    {{- include "scrimmage.selector" (list . "redis") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
