#!/usr/bin/env bash
# Start a Docker engine whose images and build cache outlive it. Only through sandbox.sh.
set -euo pipefail
source "$(dirname "$0")/daemon-tools.sh"

mkdir -p runtime
echo "{\"deprecated-key-path\": \"$RIG/key.json\"}" >daemon.json
export XDG_RUNTIME_DIR=$RIG/runtime
start dockerd --rootless --config-file daemon.json --data-root "$CACHE/docker" --exec-root /run/docker \
  --pidfile "$RIG/docker.pid" --host "$DOCKER_HOST" --userland-proxy-path "$(command -v docker-proxy)" \
  --init-path "$(command -v tini-static)"
await docker info
# An interrupted run may have left containers that restart by themselves.
docker ps --all --quiet | xargs --no-run-if-empty docker rm --force
docker volume prune --force >/dev/null
