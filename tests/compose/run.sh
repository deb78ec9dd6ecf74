#!/usr/bin/env bash
# Bring the compose stack up on a real Docker engine, and test it. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/../rig/common.sh"

export COMPOSE_BAKE=false # there is no buildx here
tests/rig/sandbox.sh docker.sh bash -ec 'tests/rig/stand-ins.sh >/dev/null; exec "$@"' -- \
  .venv/bin/pytest -m compose tests/compose "$@"
