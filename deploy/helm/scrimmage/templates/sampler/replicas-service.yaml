{{- range $pool := include "scrimmage.pools" . | fromJsonArray }}
---
# Resolves to every replica, ready or not: each must unload an adapter before it is deleted.
apiVersion: v1
kind: Service
metadata:
  {{- include "scrimmage.metadata" (list $ "sampler-replicas" (printf "%s-all" $pool.name)) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "scrimmage.poolSelector" (list $ $pool) | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
