#!/usr/bin/env bash
# Installs OpenEnv's client for test_openenv.py, in a virtual environment of its own:
# it depends on Gradio, whose pins conflict with ours.
set -euo pipefail

venv="$(dirname "$0")/../../.tools/openenv"
if [ ! -e "$venv/installed" ]; then
  "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/pip" install --quiet --no-compile openenv==0.10.0
  touch "$venv/installed"
fi
