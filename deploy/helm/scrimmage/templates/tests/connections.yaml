apiVersion: v1
kind: Pod
metadata:
  {{- include "scrimmage.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "scrimmage.podSpec" (list . "test" .Values.api) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "scrimmage.container" (list . "api") | nindent 6 }}
      env:
        - {name: API, value: "http://{{ include "scrimmage.name" . }}-api:{{ .Values.api.service.port }}"}
        - {name: MODELS, value: {{ include "scrimmage.offers" . | quote }}}
        {{- include "scrimmage.secretVariable" (list "API_KEY" (include "scrimmage.secret" .) "api-key") | nindent 8 }}
        {{- include "scrimmage.samplerKey" . | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {cpu: 500m, memory: 256Mi}
      command:
        - python
        - -c
        - |
          import json, os, httpx

          def call(method, url, key, **request):
              headers = {"Authorization": "Bearer " + os.environ[key].strip()}
              reply = httpx.request(method, url, headers=headers, timeout=120, **request)
              return reply.raise_for_status().json()

          api = os.environ["API"]
          call("GET", api + "/v1/jobs", "API_KEY")
          print("The API takes its key and reaches Redis.")
          games = call("GET", api + "/v1/games", "API_KEY")["data"]
          print("The env offers", sum(game["available"] for game in games), "games.")
          for model in json.loads(os.environ["MODELS"]):
              if "sampler_url" not in model:
                  continue
              request = {"model": model["id"], "prompt": [1], "max_tokens": 1}
              call("POST", model["sampler_url"] + "/v1/completions", "SCRIMMAGE_SAMPLER_API_KEY", json=request)
              print("The sampler of", model["id"], "generates.")
