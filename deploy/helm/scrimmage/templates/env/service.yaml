apiVersion: v1
kind: Service
metadata:
  {{- include "scrimmage.metadata" (list . "env") | nindent 2 }}
spec:
  selector:
    {{- include "scrimmage.selector" (list . "env") | nindent 4 }}
  ports:
    - {name: http, port: 8001, targetPort: http}
