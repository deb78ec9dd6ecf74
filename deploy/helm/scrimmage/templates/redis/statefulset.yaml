{{- if not .Values.redis.externalUrlSecret }}
{{- $secret := include "scrimmage.secret" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "scrimmage.metadata" (list . "redis") | nindent 2 }}
spec:
  serviceName: {{ include "scrimmage.name" . }}-redis
  replicas: 1
  selector:
    matchLabels:
      {{- include "scrimmage.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      {{- include "scrimmage.podMetadata" (list . "redis" .Values.redis) | nindent 6 }}
    spec:
      {{- include "scrimmage.podSpec" (list . "redis" .Values.redis) | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- include "scrimmage.restricted" . | nindent 10 }}
          command: [redis-server, --dir, /data, --appendonly, "yes", --save, "", --requirepass, $(REDISCLI_AUTH)]
          {{- $password := include "scrimmage.secretVariable" (list "REDISCLI_AUTH" $secret "redis-password") }}
          {{- include "scrimmage.env" (list $password .Values.redis) | nindent 10 }}
          ports:
            - {name: redis, containerPort: 6379}
          {{- $ping := `exec: {command: [sh, -c, 'test "$(redis-cli ping)" = PONG']}` }}
          startupProbe:
            {{ $ping }}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            {{ $ping }}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "scrimmage.claimName" (list . "redis") | quote }}
{{- end }}
