apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "scrimmage.metadata" (list . "worker") | nindent 2 }}
