{{- range $pool := include "scrimmage.pools" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "scrimmage.metadata" (list $ "sampler" $pool.name) | nindent 2 }}
spec:
  selector:
    {{- include "scrimmage.poolSelector" (list $ $pool) | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
